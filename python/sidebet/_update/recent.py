"""The last few outcomes that each series settled, by which a row that comes again is told from a late one."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array

#: Steps remembered for each series.
DEPTH = 8
SEEN, RESTATED, LATE, TOO_OLD = "already seen", "restated after it was used", "late", "already seen or late"


@dataclass(frozen=True)
class Recent:
    #: How many times each series has settled. A restart does not reset it.
    steps: Array
    #: Shape (series, DEPTH). Step n is in column n modulo DEPTH.
    times: Array
    #: NaN where the outcome was missing.
    outcomes: Array

    @classmethod
    def empty(cls, series: int = 0) -> Self:
        shape = series, DEPTH
        return cls(np.zeros(series, "u4"), np.full(shape, NEVER), np.full(shape, np.nan, "f4"))

    def last(self, positions: Array) -> Array:
        """The time that each of these series settled last. They may be new."""
        known, last = positions < len(self.steps), np.full(len(positions), NEVER)
        last[known] = self.times[positions[known], (self.steps[positions[known]].astype(np.int64) - 1) % DEPTH]
        return last

    def after(self, series: int, positions: Array, times: Array, outcomes: Array) -> Self:
        """With this many series, once these rows have settled. The rows are in order of position."""
        more = self.empty(series - len(self.steps))
        new = type(self)(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(more).values(), strict=True)))
        if not ((positions[1:] > positions[:-1]) | (times[1:] > times[:-1])).all():
            frame = pl.DataFrame({"position": positions, "time": times, "outcome": outcomes})
            steps = frame.group_by("position", "time").agg(pl.max("outcome")).sort("position", "time")
            positions, times, outcomes = (column.to_numpy() for column in steps)
        ends = np.flatnonzero(np.append(positions[1:] != positions[:-1], True)[: len(positions)])
        counts = np.diff(ends, prepend=-1)
        new.steps[positions[ends]] += counts.astype("u4")
        for age in range(min(DEPTH, counts.max(initial=0))):
            rows = ends[counts > age] - age
            where = positions[rows], (new.steps[positions[rows]] - 1 - age) % DEPTH
            new.times[where], new.outcomes[where] = times[rows], fingerprints(outcomes[rows])
        return new

    def without(self, positions: Array) -> Self:
        """As if these series had settled nothing."""
        new = type(self)(*(array.copy() for array in vars(self).values()))
        new.steps[positions], new.times[positions], new.outcomes[positions] = 0, NEVER, np.nan
        return new

    def sort_out(
        self, positions: Array, times: Array, outcomes: Array, *, all_count: bool
    ) -> tuple[Self, Counter[str]]:
        """Count rows that are no later than their series has settled. Unless `all_count`, only news is counted.

        News is remembered, so that it is counted once however often it is fed.
        """
        matches, outcomes = self.times[positions] == times[:, None], fingerprints(outcomes)
        is_found, where = matches.any(1), (positions, matches.argmax(1))
        before = self.outcomes[where]
        is_news = is_found & ~np.isnan(outcomes) & (outcomes != before)
        counts = {RESTATED: is_news & ~np.isnan(before), LATE: is_news & np.isnan(before)}
        if all_count:
            is_recent = times > self.times[positions].min(1)
            counts |= {
                SEEN: is_found & ~is_news,
                LATE: counts[LATE] | (~is_found & is_recent),
                TOO_OLD: ~is_found & ~is_recent,
            }
        remembered = self.outcomes.copy() if is_news.any() else self.outcomes
        if is_news.any():
            remembered[where[0][is_news], where[1][is_news]] = outcomes[is_news]
        return type(self)(self.steps, self.times, remembered), +Counter(
            {key: int(rows.sum()) for key, rows in counts.items()}
        )


def fingerprints(outcomes: Array) -> Array:
    with np.errstate(over="ignore"):
        return outcomes.astype("f4")
