"""Made-up models, as lanes that a search can drive."""

import torch

from frh_generate.steering.guidance import Guidance
from frh_generate.steering.lanes import End, Lanes
from frh_generate.steering.search import Search
from frh_generate.steering.writer import Setting


class MadeUp(Lanes):
    """`read(ids)` gives the logits after a text, and `state(ids)` the head's input."""

    def __init__(self, read, state, prompts):
        super().__init__(prompts)
        self._logits, self._state = read, state

    def _read(self, lanes):
        for lane in lanes:
            lane.remember(
                End(self._state and torch.tensor(self._state(lane.tokens)), torch.as_tensor(self._logits(lane.tokens)))
            )
        return []


class Greedy:
    def penalised(self, drafts, lengths, logits):
        return logits

    def choose(self, drafts, lengths, scores):
        return scores.argmax(1)


def search(head, read, prompts, concepts, limit, state=None, k=1, **options):
    """Each prompt's draft, at its end."""
    width, ends = len(read(prompts[0])), frozenset(options.pop("ends", ()))
    guidance = Guidance(concepts, k, options.pop("rule", "balanced"), 1, **options)
    setting = Setting(head, k, 1.0, width, torch.device("cpu"), ends, limit)
    found = Search(guidance, setting, MadeUp(read, state, prompts), Greedy(), is_traced=False)
    found.settle(drafts := found.begin(concepts), limit)
    return drafts
