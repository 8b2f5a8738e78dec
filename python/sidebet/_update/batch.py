"""The window of one part, as the core reads it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._base.columns import is_present
from .._base.engine import Engine, Rule
from .._panel.table import Table
from .._schema.mapping import ColumnMap
from .._schema.zeros import with_zeros_filled_in
from .fleet.calendar import FleetCalendar, Surveyor, dates_in
from .job import AnyJob
from .part import Part
from .plan import AnyPlan
from .records import Records
from .window.clock import Steps
from .window.order import POSITION, refuse_conflicts, repeats

#: A column of a batch: the position of each row in the window.
ROW = "(row)"


def table_of(part: Part, window: pl.DataFrame, mapping: ColumnMap) -> Table:
    """A window as a table of all the part's series, some of which may have no row."""
    blanks = {name: None for name in mapping.forecasts if name not in window}
    counts = np.bincount(window[POSITION].to_numpy(), minlength=len(part))
    offsets = np.concatenate([[0], counts.cumsum()]).astype(np.uintp)
    return Table(window.with_columns(**blanks).with_row_index(ROW), mapping.keys, part.series, offsets, None)


@dataclass(frozen=True, kw_only=True)
class Batch:
    part: Part
    plan: AnyPlan
    #: The rows as they came.
    window: pl.DataFrame
    #: Those that the plan has a place for, with any zeros filled in.
    table: Table
    #: The number of each series' fleet.
    members: Array
    #: For each series: the core sees its outcomes up to this time.
    until: Array
    threads: int | None

    @classmethod
    def of(
        cls,
        job: AnyJob,
        mapping: ColumnMap,
        before: AnyPlan | None,
        part: Part,
        members: Array,
        last: int,
        threads: int | None,
    ) -> Self:
        """With the outcomes up to the time `last`. The plan is made anew unless there is one from `before`."""
        window = part.window()
        table = table_of(part, window, mapping)
        if job.request.missing == "zero" and before is not None:
            time = before.times(np.array([last])).drop_nulls()
            table = replace(table, frame=with_zeros_filled_in(table.frame, mapping, time, job.request.bet_on)[0])
        plan, table = AnyPlan.of(job, mapping, table, before and before.with_origins(part.origins))
        until = np.full(len(part), last)
        return cls(part=part, plan=plan, window=window, table=table, members=members, until=until, threads=threads)

    def up_to(self, times: Array) -> Self:
        """With no outcome of each series after its time."""
        return replace(self, until=np.minimum(self.until, times))

    @cached_property
    def positions(self) -> Array:
        return self.table.frame[POSITION].to_numpy()

    @cached_property
    def has_outcome(self) -> Array:
        """For each row, whether or not the core sees it."""
        return is_present(self.table.columns[0].column).to_numpy()

    @cached_property
    def outcomes(self) -> Steps:
        """The outcomes that the core sees."""
        is_seen = self.has_outcome & (self.table.ticks <= self.until[self.positions])
        return Steps.of(self.positions[is_seen], self.table.ticks[is_seen])

    @cached_property
    def is_played(self) -> Array:
        """Which rows are no later than the last outcome of their series that the core sees."""
        return np.asarray(self.table.ticks <= self.outcomes.back(0, len(self.part))[self.positions])

    @cached_property
    def _seen(self) -> Table:
        """The rows that a series or its fleet can take."""
        is_due = self.table.ticks <= self.until[self.positions]
        return self.table if is_due.all() else self.table.reading_only(is_due)

    @cached_property
    def is_copy(self) -> Array:
        """Which rows repeat the one before. Rows with different origins may turn out to have the same horizon."""
        table = self.table
        horizons = [] if table.horizon is None else [table.horizon.column]
        return repeats([table.frame[POSITION], table.frame[table.keys.time], *horizons])

    def refuse_conflicts(self) -> None:
        table = self.table
        if table.keys.horizon is None:
            names = [one.column.name for one in table.columns if one.column.name in table.frame]
            refuse_conflicts(table.frame, self.is_copy, names, table.keys)

    def dates(self) -> pl.DataFrame | None:
        """See `dates_in`."""
        return dates_in(self.plan, self._seen, self.members)

    def _records(self, rule_name: str | None) -> Records:
        rule = self.plan.rules[rule_name]
        return (self.part.records.get(rule_name) or Records.of(rule)).padded_for(rule)

    def _engine(self, series: slice) -> Engine:
        """The core has all the threads only if these series are all there are."""
        return Engine.using(self.threads if series == slice(0, len(self.part)) else 1)

    def survey(self, surveyor: Surveyor) -> None:
        """Add up the rows of each date. No bet is placed."""
        has_rows = np.diff(self._seen.offsets) > 0
        for name in self.plan.rules:
            self._records(name).visit(has_rows, partial(self._survey, surveyor, name), self.threads)

    def _survey(self, surveyor: Surveyor, rule_name: str | None, series: slice, records: Array) -> None:
        start, panel = self._seen.slab(series)
        with self._seen.placing_faults(start):
            surveyor.survey(rule_name, self._engine(series), panel, self.members[series], records)

    def checkpoint(
        self, advice: FleetCalendar | None, surveyor: Surveyor | None, spill: Path | None
    ) -> dict[str | None, Records]:
        """The records once the rows have been played. A `surveyor` is shown them on the way."""
        has_rows = np.diff(self._seen.offsets) > 0
        records = {name: self._records(name) for name in self.part.records}
        for name, rule in self.plan.rules.items() if has_rows.any() else ():
            play = partial(self._play, name, rule, advice, surveyor, None)
            records[name] = self._records(name).changed(has_rows, play, spill, self.threads)
        return records

    def reports(
        self,
        rule_name: str | None,
        rule: Rule,
        is_wanted: Array,
        advice: FleetCalendar | None,
        surveyor: Surveyor | None = None,
    ) -> Array:
        """A report on each series that `is_wanted`, by a rule that has the same state as the plan's of this name.

        With a `surveyor` it must be the plan's own.
        """
        reports = np.empty(len(self.part), rule.report)
        play = partial(self._play, rule_name, rule, advice, surveyor, reports)
        self._records(rule_name).visit(is_wanted, play, self.threads)
        return reports if is_wanted.all() else reports[is_wanted]

    def _play(
        self,
        rule_name: str | None,
        rule: Rule,
        advice: FleetCalendar | None,
        surveyor: Surveyor | None,
        reports: Array | None,
        series: slice,
        records: Array,
    ) -> None:
        start, panel = self._seen.slab(series)
        engine, members = self._engine(series), self.members[series]
        own = None if reports is None else reports[series]
        with self._seen.placing_faults(start):
            if surveyor is not None:
                surveyor.survey_and_bet(rule_name, engine, panel, members, records, own)
            else:
                rule.update(
                    engine, panel if advice is None else advice.advising(panel, members, rule_name), records, own
                )
