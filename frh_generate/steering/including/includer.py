"""The search for required words: let a reply be, until it would end without them or run out of room."""

from collections.abc import Callable

from torch import Tensor

from ..balanced.kinds import Kinds
from ..draft import Draft
from ..editing.verdicts import judge
from ..subjects.reader import SubjectReader
from ..writer import Setting
from .beam import Beam

ROUNDS = 3  # of the search, where all its passages have an avoided subject

Scorer = Callable[[list[Draft]], tuple[Tensor, list[int]]]  # log-probabilities [B, V], and the caller's choices


class Includer:
    def __init__(self, setting: Setting, reader: SubjectReader, score: Scorer) -> None:
        self._setting, self._reader, self._score = setting, reader, score

    def review(self, drafts: list[Draft]) -> None:
        """Each draft has just passed a sentence, or given up, and has yet to settle it."""
        starts = {}
        for draft in (draft for draft in drafts if draft.needs and not draft.reply.has_called):
            if not (self._is_behind(draft) or draft.is_cut):
                continue
            (start := draft.copy()).rewind(draft.kept)
            if start.missing:
                starts[draft] = start
            else:
                draft.give_up("unfinished")
        for _ in range(ROUNDS):
            starts = self._round(starts)

    def _is_behind(self, draft: Draft) -> bool:
        assert draft.needs
        left = draft.most - len(draft)
        return bool(missing := draft.missing) and (draft.has_ended or left < draft.needs.room_for(missing))

    def _round(self, starts: dict[Draft, Draft]) -> dict[Draft, Draft]:
        """Returns those for which another might find more."""
        beams = {draft: Beam(start.copy(), Kinds.of(self._setting)) for draft, start in starts.items()}
        while going := [beam for beam in beams.values() if beam.paths]:
            logprobs, drawn = self._score([path.draft for beam in going for path in beam.paths])
            for beam in going:
                count = len(beam.paths)
                beam.advance(logprobs[:count], drawn[:count])
                logprobs, drawn = logprobs[count:], drawn[count:]
        later = {}
        for draft, beam in beams.items():
            start, known = starts[draft], len(starts[draft].reply.bans)
            if (winner := next((own for own in beam.best() if self._passes(own, start)), None)) is not None:
                draft.replace_from(len(start), winner)
            elif len(start.reply.bans) > known:
                later[draft] = start
        return later

    def _passes(self, passage: Draft, start: Draft) -> bool:
        """Pass its sentences. If one has a member of an avoided subject, the next round bans that."""
        while span := passage.unread():
            if not passage.avoided:
                passage.reply.pass_to(span[1])
            elif (verdict := judge(self._reader, [passage])[passage]).offences:
                start.reply.learn(verdict.members)
                return False
        return True
