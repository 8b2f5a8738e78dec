"""Rows in memory that are played onto a state."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from .. import _core
from .._base.arrays import NEVER, Array
from .._base.columns import is_present
from .._base.engine import Column, Engine, Panel
from .._panel.columns import bad_row
from .._panel.gaps import Gaps
from .._panel.table import Table
from .._schema.ids import is_among
from .arrivals import alike
from .fleet.calendar import DateSums, FleetCalendar, Surveyor, dates_in
from .fleet.traits import Traits
from .plan import AnyPlan, panel_columns
from .recent import DEPTH
from .state import State

REPEATED = "repeated"
PENDING = "pending"
HELD = "held for late outcomes"


@dataclass(frozen=True)
class Batch:
    """It is `Playable`. A partition of a large table is played as one of these too."""

    #: It has the new plan, series and fleets, and is otherwise as before.
    state: State
    #: Its series are in the order of their records, and outcomes that are held are hidden from its columns.
    table: Table
    #: For each series of the table: its position in the state, and the number of its fleet.
    positions: Array
    members: Array
    wait: int

    @property
    def plan(self) -> AnyPlan:
        return self.state.plan

    def dates(self) -> pl.DataFrame | None:
        """See `dates_in`."""
        return dates_in(self.plan, self.table, self.members, self._is_news() if self.state.has_settled else None)

    def open_calendar(self) -> FleetCalendar:
        return self.state.fleets.calendar(self.plan, self.dates(), self.wait)

    def survey(self, calendar: FleetCalendar) -> DateSums:
        surveyor = Surveyor(self.plan, calendar)
        for name, records in self.state.records.items():
            records.visit(self.positions, partial(self._survey, surveyor, name), self.plan.threads)
        return surveyor.date_sums

    def play(self, advice: FleetCalendar | None) -> State:
        def prepared(rule_name: str | None, series: slice, panel: Panel, records: Array) -> Panel:
            return panel if advice is None else advice.advising(panel, self.members[series], rule_name)

        return self._played(prepared)

    def play_and_survey(self, calendar: FleetCalendar) -> tuple[State, DateSums]:
        surveyor = Surveyor(self.plan, calendar)

        def prepared(rule_name: str | None, series: slice, panel: Panel, records: Array) -> Panel:
            surveyor.survey(rule_name, self._engine(series), panel, self.members[series], records)
            return panel

        return self._played(prepared), surveyor.date_sums

    def _is_news(self) -> Array:
        """Which rows have not been seen before, and are of a series that has been."""
        state, table = self.state, self.table
        steps = np.append(state.recent.steps, 0)
        is_news = table.spread(steps[self.positions.clip(max=len(state))] > 0)
        if state.waiting.height:
            names = [*state.series.columns, table.keys.time]
            rows, waiting = alike(table.frame[names], state.waiting[names])
            is_news[rows.with_row_index("(row)").join(waiting, names, "semi", nulls_equal=True)["(row)"]] = False
        return is_news

    def _engine(self, series: slice) -> Engine:
        """The core has all the threads only if these series are all there are."""
        return self.state.engine(buckets=1 if series == slice(0, len(self.positions)) else 2)

    def _survey(self, surveyor: Surveyor, rule_name: str | None, series: slice, records: Array) -> None:
        start, panel = self.table.slab(series)
        with self.table.placing_faults(start):
            surveyor.survey(rule_name, self._engine(series), panel, self.members[series], records)

    def _played(self, prepared: Callable[[str | None, slice, Panel, Array], Panel]) -> State:
        """Play every bucket of records under every rule. `prepared` is first shown each one's series and panel."""
        repeated = np.zeros(len(self.positions), np.int64)
        last_times = np.empty(len(self.positions), np.int64)

        def play(rule_name: str | None, series: slice, records: Array) -> None:
            start, panel = self.table.slab(series)
            with self.table.placing_faults(start):
                panel = prepared(rule_name, series, panel, records)
                left_out = self.plan.rules[rule_name].update(self._engine(series), panel, records, None)
            repeated[series.start] = left_out.repeated
            last_times[series] = _core.settled(records)

        state = self.state
        for name in self.plan.rules:
            state = state.changed(name, self.positions, partial(play, name))
        state = replace(state, row_counts=state.row_counts.adding({REPEATED: int(repeated.sum())}))
        return self._with_rows_noted(state, self.table.ticks <= self.table.spread(last_times))

    def _with_rows_noted(self, state: State, is_settled: Array) -> State:
        """Remember what is needed of the rows that have settled, and keep the others waiting."""
        plan, table = self.plan, self.table
        waiting = table.frame.filter(~is_settled).unique(table.keys.columns, keep="last", maintain_order=True)
        _check_pending(plan, waiting)
        settled = slice(None) if waiting.is_empty() else is_settled
        recent = state.recent.after(
            max(state.series.height, 1),
            table.spread(self.positions)[settled],
            table.ticks[settled],
            table.columns[0].values()[settled],
        )
        traits = Traits.of(table, self.members, plan.mapping.weight, is_settled)
        return replace(
            state,
            plan=replace(plan, schedule=plan.schedule.after(table, is_settled)),
            recent=recent,
            waiting=waiting,
            gaps=self._gaps(is_settled),
            history=self._history(is_settled),
            row_counts=state.row_counts.adding(still_waiting(waiting[plan.mapping.outcome])),
            traits=state.traits.updated(self.positions, traits, state.series),
        )

    def _gaps(self, is_settled: Array) -> Gaps:
        state, positions = self.state, self.positions
        if state.gaps.is_ruled_out:
            return state.gaps
        past = np.full((len(positions), DEPTH), NEVER)
        is_old = positions < len(state)
        past[is_old] = state.recent.times[positions[is_old]]
        return state.gaps.after(self.plan.job.request, self.plan.mapping, self.table, is_settled, past)

    def _history(self, is_settled: Array) -> pl.DataFrame:
        """The state's history, with the settled rows of the series in `keep_paths`."""
        history, table = self.state.history, self.table
        wanted = self.plan.job.options.keep_paths
        if wanted is None or wanted is False:
            return history
        keys = table.series[list(self.plan.mapping.series)]
        is_kept = np.ones(len(table), bool) if wanted is True else is_among(keys, wanted)
        rows = table.frame.filter(is_settled & table.spread(is_kept))
        if history.is_empty():
            return rows
        rows, history = alike(rows, history)
        return pl.concat([history, rows], rechunk=True)


def still_waiting(outcomes: pl.Series) -> Counter[str]:
    """Why rows with these outcomes have not settled."""
    holding = int(is_present(outcomes).sum())
    return Counter({PENDING: len(outcomes) - holding, HELD: holding})


def _check_pending(plan: AnyPlan, rows: pl.DataFrame) -> None:
    """Refuse now any pending row that the core would refuse later, when it could no longer be taken back."""
    if rows.is_empty() or (rule := plan.job.probe(plan.mapping)) is None:
        return
    columns, _ = panel_columns(plan.job, rows, plan.mapping, (), {})
    outcomes, *others = (column.values() for column in columns)
    arrays = [np.where(np.isnan(outcomes), 0, outcomes), *others]
    panel = Panel(np.array([0, rows.height], np.uintp), [Column(array) for array in arrays])
    try:
        rule.update(Engine.using(plan.threads), panel, None, None)
    except _core.BadRow as fault:
        raise bad_row(fault, columns, partial(plan.mapping.keys.place, rows)) from None
