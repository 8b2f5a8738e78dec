"""One update: from a state and a batch to the next state."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from .. import _core, _tables
from .._engine import NEVER, Array
from .._gather import Gathered
from .._plan import Options, Plan
from .._play import PENDING, REPEATED, played
from .._receipt import Receipt
from .._tables import Table
from .arrivals import with_waiting
from .holds import held
from .recent import Recent
from .records import Records
from .state import State

HELD = "held for late outcomes"


def update(state: State | None, options: Options, gathered: Gathered, *, wait: int) -> State | None:
    """None until there has been a row."""
    frame, left_out = gathered.frame, Counter(gathered.receipt.left_out)
    home = None if state is None else state.home
    if state is not None:
        frame = with_waiting(gathered, state.waiting, options)
        left_out += {reason: rows for reason, rows in state.receipt.left_out.items() if reason not in (PENDING, HELD)}
    receipt = replace(gathered.receipt, left_out=left_out)
    if state is not None and not state.recent.steps.any() and frame.height:
        # Every row is still here, and may yet show other horizons, so start afresh.
        state = None
    if frame.is_empty():
        return None if state is None else _with_news(replace(state, receipt=receipt), options, gathered)

    table = Table.of(frame, gathered.mapping.keys)
    positions, series = _positions(state, table)
    if state is not None:
        state, table, positions = _without_old_rows(replace(state, receipt=receipt), options, table, positions)
        state = _with_news(state, options, gathered)
        if table.frame.is_empty():
            return replace(state, waiting=table.frame)
        receipt = state.receipt
    table, positions = _in_order(table, positions)
    plan: Plan[Any, Any]
    plan, table = Plan.of(options, gathered.mapping, table, None if state is None else state.plan)
    if state is None:
        records, none = {slot: Records.of(rule) for slot, rule in plan.rules.items()}, table.frame.clear()
        state = State(
            plan=plan,
            series=series,
            recent=Recent.empty(),
            records=records,
            waiting=none,
            history=none,
            receipt=receipt,
            home=home,
        )
    return _settled(replace(state, plan=plan, series=series, receipt=receipt), table, positions, wait)


def _positions(state: State | None, table: Table) -> tuple[Array, pl.DataFrame]:
    """Where each series of a table is kept, and the keys of all with the new ones last."""
    if state is None:
        return np.arange(len(table)), table.series
    positions = state.find(table.series)
    if not (is_new := positions < 0).any():
        return positions, state.series
    positions[is_new] = len(state) + np.arange(is_new.sum())
    return positions, pl.concat([state.series, table.series.filter(is_new)], rechunk=True)


def _outcomes(state: State, options: Options, frame: pl.DataFrame) -> tuple[Array, Array]:
    """The times and outcomes of some rows, as numbers."""
    mapping = state.plan.mapping
    source = options.outcomes(frame, mapping)
    return _tables.ticks(frame[mapping.time]), source.convert(source.column)


def _without_old_rows(state: State, options: Options, table: Table, positions: Array) -> tuple[State, Table, Array]:
    """Count and leave out the rows that are no later than their series has settled."""
    frame = table.frame
    is_old = _tables.ticks(frame[table.keys.time]) <= table.spread(state.recent.last(positions))
    if not is_old.any():
        return state, table, positions
    owners = table.spread(positions)
    state = _sorted_out(state, owners[is_old], *_outcomes(state, options, frame.filter(is_old)), all_count=True)
    if is_old.all():
        return state, replace(table, frame=frame.clear()), positions[:0]
    table, owners = Table.of(frame.filter(~is_old), table.keys), owners[~is_old]
    return state, table, owners[table.offsets[:-1] if table.order is None else table.order[table.offsets[:-1]]]


def _with_news(state: State, options: Options, gathered: Gathered) -> State:
    """Count the actuals that are late or restated. A table of all outcomes so far has many that are neither."""
    if gathered.outcomes is None or not state.recent.steps.any():
        return state
    time, recent = state.plan.mapping.time, state.recent
    actuals = gathered.outcomes.typed_as(state.waiting)
    ticks = actuals[time].to_physical()
    actuals = actuals.filter(ticks.is_between(int(recent.times[recent.times != NEVER].min()), int(recent.times.max())))
    if actuals.is_empty():
        return state
    positions, actuals = state.matching(actuals.unique(), [name for name in gathered.outcomes.on if name != time])
    return _sorted_out(state, positions, *_outcomes(state, options, actuals), all_count=False)


def _sorted_out(state: State, positions: Array, times: Array, outcomes: Array, *, all_count: bool) -> State:
    recent, counts = state.recent.sort_out(positions, times, outcomes, all_count=all_count)
    return replace(state, recent=recent, receipt=_counting(state.receipt, counts))


def _counting(receipt: Receipt, counts: Counter[str]) -> Receipt:
    return replace(receipt, left_out=receipt.left_out + counts)


def _in_order(table: Table, positions: Array) -> tuple[Table, Array]:
    """With each series' rows together, and the series in the order of their records."""
    if table.order is None and (positions[1:] > positions[:-1]).all():
        return table, positions
    return table.regrouped(order := np.argsort(positions)), positions[order]


def _settled(state: State, table: Table, positions: Array, wait: int) -> State:
    """Play the rows that can be, and keep the others waiting. `state` has the new plan and series."""
    plan, frame, keys = state.plan, table.frame, table.keys
    owners, times = table.spread(positions), _tables.ticks(frame[keys.time])
    outcome, *others = table.sources
    is_known = _tables.known(outcome.column).to_numpy()
    is_held = held(state.recent, owners, times, is_known, wait) & is_known if wait else np.zeros(len(owners), bool)
    if is_held.any():
        hidden = outcome.column.to_frame().select(pl.when(pl.Series(~is_held)).then(pl.first())).to_series()
        table = table.reading(table.horizon, [outcome._replace(column=hidden), *others])

    last, repeated = np.full(len(positions), NEVER), np.zeros(len(positions), np.int64)
    for slot, rule in plan.rules.items():
        machine = state.machine(len({int(end) // state.records[slot].capacity for end in positions[[0, -1]]}))

        def play(chosen: slice, records: Array, rule: Any = rule, machine: Any = machine) -> None:
            start, panel = table.slab(chosen)
            repeated[chosen.start] = played(rule, machine, table, start, panel, records, None)[REPEATED]
            last[chosen] = _core.settled(records)

        repeated[:] = 0
        state = state.changed(slot, positions, play)

    is_settled = times <= table.spread(last)
    waiting = frame.filter(~is_settled).unique(keys.columns, keep="last", maintain_order=True)
    plan.options.check_waiting(waiting, plan.mapping)
    holding = int(_tables.known(waiting[plan.mapping.outcome]).sum())
    counts = Counter({REPEATED: int(repeated.sum()), PENDING: waiting.height - holding, HELD: holding})
    outcomes = outcome.convert(outcome.column.filter(is_settled))
    return replace(
        state,
        plan=plan.after(table, is_settled),
        recent=state.recent.after(max(state.series.height, 1), owners[is_settled], times[is_settled], outcomes),
        waiting=waiting,
        history=_with_history(state, table, is_settled),
        receipt=_counting(state.receipt, counts),
    )


def _with_history(state: State, table: Table, is_settled: Array) -> pl.DataFrame:
    wanted = state.plan.options.keep_paths
    if wanted is None or wanted is False:
        return state.history
    names = list(state.plan.mapping.series)
    is_kept = np.ones(len(table), bool) if wanted is True else _tables.among(table.series[names], wanted)
    rows = table.frame.filter(is_settled & table.spread(is_kept))
    return pl.concat([state.history, rows], how="vertical_relaxed", rechunk=True) if state.history.height else rows
