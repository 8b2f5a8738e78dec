"""From one frame to reports, for any procedure."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from . import _core, _progress, _tables
from ._core import InputError
from ._engine import Array, Machine, Panel, Rule
from ._gather import Gathered
from ._plan import Options, Plan
from ._results import Result
from ._tables import Table

T = TypeVar("T", bound=Result[Any, Any])

REPEATED, PENDING = "repeated", "pending"


def batch(result: type[T], options: Options, gathered: Gathered) -> T:
    """One update that keeps no state."""
    if gathered.complaint or gathered.frame.is_empty():
        reasons = "".join(f"; {rows:,} were left out: {reason}" for reason, rows in gathered.receipt.left_out.items())
        raise InputError(gathered.complaint or f"the table has no rows{reasons}")
    plan: Plan[Options, Any]
    plan, table = Plan.of(options, gathered.mapping, Table.of(gathered.frame, gathered.mapping.keys), None)
    machine, left_out = Machine.using(options.threads), Counter(gathered.receipt.left_out)
    reports = {model: np.empty(len(table), rule.report) for model, rule in plan.rules.items()}
    for series, start, panel in table.slabs():
        _progress.report("Betting", series.start / len(table))
        for model, rule in plan.rules.items():
            counts = played(rule, machine, table, start, panel, None, reports[model][series])
        left_out += counts
    return result(plan, table.series, reports, replace(gathered.receipt, left_out=left_out), Replay(table, machine))


def played(
    rule: Rule, machine: Machine, table: Table, start: int, panel: Panel, records: Array | None, reports: Array | None
) -> Counter[str]:
    """Play a panel that begins at row `start` of a table, and count the rows that it left out."""
    try:
        repeated, _, pending = rule.update(machine, panel, records, reports)
    except _core.Conflict as conflict:
        first, second, source = conflict.args
        raise table.conflict(start + first, start + second, source) from None
    except _core.BadRow as fault:
        raise _tables.bad_row(fault, table.sources, partial(table.keys.place, table.frame), start) from None
    return Counter({REPEATED: repeated, PENDING: pending})


@dataclass(frozen=True)
class Replay:
    """The `History` of a batch."""

    table: Table
    machine: Machine

    def has_rows(self, series: Array) -> Array:
        return np.ones(len(series), bool)

    def rows(self, series: Array) -> Panel:
        return self.table.take(series)

    def again(self, slot: str | None, series: Array, rule: Rule) -> Array:
        reports = np.empty(len(series), rule.report)
        rule.update(self.machine, self.rows(series), None, reports)
        return reports

    def sample(self) -> pl.DataFrame:
        return self.table.frame
