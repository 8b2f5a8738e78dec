"""A look at the tables before any audit."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from .._base.columns import is_present
from .._base.words import plural, printable
from .._core import InputError
from .._jobs.audit.job import AuditData, AuditJob, AuditOptions
from .._read.piece import Tabular
from .._schema.gather import Gathered, Tables, gather
from .._schema.mapping import ColumnMap, Incomplete
from .._schema.row_counts import RowCounts
from .._update.replay import play_once
from ..skeptics import Fixed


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
    _row_counts: RowCounts = field(default_factory=RowCounts)

    @property
    def joins(self) -> pl.DataFrame:
        """As in a result."""
        return self._row_counts.join_table()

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
        if not faults and not self.problems:
            faults = ["none found"]
        sections = {
            "Read as": str(self.mapping).splitlines(),
            "Data": [*size, *self._row_counts.lines()],
            "Faults": faults,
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
    job = AuditJob.of(AuditOptions(**options))
    try:
        gathered = gather(job.request, Tables.of(job.request, forecasts, actuals, context))
    except Incomplete as error:
        return Inspection(error.mapping, list(error.lacking))
    times = gathered.frame[gathered.mapping.time]
    found = Inspection(
        gathered.mapping, [], len(times), times=(times.min(), times.max()), _row_counts=gathered.row_counts
    )
    try:
        return _with_faults(found, job, gathered)
    except InputError as error:
        return replace(found, problems=[str(error)])


def _with_faults(found: Inspection, job: AuditJob, gathered: Gathered) -> Inspection:
    # The core is what counts the odd rows, so it plays them, with a skeptic that stakes nothing.
    idle = AuditJob(replace(job.options, skeptic=Fixed(0), pool=False), job.request)
    data = AuditData(play_once(idle, gathered))
    faults = {f"rows: {reason}": rows for reason, rows in data.skipped.items()}
    for name in job.request.inputs:
        if name != job.options.exclude:
            column = gathered.frame[name]
            is_usable = column.is_finite() if column.dtype.is_float() else is_present(column)
            faults[f"rows: no usable {name}"] = len(column) - int(is_usable.sum())
    faults["series: too little data"] = max(int(model.too_short.sum()) for model in data.models)
    faults["series: stale"] = max(int(model.stale.sum()) for model in data.models)
    rules = job.rules(data.mapping, data.plan.steps, data.plan.features)
    return replace(
        found,
        series=max(data.keys.height, 1),
        horizons=data.plan.horizons,
        state_bytes=sum(4 * rule.core.state_words() - 2 * rule.core.small_words() for rule in rules.values()),
        _faults=faults,
        _row_counts=data.row_counts,
    )
