"""Made-up models, as lanes that a search can drive."""

import re
from types import SimpleNamespace

import torch

from frh_generate.checks.base import Finding
from frh_generate.steering.guidance import Guidance
from frh_generate.steering.lanes import End, Lanes
from frh_generate.steering.search import Search
from frh_generate.steering.subjects.reader import Score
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


class Unable:
    """The reader of a model that can't read."""

    def subject(self, term, concept):
        return None


class Spotter:
    """A reader whose members are the matches of a pattern, and whose scores are those of `closeness`."""

    def __init__(self, pattern, vocabulary, closeness=None):
        self.pattern, self.closeness, self.seen = re.compile(pattern), closeness or {}, []
        suspects = [bool(self.pattern.search(vocabulary.tokens.text(token))) for token in range(vocabulary.size)]
        self._subject = SimpleNamespace(aversion=torch.zeros(vocabulary.size), suspects=torch.tensor(suspects))

    def subject(self, term, concept):
        return self._subject

    def read(self, sentences):
        self.seen += [sentence.text[sentence.start : sentence.end] for sentence in sentences]
        return list(map(self._scores, sentences))

    def _scores(self, sentence):
        words = re.compile(r"[^\W\d_]+").finditer(sentence.text, sentence.start, sentence.end)
        margins = [(w, 1 if self.pattern.fullmatch(w[0]) else self.closeness.get(w[0], -9)) for w in words]
        term = sentence.avoided[0].term
        return [Score(Finding(*w.span(), "member"), term, margin) for w, margin in margins if w.end() > sentence.begin]


class Greedy:
    def penalised(self, drafts, lengths, logits):
        return logits

    def choose(self, drafts, lengths, scores):
        return scores.argmax(1)


def search(head, read, prompts, concepts, limit, state=None, k=1, reader=None, share_passes=True, **options):
    """Each prompt's draft, at its end."""
    width, ends = len(read(prompts[0])), frozenset(options.pop("ends", ()))
    guidance = Guidance(concepts, k, options.pop("rule", "balanced"), 1, **options)
    setting = Setting(head, k, 1.0, width, torch.device("cpu"), ends, limit)
    lanes = MadeUp(read, state, prompts)
    lanes.share_passes = share_passes
    found = Search(guidance, setting, lanes, Greedy(), reader or Unable(), is_traced=False)
    found.settle(drafts := found.begin(concepts), limit)
    return drafts
