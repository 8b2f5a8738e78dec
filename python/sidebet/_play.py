"""From tables to reports, for any procedure. A batch is one update that keeps no state."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from . import _core, _progress, _tables
from ._core import InputError
from ._engine import Machine
from ._gather import Gathered, gather
from ._plan import ByModel, Options, Plan
from ._read import Tabular
from ._results import Result
from ._state import State
from ._tables import Table

T = TypeVar("T", bound=Result[Any, Any])

_LEFT_OUT = "repeated", "already seen or late", "pending"


def batch(result: type[T], options: Options, gathered: Gathered) -> T:
    if gathered.complaint or gathered.frame.is_empty():
        reasons = "".join(f"; {rows:,} were left out: {reason}" for reason, rows in gathered.receipt.left_out.items())
        raise InputError(gathered.complaint or f"the table has no rows{reasons}")
    plan: Plan[Options, Any]
    plan, table = Plan.of(options, gathered.mapping, gathered.frame, None)
    reports, left_out = _play(plan, table, None)
    receipt = replace(gathered.receipt, left_out=gathered.receipt.left_out + left_out)
    return result(plan, table.series, reports, receipt, table)


class Monitor(Generic[T]):
    def __init__(self, result: type[T], options: Options) -> None:
        self._result, self._options, self._state = result, options, State()

    def update(self, data: Tabular, actuals: Tabular = None, context: Tabular = None) -> None:
        """Play a batch. If it raises, the monitor is as it was.

        Rows later than their series' last outcome wait here until it has a later one. Rows no later than a
        time already settled are counted and change nothing.
        """
        options, state = self._options, self._state
        gathered = gather(options, data, actuals, context, state.plan.mapping if state.plan else None)
        waiting, mapping = state.waiting, gathered.mapping
        if waiting is not None and gathered.outcomes is not None:
            waiting = gathered.outcomes.attach(waiting.drop(mapping.outcome), mapping.keys).frame
        frame = state.admit(gathered.frame, waiting, mapping, options)
        if frame.is_empty():
            return
        if not state.has_settled:
            # Every row is still here, and may yet show other horizons, so start afresh.
            state = State(state.receipt)
        plan, table = Plan.of(options, mapping, frame, state.plan)
        positions, records = state.check_out(plan, table)
        reports, left_out = _play(plan, table, records)
        receipt = replace(gathered.receipt, left_out=gathered.receipt.left_out + left_out)
        state.commit(plan, table, positions, records, reports, receipt)
        self._state = state

    def result(self) -> T:
        """Where things stand. Later updates do not change a result."""
        state = self._state
        if state.plan is None:
            raise InputError("the monitor has had no rows yet")
        return self._result(state.plan, state.series, state.reports, state.receipt, state.records)


def _play(plan: Plan[Any, Any], table: Table, records: ByModel | None) -> tuple[ByModel, Counter[str]]:
    """Each model's reports, and how many rows were repeated, late and pending. Advances the records."""
    machine = Machine.using(plan.options.threads)
    reports = {model: np.empty(len(table), rule.report) for model, rule in plan.rules.items()}
    left_out = np.zeros(3, np.int64)
    for series, start, panel in table.slabs():
        _progress.report("Betting", series.start / len(table))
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
    return reports, Counter(dict(zip(_LEFT_OUT, left_out.tolist(), strict=True)))
