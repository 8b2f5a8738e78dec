"""From tables to reports, for any procedure. A batch is one update that keeps no state."""

from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from . import _core, _tables
from ._core import InputError
from ._engine import Array, Machine
from ._plan import ByModel, Options, Plan
from ._results import Result
from ._state import State
from ._tables import Table

Frame = pl.DataFrame | pl.LazyFrame
T = TypeVar("T", bound=Result[Any, Any])


def batch(result: type[T], options: Options, data: Frame, actuals: Frame | None, context: Frame | None) -> T:
    frame, complaint = _gather(options, data, actuals, context)
    if complaint or frame.is_empty():
        raise InputError(complaint or "the table has no rows")
    plan: Plan[Options, Any]
    plan, table = Plan.of(options, frame, None)
    reports, left_out = _play(plan, table, None)
    return result(plan, table.series, reports, left_out, table)


class Monitor(Generic[T]):
    def __init__(self, result: type[T], options: Options) -> None:
        self._result, self._options, self._state = result, options, State()

    def update(self, data: Frame, actuals: Frame | None = None, context: Frame | None = None) -> None:
        """Play a batch. If it raises, the monitor is as it was.

        Rows later than their series' last outcome wait here until it has a later one. Rows no later than a
        time already settled are counted and change nothing.
        """
        options, state = self._options, self._state
        frame, _ = _gather(options, data, actuals, context)
        waiting = state.waiting
        if waiting is not None and actuals is not None:
            waiting, _ = _with_outcomes(options, waiting.drop(options.outcome), actuals)
        frame = state.admit(frame, waiting, options)
        if frame.is_empty():
            return
        if not state.has_settled:
            # Every row is still here, and may yet show other horizons, so start afresh.
            state = State(state.left_out)
        plan, table = Plan.of(options, frame, state.plan)
        positions, records = state.check_out(plan, table)
        reports, left_out = _play(plan, table, records)
        state.commit(plan, table, positions, records, reports, left_out)
        self._state = state

    def result(self) -> T:
        """Where things stand. Later updates do not change a result."""
        state = self._state
        if state.plan is None:
            raise InputError("the monitor has had no rows yet")
        return self._result(state.plan, state.series, state.reports, state.left_out, None)


def _gather(
    options: Options, data: Frame, actuals: Frame | None, context: Frame | None
) -> tuple[pl.DataFrame, str | None]:
    """The columns in use as one frame, and a complaint if some table matched no row."""
    keys, data = options.keys, _tables.as_frame("the table", data)
    own = _tables.names_in(data)
    offered = [] if context is None else _tables.names_in(_tables.as_frame("context", context))
    borrowed = [name for name in dict.fromkeys(options.context) if name in offered and name not in keys.columns]
    elsewhere = borrowed if actuals is None else [*borrowed, options.outcome]
    for name in elsewhere:
        if name in own:
            raise InputError(f"column {name!r} is in two of the tables; drop the one not to be used")
    wanted = [*keys.columns, options.outcome, *options.own, *options.context]
    frame, complaint = _tables.pick("the table", data, (name for name in wanted if name not in elsewhere)), None
    keys.check(frame)
    if context is not None:
        on = [name for name in (*keys.series, keys.time) if name in offered]
        if not on or not borrowed:
            lacking = f"any of the keys {[*keys.series, keys.time]}" if borrowed else "any column that the options name"
            raise InputError(f"context does not have {lacking}; it has {offered[:20]}")
        frame, complaint = _tables.attach(frame, "context", context, on, borrowed, keys)
    if actuals is not None:
        frame, unmatched = _with_outcomes(options, frame, actuals)
        complaint = unmatched or complaint
    return frame, complaint


def _with_outcomes(options: Options, frame: pl.DataFrame, actuals: Frame) -> tuple[pl.DataFrame, str | None]:
    keys, table = options.keys, _tables.as_frame("actuals", actuals)
    if options.outcome in options.worked_out and keys.columns != [*keys.series, keys.time]:
        raise InputError(
            f"column {options.outcome!r} differs by horizon, so it belongs in the table and not in actuals"
        )
    return _tables.attach(frame, "actuals", table, [*keys.series, keys.time], [options.outcome], keys)


def _play(plan: Plan[Any, Any], table: Table, records: ByModel | None) -> tuple[ByModel, Array]:
    """Each model's reports, and how many rows were repeated, late and pending. Advances the records."""
    machine = Machine.using(plan.options.threads)
    reports = {model: np.empty(len(table), rule.report) for model, rule in plan.rules.items()}
    left_out = np.zeros(3, np.int64)
    for series, start, panel in table.slabs():
        for model, rule in plan.rules.items():
            try:
                counts = rule.update(
                    machine, panel, records[model][series] if records else None, reports[model][series]
                )
            except _core.Conflict as conflict:
                first, second, source = conflict.args
                raise table.conflict(start + first, start + second, source) from None
            except _core.BadRow as fault:
                raise _tables.bad_row(fault, table.sources, partial(table.keys.place, table.frame), start) from None
        left_out += counts
    return reports, left_out
