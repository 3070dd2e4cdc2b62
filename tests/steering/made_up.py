"""Made-up models, as lanes that a search can drive."""

import torch

from frh_generate.steering.guidance import Guidance
from frh_generate.steering.lanes import End, Lanes
from frh_generate.steering.search import Search
from frh_generate.steering.writer import Setting


class MadeUp(Lanes):
    """`read(ids)` gives the logits after a text."""

    def __init__(self, read, prompts):
        super().__init__(prompts)
        self._logits = read

    def _read(self, lanes):
        for lane in lanes:
            lane.remember(End(None, torch.as_tensor(self._logits(lane.tokens))))
        return []


class Greedy:
    def penalised(self, drafts, lengths, logits):
        return logits

    def choose(self, drafts, lengths, scores):
        return scores.argmax(1)


def search(head, read, prompts, concepts, limit, **options):
    """Each prompt's draft, at its end."""
    width, ends = len(read(prompts[0])), frozenset(options.pop("ends", ()))
    guidance = Guidance(concepts, 4, options.pop("rule", "balanced"), 1, **options)
    setting = Setting(head, 4, 1.0, width, torch.device("cpu"), ends, limit)
    found = Search(guidance, setting, MadeUp(read, prompts), Greedy(), is_traced=False)
    found.settle(drafts := found.begin(concepts), limit)
    return drafts
