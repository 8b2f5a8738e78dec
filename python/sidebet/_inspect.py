"""A look at the tables before any audit."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ._audit import AuditResult
from ._audit.options import AuditOptions
from ._core import InputError
from ._gather import Gathered, gather
from ._layouts import ColumnMap, Incomplete
from ._play import batch
from ._read import Tabular
from ._receipt import Receipt
from ._tables import known
from ._words import plural, printable
from .skeptics import Fixed


@dataclass(frozen=True, repr=False)
class Inspection:
    """How the tables would be audited. Print it. Figures that a problem kept from being worked out are None."""

    mapping: ColumnMap
    #: What would stop an audit.
    problems: list[str]
    #: Forecasts, once long tables have a row for each.
    rows: int | None = None
    series: int | None = None
    #: The first time and the last.
    times: tuple[Any, Any] | None = None
    horizons: list[int] | None = None
    #: The size of a monitor's state for each series.
    state_bytes: int | None = None
    _faults: dict[str, int] = field(default_factory=dict)
    _receipt: Receipt = field(default_factory=Receipt)

    @property
    def joins(self) -> pl.DataFrame:
        """As in a result."""
        return self._receipt.join_table()

    @property
    def faults(self) -> pl.DataFrame:
        """The `count` of rows or series with each `fault` that an audit would bear with."""
        rows = [(fault, count) for fault, count in self._faults.items() if count]
        return pl.DataFrame(rows, schema={"fault": pl.String, "count": pl.Int64}, orient="row")

    def __repr__(self) -> str:
        size = []
        if self.rows and self.times:
            size.append(f"{plural(self.rows, 'row')} from {self.times[0]} to {self.times[1]}")
        if self.series and self.horizons and self.state_bytes:
            horizons = self.horizons if len(self.horizons) < 9 else [*self.horizons[:3], "...", self.horizons[-1]]
            size.append(f"{self.series:,} series, at horizons {', '.join(map(str, horizons))}")
            size.append(
                f"state of a monitor: {self.state_bytes:,} bytes a series, {self.state_bytes * self.series:,} in all"
            )
        faults = [f"{count:,} {fault}" for fault, count in self.faults.iter_rows()]
        sections = {
            "Read as": str(self.mapping).splitlines(),
            "Data": [*size, *self._receipt.lines()],
            "Faults": faults or ["none found"] * (not self.problems),
            "Problems that would stop an audit": self.problems,
        }
        blocks = ("\n  ".join([title, *map(printable, lines)]) for title, lines in sections.items() if lines)
        return "\n\n".join(blocks)


def inspect(forecasts: Tabular, actuals: Tabular = None, context: Tabular = None, **options: Any) -> Inspection:
    """Show how `audit` would read these tables: the mapping, join rates, faults in the data and size of the state.

    It takes the options of `audit`, and places no bet. A role that cannot be filled is listed, not raised.

    >>> table = pl.DataFrame({"unique_id": "a", "ds": [1, 2], "y": [3, 4], "ets-lo-80": 1, "ets-hi-80": 5})
    >>> print(inspect(table, horizon=1).mapping)
    layout: Nixtla
    outcome: y
    series: unique_id
    time: ds
    horizon: 1
    quantiles of ets: 0.1 = ets-lo-80, 0.9 = ets-hi-80
    """
    asked = AuditOptions(**options)
    try:
        gathered = gather(asked, forecasts, actuals, context)
    except Incomplete as error:
        return Inspection(error.mapping, list(error.lacking))
    mapping, frame = gathered.mapping, gathered.frame
    times = frame[mapping.time].min(), frame[mapping.time].max()
    found = Inspection(mapping, [], frame.height, times=times, _receipt=gathered.receipt)
    try:
        return _surveyed(found, asked, gathered)
    except InputError as error:
        return replace(found, problems=[str(error)])


def _surveyed(found: Inspection, options: AuditOptions, gathered: Gathered) -> Inspection:
    # The engine counts the odd rows, so let it play them with a skeptic that stakes nothing.
    idle = batch(AuditResult, replace(options, skeptic=Fixed(0), pool=False), gathered)
    plan = idle._plan
    rules = options.rules(plan.mapping, plan.steps, plan.features)
    faults = {f"rows: {reason}": rows for reason, rows in idle.skipped.iter_rows()}
    for name in set(options.inputs) - {options.exclude}:
        column = gathered.frame[name]
        usable = column.is_finite() if column.dtype.is_float() else known(column)
        faults[f"rows: no usable {name}"] = len(column) - int(usable.sum())
    faults["series: too little data"] = max(int(part.too_short.sum()) for part in idle._parts)
    faults["series: stale"] = max(int(np.sum(part.stale)) for part in idle._parts)
    return replace(
        found,
        _receipt=idle._receipt,
        series=max(idle._keys.height, 1),
        horizons=list(plan.schedule.steps),
        state_bytes=sum(4 * rule.core.state_words() - 2 * rule.core.small_words() for rule in rules.values()),
        _faults=faults,
    )
