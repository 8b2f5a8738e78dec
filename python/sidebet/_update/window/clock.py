"""Which rows are old enough to leave the window. Each series has a vote, so that no one series or date decides."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ..._base.arrays import NEVER, Array
from ..job import Options

#: The default window is this many steps, or more if that is what it takes to cover a long weekend.
_WEEK = 7
_LONG_WEEKEND = timedelta(days=4)
_MOST_DEFAULT_STEPS = 384
#: One series that is this many windows ahead moves the clock alone, so that a silent majority cannot stop it.
_DRAG = 8
#: A forecast with no outcome expires once it is this many windows old.
_EXPIRY = 32
#: Only this many of the latest times can be far. If more follow a gap, the feed has taken up again.
_MOST_FAR_TIMES = 8
#: The gap, in steps, beyond which a few series are far, and that beyond which any are.
_FAR_FOR_A_FEW = 30
_FAR_FOR_ALL = 1000
#: Alarms wait for revisions that touch more than this share of outcomes.
_NOTICEABLE = 0.01


def window_steps(options: Options, time_type: pl.DataType, step: int | None) -> int:
    """How many steps back rows may still arrive or change, if a step is usually this many ticks."""
    if options.window is not None:
        return max(options.window, options.wait)
    steps = _WEEK
    if step is not None and isinstance(time_type, pl.Datetime):
        ticks = pl.Series([_LONG_WEEKEND], dtype=pl.Duration(time_type.time_unit)).to_physical().item()
        steps = int(np.clip(-(-ticks // step), _WEEK, _MOST_DEFAULT_STEPS))
    return max(steps, options.wait)


class Steps(NamedTuple):
    """The distinct times of some rows, by series and then in order."""

    positions: Array
    times: Array

    @classmethod
    def of(cls, positions: Array, times: Array) -> Self:
        """The rows must be in that order already."""
        is_first = np.ones(len(times), bool)
        is_first[1:] = (positions[1:] != positions[:-1]) | (times[1:] != times[:-1])
        return cls(positions[is_first], times[is_first].astype(np.int64))

    def usual(self) -> int | None:
        """The median gap within a series."""
        gaps = np.diff(self.times)[self.positions[1:] == self.positions[:-1]]
        return int(np.median(gaps)) if len(gaps) else None

    def back(self, steps: int, series: int) -> Array:
        """For each of that many series: the time that this many later ones follow, or NEVER."""
        counts = np.bincount(self.positions, minlength=series)
        has_enough = counts > steps
        times = np.full(series, NEVER)
        times[has_enough] = self.times[counts.cumsum()[has_enough] - 1 - steps]
        return times


class Reading(NamedTuple):
    """What the window of one part says of the time."""

    step: int | None
    first: int
    #: Each of the latest `time`s that have outcomes, and how many `outcomes` it has.
    latest: pl.DataFrame
    #: How many `series` of each `fleet` have each `vote`, and the latest of their `drag` and `last` times.
    votes: pl.DataFrame

    @classmethod
    def of(cls, step: int | None, outcomes: Steps, unmatched: Array, members: Array, window: int) -> Self:
        """`unmatched` are the times of outcomes that have no forecast, or whose series is retired."""
        times = pl.Series("time", np.concatenate([outcomes.times, unmatched]))
        latest = times.value_counts(name="outcomes").top_k(window + 2 + _MOST_FAR_TIMES, by="time")
        back = {"vote": window + 1, "drag": _DRAG * (window + 1), "last": 0}
        series = pl.DataFrame(
            {"fleet": members, **{name: outcomes.back(at, len(members)) for name, at in back.items()}}
        )
        votes = (
            series.filter(pl.col("last") != NEVER)
            .group_by("fleet", "vote")
            .agg(pl.max("drag", "last"), series=pl.len())
        )
        return cls(step, int(times.to_numpy().min(initial=-(NEVER + 1))), latest, votes)


@dataclass(frozen=True)
class Clock:
    """Where the window begins and ends. All times are in ticks."""

    #: The usual gap between the times of a series. It is fixed once a row has left the window.
    step: int | None = None
    #: The times of the first outcome, and of the last that is not far beyond all others.
    first: int = -(NEVER + 1)
    last: int = NEVER
    #: By fleet: rows up to this time have left the window.
    cutoffs: Array = field(default_factory=lambda: np.empty(0, np.int64))
    #: By how many later outcomes their series had: how many outcomes have been restated, or came after those.
    revisions: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    #: How many outcomes have come in all.
    outcomes: int = 0

    def cutoffs_of(self, fleets: int) -> Array:
        return np.concatenate([self.cutoffs, np.full(fleets - len(self.cutoffs), NEVER)])

    def having_read(self, readings: Sequence[Reading], *, is_fixed: bool) -> Self:
        """With the step, and the first and last outcome, that these readings of all parts show."""
        steps = [reading.step for reading in readings if reading.step is not None]
        step = self.step if not steps or (is_fixed and self.step) else int(np.median(steps))
        clock = replace(self, step=step, first=min(self.first, *(reading.first for reading in readings)))
        latest = _latest(readings)
        if latest.is_empty():
            return clock
        series = sum(int(reading.votes["series"].sum()) for reading in readings)
        last = latest["time"][clock._far_times(latest, series)]
        return replace(clock, last=max(last, int(self.cutoffs.max(initial=NEVER))))

    def _far_times(self, latest: pl.DataFrame, series: int) -> int:
        """How many of the latest times lie beyond a gap that only a mistake would explain."""
        if self.step is None:
            return 0
        times = latest["time"].to_list()
        outcomes_beyond = latest["outcomes"].cum_sum().to_list()
        for count in range(min(_MOST_FAR_TIMES, len(times) - 1), 0, -1):
            gap = times[count - 1] - times[count]
            are_few = 2 * outcomes_beyond[count - 1] < series
            least = _FAR_FOR_A_FEW * self.step if are_few else max(_FAR_FOR_ALL * self.step, times[count] - self.first)
            if gap > least:
                return count
        return 0

    def moved_by_votes(self, readings: Sequence[Reading], fleets: int) -> Self:
        """Each fleet's window begins where that of its median series does."""
        votes = pl.concat(reading.votes for reading in readings).sort("vote")
        series = pl.col("series")
        median = pl.col("vote").filter(2 * series.cum_sum() >= series.sum()).first()
        return self._moved(votes.group_by("fleet").agg(cutoff=pl.max_horizontal(median, pl.max("drag"))), fleets)

    def moved_by_dates(self, readings: Sequence[Reading], fleets: int, window: int) -> Self:
        """For a feed with no row for zero, in which any outcome speaks for all series."""
        times = _latest(readings).filter(pl.col("time") <= self.last)["time"]
        cutoff = times[window + 1] if len(times) > window + 1 else NEVER
        return replace(self, cutoffs=np.maximum(self.cutoffs_of(fleets), cutoff))

    def moved_to_end(self, readings: Sequence[Reading], fleets: int) -> Self:
        votes = pl.concat(reading.votes for reading in readings)
        return self._moved(votes.group_by("fleet").agg(cutoff=pl.max("last")), fleets)

    def _moved(self, wanted: pl.DataFrame, fleets: int) -> Self:
        cutoffs = self.cutoffs_of(fleets)
        np.maximum.at(cutoffs, wanted["fleet"].to_numpy(), np.minimum(wanted["cutoff"].to_numpy(), self.last))
        return replace(self, cutoffs=cutoffs)

    def expiry(self, members: Array, window: int) -> Array:
        """For series of these fleets: the time up to which a forecast with no outcome has expired."""
        if self.step is None:
            return np.full(len(members), NEVER)
        age = min(_EXPIRY * (window + 1) * self.step, -(NEVER + 1))
        return np.asarray(np.maximum(self.cutoffs[members], NEVER + age) - age)

    def having_counted(self, outcomes: int, ages: Array) -> Self:
        """With more outcomes, and the age of each that was a revision."""
        revisions = np.bincount(ages, minlength=len(self.revisions))
        revisions[: len(self.revisions)] += self.revisions
        return replace(self, revisions=revisions, outcomes=self.outcomes + outcomes)

    @property
    def unsure_steps(self) -> int:
        """How many of a series' latest outcomes this feed has shown to be preliminary."""
        at_least_as_old = self.revisions[::-1].cumsum()[::-1]
        return int(np.flatnonzero(at_least_as_old > _NOTICEABLE * self.outcomes).max(initial=0))


def _latest(readings: Sequence[Reading]) -> pl.DataFrame:
    return pl.concat(reading.latest for reading in readings).group_by("time").sum().sort("time", descending=True)
