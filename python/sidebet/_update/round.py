"""What is done to each part. A round changes nothing and can be pickled, so it may run anywhere, or twice."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._panel.features import Labels
from .._panel.gaps import Gaps
from .._schema.keys import to_ticks
from .._schema.mapping import ColumnMap
from .agreement import Outlook
from .batch import ROW, Batch
from .fleet.calendar import DateSums, FleetCalendar, Fleets, Surveyor
from .job import AnyJob
from .part import News, Part
from .plan import AnyPlan
from .settling import counts_of, gaps_in, history_after, passed, standing_after
from .window.clock import Clock, Reading, Steps, window_steps
from .window.order import POSITION
from .window.reasons import EARLY, EXPIRED, FAR, NO_FORECAST, PENDING

#: Later than any time.
END = np.iinfo(np.int64).max


class Glance(NamedTuple):
    """A first look at one part."""

    outlook: Outlook
    #: The columns of its rows, with no rows.
    blank: pl.DataFrame
    series: int
    reading: Reading


class Settled(NamedTuple):
    part: Part
    news: News
    #: The rows that have left the window unused.
    counts: Counter[str]
    #: What the rows that have left show of gaps, and what all show.
    gaps: Gaps
    all_gaps: Gaps
    labels: Labels


class Reported(NamedTuple):
    """Where the series of a part stand, with the rows of its window."""

    reports: Mapping[str | None, Array]
    standing: pl.DataFrame
    history: pl.DataFrame
    #: The rows of the window that are not used, or not as they came.
    counts: Counter[str]


@dataclass(frozen=True, kw_only=True)
class Round:
    """What every part is told. Each public method is one pass."""

    job: AnyJob
    mapping: ColumnMap
    #: None while it is still to be agreed on.
    plan: AnyPlan | None
    #: Their keys alone.
    fleets: Fleets
    clock: Clock
    #: The most threads for one part.
    threads: int | None
    #: Whether only the rows before the clock's cutoffs are played.
    stops_at_cutoffs: bool = False
    #: Whether forecasts and outcomes that have waited too long are dropped.
    expires: bool = False
    #: How many of each series' latest outcomes are not played.
    held_back: int = 0
    #: Whether rows have shown that no zeros are left out.
    has_zeros: bool = False
    spill: Path | None = None

    def batch(self, part: Part) -> Batch:
        members = self.fleets.members(part.fleet_keys(self.mapping), len(part))
        batch = Batch.of(self.job, self.mapping, self.plan, part, members, self.clock.last, self.threads)
        return batch.up_to(batch.outcomes.back(self.held_back, len(part))) if self.held_back else batch

    def _due(self, batch: Batch) -> Batch:
        return batch.up_to(self.clock.cutoffs[batch.members]) if self.stops_at_cutoffs else batch

    def _window_steps(self, plan: AnyPlan, step: int | None) -> int:
        return window_steps(self.job.options, plan.time_type, step)

    def glance(self, part: Part) -> Glance | None:
        """It gives None if the window is empty and there is no plan to read it by."""
        if self.plan is None and part.rows.read().is_empty():
            return None
        mapping = part.news.mapping or self.mapping
        fleets, _ = Fleets().admit(part.fleet_keys(mapping))
        members = fleets.members(part.fleet_keys(mapping), len(part))
        job = (
            replace(self.job, request=replace(self.job.request, missing="tie"))
            if self.job.request.missing == "zero"
            else self.job
        )
        batch = Batch.of(job, mapping, self.plan, part, members, END, self.threads)
        batch.refuse_conflicts()

        step = Steps.of(batch.positions, batch.table.ticks).usual()
        window = self._window_steps(batch.plan, step if self.plan is None else self.clock.step or step)
        outcomes = batch.outcomes
        is_voting = ~part.standing["is_retired"].to_numpy()[outcomes.positions]
        voters = Steps(outcomes.positions[is_voting], outcomes.times[is_voting]) if is_voting.any() else outcomes
        unmatched = np.concatenate([to_ticks(part.early[mapping.time]), outcomes.times[~is_voting]])
        plan = replace(batch.plan.with_origins(None), job=self.job)
        return Glance(
            outlook=Outlook(plan, fleets.keys, batch.dates() if plan.has_fleets else None),
            blank=batch.table.frame.drop(POSITION, ROW).clear(),
            series=len(part),
            reading=Reading.of(step, voters, unmatched, members, window),
        )

    def dates(self, part: Part) -> pl.DataFrame | None:
        return self.batch(part).dates()

    def survey(self, calendar: FleetCalendar, part: Part) -> DateSums:
        batch = self._due(self.batch(part))
        surveyor = Surveyor(batch.plan, calendar)
        batch.survey(surveyor)
        return surveyor.date_sums

    def settle(self, advice: FleetCalendar | None, surveyor: Surveyor | None, part: Part) -> Settled:
        """Move the rows that are due into the checkpoint."""
        whole = self.batch(part)
        batch = self._due(whole)
        records = batch.checkpoint(advice, surveyor, self.spill)
        after = passed(batch, self.clock.step)
        weights = standing_after(batch)["weights", "weighted_rows"]
        after = replace(
            after, records=records, standing=after.standing.with_columns(weights), history=history_after(batch)
        )
        counts = counts_of(
            batch, self._ticks(batch.window) <= after.standing["settled"].to_numpy()[batch.window[POSITION]]
        )
        after = replace(self._without_expired(after, batch, counts), news=News())
        gaps = [Gaps() if self.has_zeros else gaps_in(one) for one in (batch, whole)]
        return Settled(after.spilled(self.spill), part.news, counts, gaps[0], gaps[1], batch.plan.labels)

    def _ticks(self, frame: pl.DataFrame) -> Array:
        return to_ticks(frame[self.mapping.time])

    def _without_expired(self, part: Part, batch: Batch, counts: Counter[str]) -> Part:
        """Drop the forecasts whose outcomes, and the outcomes whose forecasts, are no longer to be expected."""
        if not self.expires:
            return part
        rows = part.rows.read()
        expiry = self.clock.expiry(batch.members, self._window_steps(batch.plan, self.clock.step))
        is_expired = self._ticks(rows) <= expiry[rows[POSITION].to_numpy()]
        is_unmatched = self._ticks(part.early) <= self.clock.cutoffs.min()
        counts.update({EXPIRED: int(is_expired.sum()), NO_FORECAST: int(is_unmatched.sum())})
        if is_expired.any():
            part = part.with_window(part.window().filter(~is_expired))
        return replace(part, early=part.early.filter(~is_unmatched)) if is_unmatched.any() else part

    def report(self, advice: FleetCalendar | None, surveyor: Surveyor | None, part: Part) -> Reported:
        """Play the window over the checkpoint, and keep only what that shows."""
        batch = self.batch(part)
        every = np.ones(len(part), bool)
        reports = {name: batch.reports(name, rule, every, advice, surveyor) for name, rule in batch.plan.rules.items()}
        counts = counts_of(batch, np.ones(batch.window.height, bool))
        is_far = batch.has_outcome & (batch.table.ticks > self.clock.last)
        counts.update(
            {FAR: int(is_far.sum()), PENDING: int((~batch.is_played & ~is_far).sum()), EARLY: part.early.height}
        )
        return Reported(reports, standing_after(batch), history_after(batch), counts)
