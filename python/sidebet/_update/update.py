"""The steps of an update, whether its parts are in memory, on disk, in large files or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import polars as pl

from .._panel.features import Labels
from .._panel.gaps import Gaps
from .._schema.mapping import ColumnMap
from .._schema.row_counts import RowCounts
from .agreement import agreed_plan, all_labels, fleets_and_dates
from .fleet.calendar import DateSums, FleetCalendar, Fleets, Surveyor
from .job import AnyJob
from .part import Part
from .plan import AnyPlan
from .round import Round, Settled
from .state import State, spill_for
from .window.clock import Clock, Reading, window_steps


class Parts(Protocol):
    """The parts of a monitor, each with its share of a delivery in its window."""

    @property
    def mapping(self) -> ColumnMap: ...

    @property
    def threads(self) -> int | None:
        """The most threads for the work on one part."""

    def glance[T](self, work: Callable[[Part], T]) -> Iterator[T]:
        """Like `run`, but numeric features may be left blank."""

    def run[T](self, stage: str, work: Callable[[Part], T]) -> Iterator[T]:
        """What `work` makes of every part."""

    def reading_as(self, mapping: ColumnMap) -> Self:
        """The same parts, once all have agreed on the columns of their tables."""

    def spill_while_playing(self, spill: Path | None) -> Path | None:
        """Where the work on a part may write, if the state goes to `spill`."""

    def kept(self, played: Iterable[Part], spill: Path | None) -> tuple[Part, ...]:
        """The parts as a state keeps them."""


class Reach(Enum):
    """Which rows move into the checkpoint."""

    NOTHING = auto()
    OLDER_THAN_WINDOW = auto()
    #: But for any that are far beyond all others.
    ALL = auto()


class FleetBets(NamedTuple):
    #: With their new evidence.
    fleets: Fleets
    #: With pooling: the calendar that has their advice.
    advice: FleetCalendar | None


def update(job: AnyJob, state: State | None, parts: Parts, reach: Reach, *, checks_gaps: bool = True) -> State | None:
    """The next state, or None if there has been no row."""
    is_fixed = state is not None and state.is_fixed
    fleets = Fleets() if state is None else state.fleets if is_fixed else Fleets(state.fleets.keys)
    clock = Clock() if state is None else state.clock
    gaps = Gaps() if state is None else state.gaps
    home = None if state is None else state.home
    fixed = state.plan if state is not None and is_fixed else None
    round_ = Round(job=job, mapping=parts.mapping, plan=fixed, fleets=Fleets(), clock=clock, threads=parts.threads)
    glances = [glance for glance in parts.glance(round_.glance) if glance is not None]
    if not glances and state is None:
        return None

    outlooks = [glance.outlook for glance in glances]
    plan = agreed_plan([outlook.plan for outlook in outlooks], fixed) if glances or state is None else state.plan
    fleets, dates, renumberings = fleets_and_dates(fleets, outlooks)
    readings = [
        glance.reading._replace(votes=glance.reading.votes.with_columns(fleet))
        for glance, fleet in zip(glances, renumberings, strict=True)
    ]
    clock = _moved(clock, plan, readings, max(fleets.keys.height, 1), reach, is_fixed=is_fixed)
    spill = spill_for(plan, sum(glance.series for glance in glances), home)
    round_ = replace(
        round_,
        mapping=plan.mapping,
        plan=plan,
        fleets=Fleets(fleets.keys),
        clock=clock,
        stops_at_cutoffs=True,
        expires=reach is Reach.OLDER_THAN_WINDOW,
        has_zeros=gaps.is_ruled_out,
        spill=parts.spill_while_playing(spill),
    )
    parts = parts.reading_as(plan.mapping)
    totals = _Totals(clock, gaps, gaps, RowCounts() if state is None else RowCounts(state.row_counts.left_out))
    played, kept = play(
        parts, round_, fleets, dates, round_.settle, lambda all_: parts.kept(map(totals.add, all_), spill)
    )
    if checks_gaps:
        totals.all_gaps.check(job.request, plan.mapping)

    after = State(
        plan=replace(plan, labels=totals.labels(plan)),
        blank=glances[0].blank if glances or state is None else state.blank,
        parts=kept,
        fleets=played.fleets,
        clock=totals.clock,
        row_counts=totals.row_counts,
        gaps=replace(totals.gaps, is_ruled_out=totals.all_gaps.is_ruled_out),
        has_new_forecasts=totals.has_forecasts,
        has_new_outcomes=totals.has_outcomes,
        home=home,
    )
    return after if state is None else replace(after, alarms=state.alarms_in(after))


def _moved(
    clock: Clock, plan: AnyPlan, readings: Sequence[Reading], fleets: int, reach: Reach, *, is_fixed: bool
) -> Clock:
    if not readings:
        return clock
    clock = clock.having_read(readings, is_fixed=is_fixed)
    if reach is Reach.NOTHING:
        return replace(clock, cutoffs=clock.cutoffs_of(fleets))
    if plan.job.request.missing == "zero":
        window = window_steps(plan.job.options, plan.time_type, clock.step)
        return clock.moved_by_dates(readings, fleets, window if reach is Reach.OLDER_THAN_WINDOW else -1)
    if reach is Reach.OLDER_THAN_WINDOW:
        return clock.moved_by_votes(readings, fleets)
    return clock.moved_to_end(readings, fleets)


def play[T, U](
    parts: Parts,
    round_: Round,
    fleets: Fleets,
    dates: pl.DataFrame | None,
    work: Callable[[FleetCalendar | None, Surveyor | None, Part], T],
    gather: Callable[[Iterator[T]], U],
) -> tuple[FleetBets, U]:
    """Place the bets of the fleets, and have `work` place those of each part. `gather` is given its answers."""
    plan = round_.plan
    assert plan is not None
    if not plan.has_fleets:
        return FleetBets(fleets, None), gather(parts.run("Betting", partial(work, None, None)))

    calendar = fleets.calendar(
        plan, dates, round_.clock.last, round_.clock.cutoffs if round_.stops_at_cutoffs else None
    )
    total = Surveyor(plan, calendar)
    if plan.job.is_pooled:
        for date_sums in parts.run("Surveying the fleet", partial(round_.survey, calendar)):
            total.add(date_sums)
        advice = total.close()
        return FleetBets(advice.fleets, advice), gather(parts.run("Betting", partial(work, advice, None)))

    # No series needs its fleet's advice, so one pass will do.
    def answers() -> Iterator[T]:
        for answer, date_sums in parts.run("Betting", partial(_surveying, plan, calendar, work)):
            total.add(date_sums)
            yield answer

    gathered = gather(answers())
    return FleetBets(total.close().fleets, None), gathered


def _surveying[T](
    plan: AnyPlan, calendar: FleetCalendar, work: Callable[[None, Surveyor, Part], T], part: Part
) -> tuple[T, DateSums]:
    surveyor = Surveyor(plan, calendar)
    return work(None, surveyor, part), surveyor.date_sums


class _Totals:
    """What the parts have noted, added up as they come."""

    def __init__(self, clock: Clock, gaps: Gaps, all_gaps: Gaps, row_counts: RowCounts) -> None:
        self.clock = clock
        self.gaps = gaps
        self.all_gaps = all_gaps
        self.row_counts = row_counts
        self.has_forecasts = False
        self.has_outcomes = False
        self._labels: list[Labels] = []

    def add(self, settled: Settled) -> Part:
        news = settled.news
        self.clock = self.clock.having_counted(news.outcomes, news.ages)
        self.gaps += settled.gaps
        self.all_gaps += settled.all_gaps
        self.row_counts = (self.row_counts + news.row_counts).adding(news.counts + settled.counts)
        self.has_forecasts |= news.has_forecasts
        self.has_outcomes |= news.has_outcomes
        self._labels.append(settled.labels)
        return settled.part

    def labels(self, plan: AnyPlan) -> Labels:
        """A glance may not have read the numeric features, whose labels say whether they are flags."""
        return all_labels(plan.features, [plan.labels, *self._labels], plan.labels)
