"""A shortcut through the update, for partitions whose state nobody will update again.

Each is played where its rows lie, as a table in memory is, with no window. Only the records are kept, from which the
reports are made.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import NEVER
from ..._base.engine import Engine
from ..._core import InputError
from ..._panel.features import Labels
from ..._panel.gaps import Gaps
from ..._panel.table import Table
from ..._schema.forecast_rows import REISSUED
from ..._schema.gather import Earlier, Gathered
from ..._schema.keys import cast_key, to_ticks
from ..._schema.row_counts import RowCounts
from ..agreement import Outlook, agreed_plan, all_labels, fleets_and_dates
from ..fleet.calendar import DateSums, FleetCalendar, Fleets, Surveyor, dates_in, fleet_keys, groups_of
from ..fleet.traits import weight_sums
from ..job import AnyJob
from ..part import Part
from ..plan import AnyPlan
from ..records import Records
from ..replay import play_table
from ..round import END
from ..state import State, spill_for
from ..window.reasons import NEW_HORIZON
from .divided import Partitions, PartitionTables, Reader, refuse_split_series


class _Glance(NamedTuple):
    outlook: Outlook
    #: The columns of its rows, with no rows.
    blank: pl.DataFrame
    series: int
    #: See `Gathered`.
    last_outcome: pl.Series | None


class _Played(NamedTuple):
    part: Part
    row_counts: RowCounts
    gaps: Gaps
    labels: Labels
    date_sums: DateSums


def played_once(job: AnyJob, partitions: Partitions) -> State:
    """A state that has played every row."""
    reader = Reader.of(job, None, partitions)
    looked = partitions.run("Looking", partial(_glance, reader.without_numbers(partitions.blank)), None)
    glances = [glance for glance in looked if glance is not None]
    if not glances:
        raise InputError("the table has no rows")
    plan = agreed_plan([glance.outlook.plan for glance in glances], None)
    fleets, dates, _ = fleets_and_dates(Fleets(), [glance.outlook for glance in glances])
    last_outcomes = [glance.last_outcome for glance in glances if glance.last_outcome is not None]
    last_outcome = pl.concat(last_outcomes).top_k(1) if last_outcomes else None
    calendar = fleets.calendar(plan, dates, _last_time(plan, last_outcome), None) if plan.has_fleets else None

    each = _Pass(replace(reader, earlier=Earlier(plan.mapping)), plan, Fleets(fleets.keys), last_outcome)
    if calendar is not None and job.is_pooled:
        total = Surveyor(plan, calendar)
        for date_sums in partitions.run("Surveying the fleet", partial(each.survey, calendar), None):
            total.add(date_sums)
        calendar = total.close()
    surveyor = None if calendar is None or job.is_pooled else Surveyor(plan, calendar)
    spill = spill_for(plan, sum(glance.series for glance in glances), None)
    parts = []
    row_counts = RowCounts()
    gaps = Gaps()
    labels = [plan.labels]
    for played in filter(None, partitions.run("Betting", partial(each.play, calendar), None)):
        parts.append(
            replace(played.part, records={name: own.spilled(spill) for name, own in played.part.records.items()})
        )
        row_counts += played.row_counts
        gaps += played.gaps
        labels.append(played.labels)
        if surveyor is not None:
            surveyor.add(played.date_sums)
    refuse_split_series(parts)
    gaps.check(job.request, plan.mapping)
    calendar = calendar if surveyor is None else surveyor.close()
    return State(
        plan=replace(plan, labels=all_labels(plan.features, labels, plan.labels)),
        blank=glances[0].blank,
        parts=tuple(parts),
        fleets=fleets if calendar is None else calendar.fleets,
        row_counts=row_counts,
    )


def _glance(reader: Reader, tables: PartitionTables, _: object) -> _Glance | None:
    gathered = reader.gathered(tables, None)
    if gathered.frame.is_empty():
        return None
    mapping = gathered.mapping
    plan, table = AnyPlan.of(reader.job, mapping, Table.of(gathered.frame, mapping.keys), None)
    keys = fleet_keys(table, mapping)
    fleets = Fleets().admit(keys)[0]
    dates = dates_in(plan, table, fleets.members(keys, len(table))) if plan.has_fleets else None
    return _Glance(Outlook(plan, fleets.keys, dates), gathered.frame.clear(), len(table), gathered.last_outcome)


def _last_time(plan: AnyPlan, last_outcome: pl.Series | None) -> int:
    """With `missing="zero"`, every date up to this has an outcome."""
    if last_outcome is None:
        return END
    return int(to_ticks(cast_key(last_outcome, plan.time_type)).astype(np.int64).max(initial=NEVER))


@dataclass(frozen=True)
class _Pass:
    """What every partition is told once all have been looked at. It can be pickled."""

    reader: Reader
    plan: AnyPlan
    #: Their keys alone.
    fleets: Fleets
    #: That of all partitions.
    last_outcome: pl.Series | None

    def _read(self, tables: PartitionTables) -> tuple[Gathered, AnyPlan, Table] | None:
        job, mapping = self.plan.job, self.plan.mapping
        gathered = self.reader.gathered(tables, None)
        if gathered.frame.is_empty():
            return None
        gathered = replace(gathered, last_outcome=self.last_outcome).with_zeros(job.request)
        return gathered, *AnyPlan.of(job, mapping, Table.of(gathered.frame, mapping.keys), self.plan)

    def survey(self, calendar: FleetCalendar, tables: PartitionTables, _: object) -> DateSums:
        surveyor = Surveyor(self.plan, calendar)
        if (read := self._read(tables)) is not None:
            table = read[-1]
            members = self.fleets.members(fleet_keys(table, self.plan.mapping), len(table))
            surveyor.survey_table(Engine.using(self.plan.threads), table, members)
        return surveyor.date_sums

    def play(self, calendar: FleetCalendar | None, tables: PartitionTables, _: object) -> _Played | None:
        """With pooling the calendar has its advice. Otherwise it is yet to be surveyed."""
        if (read := self._read(tables)) is None:
            return None
        gathered, plan, table = read
        job, mapping = plan.job, plan.mapping
        members = self.fleets.members(fleet_keys(table, mapping), len(table))
        surveyor = None if calendar is None or job.is_pooled else Surveyor(plan, calendar)
        records = {name: np.zeros((len(table), rule.state_words), "u4") for name, rule in plan.rules.items()}
        left_out = play_table(plan, table, members, calendar if job.is_pooled else None, surveyor, records=records)
        left_out[REISSUED] = plan.schedule.reissued
        left_out[NEW_HORIZON] = gathered.frame.height - table.frame.height - plan.schedule.reissued

        part = Part.empty(gathered.frame.clear(), mapping).admitting(table.series, groups_of(table, mapping))[0]
        standing = part.standing
        if mapping.weight is not None:
            weights, rows = weight_sums(table, mapping.weight).T
            standing = standing.with_columns(weights=weights, weighted_rows=rows.astype("u4"))
        kept = {name: Records.of(rule).appended(0, records[name], None) for name, rule in plan.rules.items()}
        return _Played(
            part=replace(part, standing=standing, records=kept),
            row_counts=gathered.row_counts.adding(left_out),
            gaps=Gaps.of(job.request, mapping, table),
            labels=plan.labels,
            date_sums={} if surveyor is None else surveyor.date_sums,
        )
