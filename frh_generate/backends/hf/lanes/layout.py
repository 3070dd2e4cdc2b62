"""A planned pass as arrays: its tokens one after another, and for attention the same sorted into blocks of rows."""

from collections import Counter
from typing import Any

import numpy as np

from .planning import PassPlan, first_seen
from .slots import NONE, SlotCache, aligned

_BLOCK_COST, _ROW_COST = 8, 4  # in queries: of one more call of attention, and of reading a row's keys

_Shape = tuple[range, int]  # of a block: its rows, and the tokens of each
_Cell = tuple[int, int, int]  # of a token: its block, and its row and column there


class Layout:
    """`arrays` are those that `SplitModel.step` takes, and `spans` has the rows of each block.

    With `fixed_rows`, there is one block of all the rows and sizes are rounded up, which leaves few shapes to capture.
    """

    def __init__(self, plan: PassPlan, cache: SlotCache, fixed_rows: int | None, long_position: int | None) -> None:
        """Longrope looks at the largest position in the pass, so one more token has that of a long text."""
        rows = [span.lane.row for span in plan.spans for _ in span.positions]
        loads = Counter(rows)
        size = plan.size + (long_position is not None)
        if fixed_rows:
            size, shapes = _rounded(max(size, fixed_rows)), [(range(fixed_rows), _rounded(max(loads.values())))]
        else:
            shapes = _blocks(loads)
        self.spans = tuple(slice(block.start, block.stop) for block, _ in shapes)

        ids = [token for lane, span, _ in plan.spans for token in lane.tokens[span.start : span.stop]]
        positions = [position for span in plan.spans for position in span.positions]
        targets = np.concatenate([span.slots[:, span.positions.start :] for span in plan.spans], 1)
        for number, track in enumerate(cache.tracks):
            track.show(max(int(span.slots[number].max()) for span in plan.spans) + 1)
        cells = _cells(rows, loads, shapes)
        places, order = _orders(cells, shapes, size)
        seen = [self._seen(plan, cache, number, cells, shapes, bool(fixed_rows)) for number in range(len(targets))]

        def filled(values: Any, filler: int) -> np.ndarray:
            return np.pad(np.asarray(values, np.int64), (0, size - len(values)), constant_values=filler)

        tokens = filled(ids, 0)[None], filled(positions, long_position or 0)[None], filled(rows, 0)
        self.arrays = *tokens, [filled(slots, NONE) for slots in targets], order, places, seen

    @staticmethod
    def _seen(
        plan: PassPlan, cache: SlotCache, number: int, cells: list[_Cell], shapes: list[_Shape], is_fixed: bool
    ) -> list[np.ndarray]:
        """For each block, [rows, n, slots]: the slots of one track that each token sees. A filler sees `NONE`."""
        track, masks, widths = cache.tracks[number], [], [1] * len(shapes)
        for rows, count in shapes:
            masks.append(np.zeros((len(rows), count, track.visible), bool))
            masks[-1][:, :, NONE] = True
        remaining = iter(cells)
        for _, positions, slots in plan.spans:
            for position, (block, row, column) in zip(positions, remaining, strict=False):
                masks[block][row, column, slots[number, first_seen(position, track) : position + 1]] = True
                masks[block][row, column, NONE] = False
            widths[block] = max(widths[block], int(slots[number].max()) + 1)
        return masks if is_fixed else [mask[:, :, : aligned(width)] for mask, width in zip(masks, widths, strict=True)]


def _rounded(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _blocks(loads: Counter[int]) -> list[_Shape]:
    """One for all the rows with few tokens, and one for each other row. Few is what pads the least."""

    def split(few: int) -> list[_Shape]:
        light = [row for row, load in loads.items() if load <= few]
        heavy = [(range(row, row + 1), load) for row, load in loads.items() if load > few]
        return [(range(min(light), max(light) + 1), few), *heavy] if light else heavy

    def cost(blocks: list[_Shape]) -> int:
        return sum(_BLOCK_COST + len(rows) * (_ROW_COST + count) for rows, count in blocks)

    return min(map(split, sorted({0, *loads.values()})), key=cost)


def _cells(rows: list[int], loads: Counter[int], shapes: list[_Shape]) -> list[_Cell]:
    """Each token's. A row with many tokens may lie among the first block's, and has its own."""
    blocks = {row: number for number, (block, _) in enumerate(shapes) for row in block if row in loads}
    counts, cells = Counter[int](), []
    for row in rows:
        cells.append((blocks[row], row - shapes[blocks[row]][0].start, counts[row]))
        counts[row] += 1
    return cells


def _orders(cells: list[_Cell], shapes: list[_Shape], size: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Each block's tokens, and each token's place among all the blocks'. Both are empty where nothing moves."""
    places, order = [np.zeros((len(rows), count), np.int64) for rows, count in shapes], np.zeros(size, np.int64)
    starts = np.cumsum([0, *(place.size for place in places)])
    for place, (block, row, column) in enumerate(cells):
        places[block][row, column] = place
        order[place] = starts[block] + row * shapes[block][1] + column
    if len(shapes) == 1 and starts[-1] == size and (order[: len(cells)] == np.arange(len(cells))).all():
        return [order[:0]], order[:0]
    return places, order
