"""From one frame to reports, for any procedure."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from . import _core, _progress, _tables
from ._core import InputError
from ._engine import Array, Column, Machine, Panel, Rule
from ._fleet import Docket, Fleets, Surveyor, Traits, dates_in, keys_in
from ._gaps import Gaps
from ._gather import REISSUED, Gathered
from ._layouts import ColumnMap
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
    gathered = gathered.with_zeros(options)
    plan, table = Plan.of(options, gathered.mapping, Table.of(gathered.frame, gathered.mapping.keys), None)
    Gaps().after(options, plan.mapping, table).check(options, plan.mapping)
    replay = Replay(plan, table, Machine.using(options.threads))
    left_out = gathered.receipt.left_out + Counter({REISSUED: gathered.frame.height - table.frame.height})
    reports = {model: np.empty(len(table), rule.report) for model, rule in plan.rules.items()}
    if gathered.mapping.group or gathered.mapping.weight:
        replay.traits()  # Their faults are to be found now, and not when the fleet is first looked at.
    for series, start, panel in table.slabs():
        _progress.report("Betting", series.start / len(table))
        for model, rule in plan.rules.items():
            advised = replay.advising(panel, series, model)
            with placing_faults(table, start):
                repeated, _, pending = rule.update(replay.machine, advised, None, reports[model][series])
        left_out += {REPEATED: repeated, PENDING: pending}
    return result(plan, table.series, reports, replace(gathered.receipt, left_out=left_out), replay)


def check_rows(options: Options, frame: pl.DataFrame, mapping: ColumnMap) -> None:
    """Refuse now any pending row that the core would refuse later, when it could no longer be taken back."""
    if frame.height and (rule := options.probe(mapping)) is not None:
        sources = options.sources(frame, mapping, (), {})[0]
        outcomes, *others = (one.convert(one.column) for one in sources)
        columns = [Column(one) for one in (np.where(np.isnan(outcomes), 0, outcomes), *others)]
        try:
            rule.update(
                Machine.using(options.threads), Panel(np.array([0, frame.height], np.uintp), columns), None, None
            )
        except _core.BadRow as fault:
            raise _tables.bad_row(fault, sources, partial(mapping.keys.place, frame)) from None


@contextmanager
def placing_faults(table: Table, start: int) -> Iterator[None]:
    """Name the place of a row that the core refuses, in a panel that begins at row `start` of a table."""
    try:
        yield
    except _core.Conflict as conflict:
        first, second, source = conflict.args
        raise table.conflict(start + first, start + second, source) from None
    except _core.BadRow as fault:
        raise _tables.bad_row(fault, table.sources, partial(table.keys.place, table.frame), start) from None


@dataclass(frozen=True)
class Replay:
    """The `History` of a batch. Its fleets are surveyed only when they are needed."""

    plan: Plan[Any, Any]
    table: Table
    machine: Machine

    def has_rows(self, series: Array) -> Array:
        return np.ones(len(series), bool)

    def rows(self, slot: str | None, series: Array) -> Panel:
        return self.advising(self.table.take(series), series, slot)

    def again(self, slot: str | None, series: Array, rule: Rule) -> Array:
        reports = np.empty(len(series), rule.report)
        rule.update(self.machine, self.rows(slot, series), None, reports)
        return reports

    def sample(self) -> pl.DataFrame:
        return self.table.frame

    def fleets(self) -> Fleets:
        return self._docket.fleets if self.plan.has_fleets else self._admitted[0]

    def traits(self) -> Traits:
        return self._admitted[1]

    def advising(self, panel: Panel, series: Array | slice, slot: str | None) -> Panel:
        return self._docket.advising(panel, self.traits().members[series], slot) if self.plan.is_pooled else panel

    @cached_property
    def _admitted(self) -> tuple[Fleets, Traits]:
        fleets, members = Fleets().admit(keys_in(self.table, self.plan.mapping))
        return fleets, Traits.of(self.table, members, self.plan.mapping.weight)

    @cached_property
    def _docket(self) -> Docket:
        table, (fleets, traits) = self.table, self._admitted
        dates = dates_in(self.plan, table, traits.members)
        surveyor = Surveyor(self.plan, docket := fleets.docket(self.plan, dates, 0))
        for series, start, panel in table.slabs() if docket.is_on else ():
            _progress.report("Surveying the fleet", series.start / len(table))
            for slot in self.plan.rules:
                with placing_faults(table, start):
                    surveyor.survey(slot, self.machine, panel, traits.members[series], None)
        return docket.close(self.plan, surveyor.census)
