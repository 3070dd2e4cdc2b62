"""Which tokens a pass reads, and into which slots. What lanes have in common is read once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ....steering.lanes import Lane, shared_length
from .recurrent import Run, Snapshot, kept
from .slots import NONE, SlotCache, Track

CHUNK = 256  # tokens of one row in a pass, whose mask has a line for each
MARGIN = 64  # tokens beyond a window that a lane keeps. To go back further, it is read again.
_WORTH_COPYING = 16  # tokens that another row has read


class Held(NamedTuple):
    """A lane's part of the cache."""

    slots: np.ndarray  # [tracks, tokens], and NONE for those that have left a track's window
    is_long: bool  # its keys have longrope's frequencies for long texts
    snapshots: tuple[Snapshot, ...] = ()  # of a hybrid model, by rising length

    def serving(self, length: int, is_long: bool, tracks: list[Track]) -> int:
        """The most tokens, up to `length`, after which a lane can read on."""
        if self.snapshots:
            length = max((snapshot.length for snapshot in self.snapshots if snapshot.length <= length), default=0)
        firsts = ((slots, first_seen(length, track)) for slots, track in zip(self.slots, tracks, strict=True))
        is_whole = all(slots[first] != NONE for slots, first in firsts if first < length)
        return length if is_whole and is_long == self.is_long else 0


class Span(NamedTuple):
    """The tokens of one lane in a pass."""

    lane: Lane
    positions: range  # in its text
    slots: np.ndarray  # [tracks, tokens]: those of all its text up to their end


def first_seen(position: int, track: Track) -> int:
    """A window counts positions, and not slots."""
    return max(position - track.window + 1, 0) if track.window else 0


class PassPlan:
    """Making one moves each lane on, as if the pass had run. `spans` are in the pass's order, row after row."""

    def __init__(
        self, lanes: list[Lane], live: Iterable[Lane], cache: SlotCache, is_long: bool, empty: Snapshot | None
    ) -> None:
        """`empty` is a hybrid model's state before any text."""
        self._cache, self._is_long, self._empty = cache, is_long, empty
        self.spans: list[Span] = []
        self.runs: list[Run] = []
        self.size = 0
        self._live: dict[int, list[Lane]] = defaultdict(list)
        for lane in live:
            self._live[lane.row].append(lane)
        for lane in lanes:
            lane.read = lane.held.serving(lane.read, is_long, cache.tracks) if lane.read else 0
        self._free = {row: self._free_slots(row) for row in {lane.row for lane in lanes}}
        for lane in sorted(lanes, key=len):
            self._copy_from_other_rows(lane)
        budgets = dict.fromkeys(self._free, CHUNK)
        for lane in sorted(lanes, key=lambda lane: (lane.row, len(lane))):  # a text comes before those that extend it
            self._share_in_row(lane)
            unread = len(lane) - lane.read
            if count := unread if unread == 1 else min(unread, max(budgets[lane.row], 0)):
                budgets[lane.row] -= count
                self._add(lane, count)
        for span in self.spans if cache.trims else ():
            self._trim(span.lane)

    def _free_slots(self, row: int) -> list[np.ndarray]:
        """For each track, the slots that no lane holds, and enough more."""
        lanes, free = self._live[row], []
        for number, track in enumerate(self._cache.tracks):
            is_used = np.zeros(track.capacity + sum(len(lane) - lane.read for lane in lanes), bool)
            is_used[NONE] = True
            for lane in lanes:
                if lane.read:
                    is_used[lane.held.slots[number, : lane.read]] = True
            free.append(np.flatnonzero(~is_used))
        return free

    def _take_slots(self, row: int, count: int) -> np.ndarray:
        taken = np.stack([free[:count] for free in self._free[row]])
        self._free[row] = [free[count:] for free in self._free[row]]
        return taken

    def _best_donor(self, lane: Lane, others: Iterable[Lane]) -> tuple[int, Lane]:
        """The lane that has read the most of this one's text, short of its last token, and how much that is."""
        best, donor = lane.read, lane
        for other in others:
            if min(other.read, len(lane) - 1) > best and other.tokens[best] == lane.tokens[best]:
                shared = min(shared_length(other.tokens, lane.tokens), other.read, len(lane) - 1)
                if shared > best and (usable := other.held.serving(shared, self._is_long, self._cache.tracks)) > best:
                    best, donor = usable, other
        return best, donor

    def _share_in_row(self, lane: Lane) -> None:
        if len(lane) - lane.read > 1:
            lane.read, donor = self._best_donor(lane, self._live[lane.row])
            lane.held = donor.held

    def _copy_from_other_rows(self, lane: Lane) -> None:
        """For a new text, such as the reader's examples. An embedding's number means nothing in another row."""
        if lane.read or lane.tokens[0] < 0:
            return
        self._share_in_row(lane)
        count, donor = self._best_donor(lane, (other for lanes in self._live.values() for other in lanes))
        if count - lane.read < _WORTH_COPYING:
            return
        source, target = donor.held.slots[:, :count], self._take_slots(lane.row, count)
        for track, old, new in zip(self._cache.tracks, source, target, strict=True):
            track.reserve(int(new.max()) + 1)
            track.copy((donor.row, old), (lane.row, new))
        lane.read, lane.held = count, donor.held._replace(slots=np.where(source == NONE, NONE, target))

    def _add(self, lane: Lane, count: int) -> None:
        positions, slots = range(lane.read, lane.read + count), self._take_slots(lane.row, count)
        if lane.read:
            slots = np.concatenate([lane.held.slots[:, : lane.read], slots], 1)
        snapshots: tuple[Snapshot, ...] = ()
        if self._empty:
            earlier = (
                tuple(snapshot for snapshot in lane.held.snapshots if snapshot.length <= lane.read) if lane.read else ()
            )
            snapshots = kept(earlier, Snapshot(positions.stop))
            self.runs.append(Run(range(self.size, self.size + count), (self._empty, *earlier)[-1], snapshots[-1]))
        self.spans.append(Span(lane, positions, slots))
        self.size += count
        lane.read, lane.held = positions.stop, Held(slots, self._is_long, snapshots)

    def _trim(self, lane: Lane) -> None:
        slots = lane.held.slots.copy()
        for row, track in zip(slots, self._cache.tracks, strict=True):
            row[: first_seen(len(row) - MARGIN, track)] = NONE
        lane.held = lane.held._replace(slots=slots)
