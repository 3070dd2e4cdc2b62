"""Where the tokens of one pass stand: in which slots, at which positions, and seeing which other slots."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ....steering.lanes import Lane
from .slots import NONE, SlotCache, Track

MARGIN = 64  # tokens beyond a window that a lane keeps. To go back further, it is read again.


class Held(NamedTuple):
    """A lane's part of the cache."""

    slots: np.ndarray  # [tracks, tokens], and NONE for those that have left a track's window
    is_long: bool  # its keys have longrope's frequencies for long texts

    @classmethod
    def of_prompt(cls, is_real: np.ndarray, is_long: bool, tracks: list[Track]) -> "Held":
        """`is_real` is a row of the attention mask. Its last column is in the last adopted slot."""
        back = np.flatnonzero(is_real) + 1 - len(is_real)
        return cls(np.stack([(back + track.adopted).clip(NONE) for track in tracks]), is_long)

    def serves(self, length: int, is_long: bool, tracks: list[Track]) -> bool:
        """Whether it has all that the token after so many needs."""
        firsts = ((own, _first_seen(length, track)) for own, track in zip(self.slots, tracks, strict=True))
        return is_long == self.is_long and all(own[first] != NONE for own, first in firsts if first < length)


class Share(NamedTuple):
    lane: Lane
    tokens: int  # how many of them a pass reads


class Layout:
    """`arrays` has the ids and the positions [R, n], and then for each track the slots [R, n] and what each sees."""

    def __init__(
        self,
        shares: list[Share],
        live: Iterable[Lane],
        cache: SlotCache,
        rows: list[int],
        threshold: int | None,
        is_long: bool,
    ) -> None:
        self.rows, self.is_step = rows, all(count == 1 for _, count in shares)
        self._shares, self._numbers = shares, {row: number for number, row in enumerate(rows)}
        self._loads, self.places = [0] * len(rows), []
        for lane, count in shares:
            self.places.append((number := self._numbers[lane.row], self._loads[number]))
            self._loads[number] += count
        # Longrope looks at the largest position in the pass, so one more column holds that of a long text.
        self._shape = len(rows), max(self._loads) + is_long
        ids, positions = np.zeros(self._shape, np.int64), np.full(self._shape, threshold if is_long else 0)
        for (lane, count), (row, column) in zip(shares, self.places, strict=True):
            ids[row, column : column + count] = lane.tokens[lane.read : lane.read + count]
            positions[row, column : column + count] = range(lane.read, lane.read + count)
        self.arrays = [ids, positions]
        self.held = [
            Held(np.empty((len(cache.tracks), lane.read + count), np.int64), is_long) for lane, count in shares
        ]
        holders = [lane for lane in live if lane.read and lane.row in self._numbers]
        for number, track in enumerate(cache.tracks):
            self.arrays += self._placed(number, track, self._free(number, track, holders), cache.trims)

    def _free(self, number: int, track: Track, holders: list[Lane]) -> np.ndarray:
        """[R, n]: the first slots that no lane holds, for each row's tokens."""
        is_used = np.zeros((len(self.rows), track.capacity + self._shape[1]), bool)
        is_used[:, NONE] = True
        for lane in holders:
            is_used[self._numbers[lane.row], lane.held.slots[number, : lane.read]] = True
        targets = np.full(self._shape, NONE)
        for own, used, load in zip(targets, is_used, self._loads, strict=True):
            own[:load] = np.flatnonzero(~used)[:load]
        track.show(max(int(targets.max()), int(np.flatnonzero(is_used.any(0))[-1])) + 1)
        return targets

    def _placed(self, number: int, track: Track, targets: np.ndarray, trims: bool) -> list[np.ndarray]:
        seen = np.zeros((*self._shape, track.visible), bool)
        seen[:, :, NONE] = targets == NONE
        for (lane, count), (row, column), held in zip(self._shares, self.places, self.held, strict=True):
            slots = held.slots[number]
            slots[lane.read :] = targets[row, column : column + count]
            if lane.read:
                slots[: lane.read] = lane.held.slots[number, : lane.read]
            for place, position in enumerate(range(lane.read, lane.read + count), column):
                seen[row, place, slots[_first_seen(position, track) : position + 1]] = True
            if trims:
                slots[: _first_seen(len(slots) - MARGIN, track)] = NONE
        return [targets, seen]


def _first_seen(position: int, track: Track) -> int:
    """A window counts positions, and not slots."""
    return max(position - track.window + 1, 0) if track.window else 0
