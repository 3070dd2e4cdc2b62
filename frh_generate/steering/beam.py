"""A beam search for a passage that has the words which a reply still lacks, and that ends a sentence."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..checks.required import Lacking, Required
from ..checks.sentences import SENTENCE_END, ends_sentence
from .balanced.kinds import Kinds
from .balanced.repeats import MEMORY, repeats
from .draft import Draft, Record
from .scheduler import Steps, together
from .scoring import Choice, Scorer
from .writer import RULED_OUT

WIDTH = 2  # texts in the beam, for each of the k candidates
CREDIT, URGENCY = 3.0, 0.15  # nats for each word that a text has, and more for each token that the search has run
ALIKE = 3  # texts in the beam that have the same words
EARLY_STOP = 3.0  # nats against ending a sentence while words are missing, which the model would follow with the end
REPEAT = 1.0  # nats for each token of a run that the reply has already: a text that is kept from ending loops
CUT = 10.0  # nats against a passage that the token limit cuts off
SPARE = 24  # tokens that a passage may run beyond the room that its words need


class _Path(NamedTuple):
    draft: Draft
    logprob: float
    unsure: Lacking  # the next token could still make another word of the one that it ends in
    missing: frozenset[Required]
    placed_at: int  # the character by which it had them all


class _Move(NamedTuple):
    path: _Path
    token: int
    logprob: float  # of the path with it
    missing: frozenset[Required]
    progress: float  # in words
    record: Record


def best_passages(scorer: Scorer, draft: Draft) -> Steps[list[Draft]]:
    """Forks of the draft that go on with such a passage, the best first."""
    beam = _Beam(draft.fork())
    while beam.paths:
        beam.advance((yield from together(scorer.next_token(path.draft) for path in beam.paths)))
    return beam.best()


class _Beam:
    """`paths` are being written."""

    def __init__(self, draft: Draft) -> None:
        assert draft.request.guide.required
        self._required, self._setting, self._start = draft.request.guide.required, draft.setting, len(draft)
        self._kinds = Kinds.of(draft.setting)
        words, text = draft.missing(), draft.text.string
        unsure = Lacking.of(words, draft.text.begin).after(text)
        self.paths, self._finished = [_Path(draft, 0.0, unsure, frozenset(words), len(text))], list[_Path]()
        self._deadline, self._count = min(draft.most, len(draft) + self._required.room_for(words) + SPARE), len(words)
        self._stop = draft.setting.head.vocabulary.spell_text(".")[:1]

    def best(self) -> list[Draft]:
        """The finished passages, the best first."""
        return [path.draft for path in sorted(self._finished, key=lambda path: (len(path.missing), -self._merit(path)))]

    def advance(self, choices: list[Choice]) -> None:
        moves = [move for path, choice in zip(self.paths, choices, strict=True) for move in self._moves(path, choice)]
        credit, width = CREDIT + URGENCY * (len(self.paths[0].draft) - self._start), WIDTH * self._setting.k
        moves.sort(key=lambda move: -move.logprob - credit * move.progress)
        self.paths, alike = [], Counter[frozenset[Required]]()
        for move in moves:
            if len(self.paths) < width and alike[move.missing] < ALIKE and (path := self._taken(move)):
                alike[move.missing] += 1
                (self._finished if self._is_finished(path) else self.paths).append(path)
        if len(self._finished) >= self._setting.k:
            self.paths = []

    def _moves(self, path: _Path, choice: Choice) -> Iterator[_Move]:
        """The token that the sampler chose counts as the best."""
        if choice.token is None:
            return
        logprobs, drawn = choice.scores.log_softmax(0).cpu(), choice.token
        text, missing, ends = path.draft.text, path.missing, self._setting.ends
        opens = not text.string[-1:].strip() or not text.string[-1].isprintable() or text.string[-2:] in (' "', " (")
        ways = list(self._required.ways(path.unsure.starts, text.tokens, opens))
        spare = self._deadline - len(path.draft) - sum(map(self._required.length, missing)) - 2
        scores = logprobs.index_fill(0, logprobs.new_tensor([drawn]).long(), logprobs.max())
        written = tuple(text.tokens[-MEMORY:])
        for token, run in repeats(written, (True,) * len(written)).items():
            scores[token] -= REPEAT * run
        barred = self._kinds.control & ~self._kinds.ends if not missing else self._kinds.control
        if len(path.unsure.starts) > len(missing):
            barred = barred | self._kinds.letters
        free = (scores - EARLY_STOP * self._kinds.stops * bool(missing)).masked_fill(barred, -math.inf)
        values, tokens = free.topk(min(ALIKE + 1, len(free)))
        done, found = self._count - len(missing), {}
        if spare > 0 or not missing:
            found = {
                token: (value, missing, 0.0) for token, value in zip(tokens.tolist(), values.tolist(), strict=True)
            }
        if not missing and not ends_sentence(text.string):
            found |= {token: (float(scores[token]), missing, 0.0) for token in self._stop}
            found = found if spare > -1 else {token: found[token] for token in self._stop}
        shortest = min((way.left - self._required.length(way.word) for way in ways if way.word in missing), default=0)
        for way in sorted(ways, key=lambda way: way.share):
            is_new = way.word in missing
            if spare > 0 or not missing or (is_new and way.left - self._required.length(way.word) <= shortest):
                found[way.token] = (
                    float(scores[way.token]),
                    missing - {way.word} if not way.left else missing,
                    way.share * is_new,
                )
        for token, (value, after, share) in found.items():
            if value > RULED_OUT and not (missing and token in ends):
                yield _Move(path, token, path.logprob + value, after, done + share, choice.record)

    def _taken(self, move: _Move) -> _Path | None:
        """None if the token makes something that is banned."""
        path, draft = move.path, move.path.draft
        cost = draft.text.cost_of_ending(move.token) if draft.text.bans else 0.0
        if cost == math.inf or (
            (offence := (draft := draft.fork()).write(move.token, move.record)) and offence.ban.cost == math.inf
        ):
            return None
        text = draft.text.string
        unsure = path.unsure.after(text)
        missing = frozenset(unsure.after(text, is_final=True).starts)
        return _Path(draft, move.logprob - cost, unsure, missing, len(text) if path.missing else path.placed_at)

    def _is_finished(self, path: _Path) -> bool:
        is_whole = not path.missing and SENTENCE_END.search(path.draft.text.string, path.placed_at)
        return bool(is_whole) or path.draft.has_ended or len(path.draft) > self._deadline or path.draft.is_full

    def _merit(self, path: _Path) -> float:
        return (path.logprob - CUT * path.draft.is_cut) / (len(path.draft) - self._start)
