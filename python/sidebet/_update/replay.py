"""A shortcut through the update, for a table in memory whose state nobody will keep.

The core then writes reports and no records, the rows are read where they lie, and the fleets are surveyed either in
the same pass or only if someone asks about them. The table is kept, so any series can be played again.
"""

from collections import Counter
from collections.abc import Mapping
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
        reasons = "".join(
            f"; {rows:,} were left out: {reason}" for reason, rows in gathered.row_counts.left_out.items()
        )
        raise InputError(f"the table has no rows{reasons}")
    mapping = gathered.mapping
    gathered = gathered.with_zeros(job.request)
    plan, table = AnyPlan.of(job, mapping, Table.of(gathered.frame, mapping.keys), None)
    row_counts = gathered.row_counts.adding({REISSUED: plan.schedule.reissued})
    Gaps.of(job.request, mapping, table).check(job.request, mapping)

    replay = Replay(plan, table, Engine.using(plan.threads))
    reports = {name: np.empty(len(table), rule.report) for name, rule in plan.rules.items()}
    surveyor = replay.surveyor if replay.surveys_as_it_bets else None
    advice = replay.calendar if job.is_pooled else None
    left_out = play_table(plan, table, replay.traits.members, advice, surveyor, reports=reports)
    if surveyor is not None:
        _ = replay.calendar  # Closing it uses up the sums, which a later call could leave half done.
    return Played(plan, table.series, reports, row_counts.adding(left_out), replay)


def play_table(
    plan: AnyPlan,
    table: Table,
    members: Array,
    advice: FleetCalendar | None,
    surveyor: Surveyor | None,
    *,
    records: Mapping[str | None, Array] | None = None,
    reports: Mapping[str | None, Array] | None = None,
) -> Counter[str]:
    """Play a table by each rule, into the records and reports of that name. Return the rows left out, by reason."""
    engine = Engine.using(plan.threads)
    left_out: Counter[str] = Counter()
    for series, start, panel in table.slabs():
        report_progress("Betting", series.start / len(table))
        for name, rule in plan.rules.items():
            own = [None if arrays is None else arrays[name][series] for arrays in (records, reports)]
            with table.placing_faults(start):
                if surveyor is not None:
                    left_out_now = surveyor.survey_and_bet(name, engine, panel, members[series], *own)
                else:
                    advised = panel if advice is None else advice.advising(panel, members[series], name)
                    left_out_now = rule.update(engine, advised, *own)
        left_out.update({REPEATED: left_out_now.repeated, PENDING: left_out_now.pending})
    return left_out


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
    def surveyor(self) -> Surveyor:
        fleets, traits = self._admitted
        dates = dates_in(self.plan, self.table, traits.members)
        return Surveyor(self.plan, fleets.calendar(self.plan, dates, self._last_time(), None))

    @cached_property
    def surveys_as_it_bets(self) -> bool:
        """With several horizons, a second pass would cost far more than the sums do."""
        return self.plan.has_fleets and self.plan.job.can_survey_as_it_bets and len(self.plan.steps) > 1

    @cached_property
    def calendar(self) -> FleetCalendar:
        """With the fleets' evidence and, with pooling, their advice."""
        if self.surveys_as_it_bets:
            return self.surveyor.close()
        # A fresh one, so that a survey that was interrupted can be begun again.
        surveyor = Surveyor(self.plan, self.surveyor.calendar)
        surveyor.survey_table(self.engine, self.table, self.traits.members)
        return surveyor.close()

    def _last_time(self) -> int:
        """With `missing="zero"`, every date up to this has an outcome."""
        if self.plan.job.request.missing != "zero":
            return END
        return int(
            self.table.ticks[is_present(self.table.columns[0].column).to_numpy()].astype(np.int64).max(initial=NEVER)
        )

    @property
    def fleets(self) -> Fleets:
        return self.calendar.fleets if self.plan.has_fleets else self._admitted[0]

    @property
    def traits(self) -> Traits:
        return self._admitted[1]

    def has_rows(self, series: Array) -> Array:
        return np.ones(len(series), bool)

    def rows(self, rule_name: str | None, series: Array) -> Panel:
        panel = self.table.take(series)
        is_pooled = self.plan.job.is_pooled
        return self.calendar.advising(panel, self.traits.members[series], rule_name) if is_pooled else panel

    def reports_by(self, rule_name: str | None, series: Array, rule: Rule) -> Array:
        reports = np.empty(len(series), rule.report)
        rule.update(self.engine, self.rows(rule_name, series), None, reports)
        return reports

    def sample(self) -> pl.DataFrame:
        return self.table.frame
