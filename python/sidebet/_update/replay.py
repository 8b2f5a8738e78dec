"""A shortcut through the update, for a table in memory whose state nobody will keep.

The core then writes reports and no records, the rows are read where they lie, and the fleets are surveyed only if
someone asks about them. The table is kept, so any series can be played again.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.columns import is_present
from .._base.engine import Engine, Panel, Rule
from .._base.progress import report_progress
from .._core import InputError
from .._panel.gaps import Gaps
from .._panel.table import Table
from .._schema.forecast_rows import REISSUED
from .._schema.gather import Gathered
from .fleet.calendar import FleetCalendar, Fleets, Surveyor, dates_in, fleet_keys
from .fleet.traits import Traits
from .job import AnyJob
from .plan import AnyPlan
from .played import Played
from .round import END
from .window.reasons import PENDING, REPEATED


def play_once(job: AnyJob, gathered: Gathered) -> Played:
    """The same reports as one update of an empty state."""
    if gathered.complaint:
        raise InputError(gathered.complaint)
    if gathered.frame.is_empty():
        left_out = gathered.row_counts.left_out.items()
        reasons = "".join(f"; {rows:,} were left out: {reason}" for reason, rows in left_out)
        raise InputError(f"the table has no rows{reasons}")
    mapping = gathered.mapping
    gathered = gathered.with_zeros(job.request)
    plan, table = AnyPlan.of(job, mapping, Table.of(gathered.frame, mapping.keys), None)
    row_counts = gathered.row_counts.adding({REISSUED: plan.schedule.reissued})
    Gaps().after(job.request, mapping, table).check(job.request, mapping)

    replay = Replay(plan, table, Engine.using(plan.threads))
    if mapping.group or mapping.weight:
        _ = replay.traits  # Faults in those columns are to be found now, and not when the fleet is first looked at.
    reports = {name: np.empty(len(table), rule.report) for name, rule in plan.rules.items()}
    for series, start, panel in table.slabs():
        report_progress("Betting", series.start / len(table))
        for name, rule in plan.rules.items():
            advised = replay.advising(panel, series, name)
            with table.placing_faults(start):
                left_out_now = rule.update(replay.engine, advised, None, reports[name][series])
        row_counts = row_counts.adding({REPEATED: left_out_now.repeated, PENDING: left_out_now.pending})
    return Played(plan, table.series, reports, row_counts, replay)


@dataclass(frozen=True)
class Replay:
    """A table in memory, as the `History` of its reports."""

    plan: AnyPlan
    table: Table
    engine: Engine

    @cached_property
    def _admitted(self) -> tuple[Fleets, Traits]:
        fleets, members = Fleets().admit(fleet_keys(self.table, self.plan.mapping))
        return fleets, Traits.of(self.table, members, self.plan.mapping.weight)

    @cached_property
    def _calendar(self) -> FleetCalendar:
        """With the fleets' evidence and, with pooling, their advice."""
        fleets, traits = self._admitted
        calendar = fleets.calendar(self.plan, dates_in(self.plan, self.table, traits.members), self._last_time(), None)
        surveyor = Surveyor(self.plan, calendar)
        for series, start, panel in self.table.slabs() if calendar.is_on else ():
            report_progress("Surveying the fleet", series.start / len(self.table))
            for name in self.plan.rules:
                with self.table.placing_faults(start):
                    surveyor.survey(name, self.engine, panel, traits.members[series], None)
        return calendar.close(self.plan, surveyor.date_sums)

    def _last_time(self) -> int:
        """With `missing="zero"`, every date up to this has an outcome."""
        if self.plan.job.request.missing != "zero":
            return END
        return int(
            self.table.ticks[is_present(self.table.columns[0].column).to_numpy()].astype(np.int64).max(initial=NEVER)
        )

    def advising(self, panel: Panel, series: Array | slice, rule_name: str | None) -> Panel:
        """A panel of these series, with their fleets' advice if they are pooled."""
        if not self.plan.job.is_pooled:
            return panel
        return self._calendar.advising(panel, self.traits.members[series], rule_name)

    @property
    def fleets(self) -> Fleets:
        return self._calendar.fleets if self.plan.has_fleets else self._admitted[0]

    @property
    def traits(self) -> Traits:
        return self._admitted[1]

    def has_rows(self, series: Array) -> Array:
        return np.ones(len(series), bool)

    def rows(self, rule_name: str | None, series: Array) -> Panel:
        return self.advising(self.table.take(series), series, rule_name)

    def reports_by(self, rule_name: str | None, series: Array, rule: Rule) -> Array:
        reports = np.empty(len(series), rule.report)
        rule.update(self.engine, self.rows(rule_name, series), None, reports)
        return reports

    def sample(self) -> pl.DataFrame:
        return self.table.frame
