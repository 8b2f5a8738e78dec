"""A byte for each of a series' last steps before the window. It tells a row that comes again from one that is late.

Time is cut into cells a little shorter than a step. A series has a ring of `CELLS` marks, which ends with the
cell of the last time that it has settled.
"""

from typing import NamedTuple

import numpy as np

from ..._base.arrays import NEVER, Array

CELLS = 256
#: The marks of a cell with no row, with a missing outcome, and with several outcomes. Any other is an outcome's hash.
NO_ROW = 0
MISSING = 1
UNKNOWN = 255
#: So that a short month or a short day has a cell of its own.
_CELL_STEPS = 0.9


def marks_of(outcomes: Array) -> Array:
    with np.errstate(over="ignore"):
        bits = (outcomes.astype("f4") + np.float32(0)).view("u4").astype("u8")
    hashes = (bits * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) % (UNKNOWN - MISSING - 1) + MISSING + 1
    marks: Array = np.where(np.isnan(outcomes), MISSING, hashes).astype("u1")
    return marks


class Marked(NamedTuple):
    """Some rows, by series and then in order of time."""

    positions: Array
    times: Array
    marks: Array


class Marks(NamedTuple):
    #: A ring for each series.
    rings: Array
    #: The last time that each has settled.
    settled: Array
    step: int | None

    def _cells(self, times: Array) -> Array:
        return times.astype(np.int64) // max(1, int(_CELL_STEPS * (self.step or 1)))

    def of(self, positions: Array, times: Array) -> Array:
        """The marks of times that have settled."""
        cells = self._cells(times)
        is_remembered = cells > self._cells(self.settled[positions]) - CELLS
        marks: Array = np.where(is_remembered, self.rings[positions, cells % CELLS], UNKNOWN)
        return marks

    def replaced(self, rows: Marked) -> Array:
        """The rings with other marks for some times that they remember."""
        rings = self.rings.copy()
        rings[rows.positions, self._cells(rows.times) % CELLS] = rows.marks
        return rings

    def after(self, rows: Marked) -> Array:
        """The rings once these later rows have settled."""
        rings = self.rings.copy()
        if self.step is None or not len(rows.times):
            rings[rows.positions] = UNKNOWN
            return rings
        cells = self._cells(rows.times)
        is_last = np.append(rows.positions[1:] != rows.positions[:-1], True)
        series = rows.positions[is_last]
        has_begun = self.settled[series] != NEVER
        before = np.where(has_begun, self._cells(self.settled[series]), cells[is_last] - 1)
        _clear(rings, series, before, cells[is_last] - before)

        starts = np.flatnonzero(np.append(True, is_last[:-1] | (cells[1:] != cells[:-1])))
        ends = np.append(starts[1:], len(cells)) - 1
        highest = np.maximum.reduceat(rows.marks, starts)
        lowest = np.minimum.reduceat(np.where(rows.marks == MISSING, UNKNOWN, rows.marks), starts)
        positions, cells = rows.positions[starts], cells[starts]
        is_shared = (rows.times[starts] != rows.times[ends]) | (lowest < highest)
        is_shared |= cells == self._cells(self.settled[positions])
        is_remembered = cells > cells[is_last[ends]][np.searchsorted(series, positions)] - CELLS
        rings[positions[is_remembered], cells[is_remembered] % CELLS] = np.where(is_shared, UNKNOWN, highest)[
            is_remembered
        ]
        return rings


def _clear(rings: Array, series: Array, before: Array, count: Array) -> None:
    """Clear this many cells after the one `before`. A single one is about to be written anyway."""
    skips = count > 1
    ages = np.arange(CELLS, dtype="u1") - (before[skips, None] + 1).astype("u1")
    rings[series[skips]] *= ages >= count[skips, None].clip(max=CELLS).astype("u2")
