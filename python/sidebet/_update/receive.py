"""From gathered tables and a state to a batch that is ready to be played."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._panel.features import outcome_column
from .._panel.table import Table
from .._schema.forecast_rows import REISSUED
from .._schema.gather import Gathered
from .._schema.keys import to_ticks
from .._schema.row_counts import RowCounts
from .._schema.zeros import TAKEN_AS_ZERO, with_zeros_filled_in
from .arrivals import with_waiting
from .batch import HELD, PENDING, Batch
from .fleet.calendar import fleet_keys
from .holds import with_outcomes_held
from .job import AnyJob
from .plan import AnyPlan
from .state import State


class Received(NamedTuple):
    #: None if there is no row to play.
    batch: Batch | None
    #: If there is none: the next state, in which only counts have changed. It is None until there has been a row.
    state: State | None = None


def receive(job: AnyJob, state: State | None, gathered: Gathered, *, wait: int, may_replan: bool = True) -> Received:
    """Put the new rows together with those that wait, and leave out any that are too old.

    Until a row has settled, every row is still in the state, and later ones may show other horizons. So the plan
    is then made anew, provided that it `may_replan`.
    """
    home = None if state is None else state.home
    frame = gathered.frame
    row_counts = gathered.row_counts.adding(carried(state))
    if state is not None:
        frame, reissued = with_waiting(gathered, state.waiting, job.request)
        row_counts = row_counts.adding({REISSUED: reissued})
        state = replace(state, row_counts=row_counts)
    if frame.is_empty():
        return Received(None, None if state is None else _with_late_actuals(state, gathered))
    if state is not None and may_replan and not state.has_settled:
        state = None

    table = Table.of(frame, gathered.mapping.keys)
    positions, series = _positions(state, table)
    if state is not None:
        state, table, positions = _without_old_rows(state, table, positions)
        state = _with_late_actuals(state, gathered)
        if table.frame.is_empty():
            return Received(None, replace(state, waiting=table.frame))
        row_counts = state.row_counts
    table, positions = _in_order(table, positions)

    before = None if state is None else state.plan
    plan, table, row_counts = planned(job, replace(gathered, row_counts=row_counts), table, before, wait=wait)
    if state is None:
        state = State.empty(plan, table.frame, home)
    fleets, members = state.fleets.admit(fleet_keys(table, plan.mapping))
    state = replace(state, plan=plan, series=series, row_counts=row_counts, fleets=fleets)
    if wait:
        table = with_outcomes_held(table, state.recent, positions, wait)
    return Received(Batch(state, table, positions, np.broadcast_to(members, len(table)), wait))


def planned(
    job: AnyJob, gathered: Gathered, table: Table, before: AnyPlan | None, *, wait: int
) -> tuple[AnyPlan, Table, RowCounts]:
    """Fill in any zeros and fit the plan. Return it, the table as the core reads it, and the counts of rows so far."""
    row_counts = gathered.row_counts
    if gathered.last_outcome is not None:
        inputs = job.request.bet_on
        frame, zeros = with_zeros_filled_in(table.frame, gathered.mapping, gathered.last_outcome, inputs, wait)
        table = replace(table, frame=frame)
        row_counts = row_counts.adding({TAKEN_AS_ZERO: zeros})
    plan, ready = AnyPlan.of(job, gathered.mapping, table, before)
    return plan, ready, row_counts.adding({REISSUED: table.frame.height - ready.frame.height})


def carried(state: State | None) -> Counter[str]:
    """The counts of rows that the next update adds to, as against those that it works out anew."""
    counts = {} if state is None else state.row_counts.left_out
    return Counter({reason: rows for reason, rows in counts.items() if reason not in (PENDING, HELD)})


def _positions(state: State | None, table: Table) -> tuple[Array, pl.DataFrame]:
    """Where each series of a table is kept, and the keys of all series with the new ones last."""
    if state is None:
        return np.arange(len(table)), table.series
    positions = state.find(table.series)
    is_new = positions < 0
    if not is_new.any():
        return positions, state.series
    positions[is_new] = len(state) + np.arange(is_new.sum())
    return positions, pl.concat([state.series, table.series.filter(is_new)], rechunk=True)


def _without_old_rows(state: State, table: Table, positions: Array) -> tuple[State, Table, Array]:
    """Count and leave out the rows that are no later than their series has settled."""
    frame = table.frame
    is_old = table.ticks <= table.spread(state.recent.last(positions))
    if not is_old.any():
        return state, table, positions
    owners = table.spread(positions)
    state = _with_old_rows_counted(state, owners[is_old], frame.filter(is_old), all_count=True)
    if is_old.all():
        return state, replace(table, frame=frame.clear()), positions[:0]
    table = Table.of(frame.filter(~is_old), table.keys)
    return state, table, owners[~is_old][table.first_rows]


def _with_late_actuals(state: State, gathered: Gathered) -> State:
    """Count the actuals that are late or restated. A table of all outcomes so far has many that are neither."""
    if gathered.outcomes is None or not state.has_settled:
        return state
    time = state.plan.mapping.time
    remembered = state.recent.times[state.recent.times != NEVER]
    actuals = gathered.outcomes.typed_as(state.waiting)
    actuals = actuals.filter(actuals[time].to_physical().is_between(int(remembered.min()), int(remembered.max())))
    if actuals.is_empty():
        return state
    positions, actuals = state.matching(actuals.unique(), [name for name in gathered.outcomes.on if name != time])
    return _with_old_rows_counted(state, positions, actuals, all_count=False)


def _with_old_rows_counted(state: State, positions: Array, rows: pl.DataFrame, *, all_count: bool) -> State:
    """See `Recent.sort_out`."""
    plan = state.plan
    times = to_ticks(rows[plan.mapping.time])
    outcomes = outcome_column(plan.job.request, rows, plan.mapping).values()
    recent, counts = state.recent.sort_out(positions, times, outcomes, all_count=all_count)
    return replace(state, recent=recent, row_counts=state.row_counts.adding(counts))


def _in_order(table: Table, positions: Array) -> tuple[Table, Array]:
    """Put each series' rows together, and the series in the order of their records."""
    if table.order is None and (positions[1:] > positions[:-1]).all():
        return table, positions
    order = np.argsort(positions)
    return table.regrouped(order), positions[order]
