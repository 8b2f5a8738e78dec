"""Tests and monitor updates on Spark DataFrames. Install the extra `spark`, on the workers too.

Rows are grouped into parts of whole series and played on the executors. Only states and sums by date come to the
driver, and the result is that of one machine, bit for bit. See `docs/spark.md`.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import polars as pl

from . import _progress
from ._audit import AuditMonitor, AuditResult
from ._checks import whole
from ._compare import CompareMonitor, CompareResult
from ._confirm import ConfirmMonitor, ConfirmResult
from ._core import InputError
from ._engine import Array
from ._gather import outline
from ._layouts import with_a_row_per_series
from ._monitor import Monitor
from ._monitor.state import State
from ._parts.rounds import Tables
from ._read import open_table

__all__ = ["audit", "compare", "confirm", "update"]

T = TypeVar("T")

_TABLES = "forecasts", "actuals", "context"
#: About the most rows and series in a part, by default.
_ROWS, _SERIES = 2_000_000, 20_000


def audit(
    forecasts: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None, **options: Any
) -> AuditResult:
    """`sidebet.audit` on a Spark DataFrame. `actuals` and `context` may be Spark DataFrames or small tables.

    `parts` is the number of groups of series, each of which must fit in the memory of a worker.
    """
    return AuditMonitor(**options)._once(partial(_SparkParts, (forecasts, actuals, context), parts))


def compare(
    data: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None, **options: Any
) -> CompareResult:
    """`sidebet.compare` on a Spark DataFrame, as in `audit`."""
    return CompareMonitor(**options)._once(partial(_SparkParts, (data, actuals, context), parts))


def confirm(
    data: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None, **options: Any
) -> ConfirmResult:
    """`sidebet.confirm` on a Spark DataFrame, as in `audit`."""
    return ConfirmMonitor(**options)._once(partial(_SparkParts, (data, actuals, context), parts))


def update(
    monitor: Monitor[Any], data: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None
) -> None:
    """`monitor.update` on a Spark DataFrame, as in `audit`. The monitor stays on the driver, and is saved as usual."""
    monitor._update_in_parts(_SparkParts((data, actuals, context), parts, monitor))


class _SparkParts:
    def __init__(self, tables: Sequence[Any], count: int | None, monitor: Monitor[Any]) -> None:
        from pyspark.sql import DataFrame, functions

        if not isinstance(tables[0], DataFrame):
            raise InputError(f"the table must be a Spark DataFrame, got {type(tables[0]).__name__}")
        options, state, self._session = monitor._options, monitor._state, tables[0].sparkSession
        if options.runs:
            raise InputError("a Spark DataFrame has no files to be runs; pass origin=")
        inputs = [
            None
            if table is None
            else open_table(name, table.limit(0).toArrow() if isinstance(table, DataFrame) else table, options)
            for name, table in zip(_TABLES, tables, strict=True)
        ]
        inputs[1] = with_a_row_per_series(options, inputs[0], inputs[1])
        found = outline(options, inputs, None if state is None else state.plan.mapping)
        self.mapping, self.blank, self._keys = found.mapping, found.blank, found.keys[0]
        if not self._keys:
            raise InputError("there is only one series, which Spark cannot divide; pass series=, or use sidebet.audit")
        if count is None:
            series = functions.approx_count_distinct(_text(self._keys))
            rows, series = tables[0].select(functions.count("*"), series).collect()[0]
            count = max(rows // _ROWS, max(series, len(state or ())) // _SERIES) + 1
            count = max(count, min(rows // 10_000, 64))
        self._count = whole("parts", count, 1, 1 << 20)
        self._whole: list[pl.DataFrame | None] = [None] * len(tables)
        self._rows = []
        for at, (name, table, given) in enumerate(zip(_TABLES, tables, inputs, strict=True)):
            columns = list(map(_column, found.columns[at]))
            if isinstance(table, DataFrame) and found.keys[at]:
                self._rows.append(table.select(self._part(found.keys[at]), functions.struct(columns).alias(name)))
            elif isinstance(table, DataFrame):  # Such as a calendar.
                self._whole[at] = pl.DataFrame(table.select(columns).distinct().toArrow())
            elif given is not None:
                self._whole[at] = given.pick(found.columns[at])

    def close(self) -> None:
        pass

    def _part(self, keys: Sequence[str]) -> Any:
        from pyspark.sql import functions

        return functions.pmod(functions.xxhash64(_text(keys)), functions.lit(self._count)).alias("part")

    def part_of(self, keys: pl.DataFrame) -> Array:
        texts = keys.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
        table = self._session.createDataFrame(texts.with_row_index("(row)").cast({"(row)": pl.Int64}).to_arrow())
        parts = pl.DataFrame(table.select(_column("(row)"), self._part(self._keys)).toArrow())
        return np.asarray(parts.sort("(row)")["part"])

    def run(
        self, stage: str, work: Callable[[Tables, State | None], T], state_of: Callable[[int], State] | None
    ) -> Iterator[T]:
        _progress.report(stage)
        states = [(number, pickle.dumps(state_of(number))) for number in range(self._count)] if state_of else []
        frames = [self._session.createDataFrame(states, "part long, state binary"), *self._rows]
        rows = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), frames)
        task = partial(_on_executor, work, self._whole)
        parts = rows.repartition(self._count, "part").groupBy("part")
        answers = parts.applyInArrow(lambda table: task(table), "answer binary")
        # The driver fetches one partition at a time. A shuffle before that has all parts played at once, and keeps
        # their answers on the executors. Caching would too, but serverless Spark does not allow it.
        for row in answers.repartition(self._count + 1).toLocalIterator():
            if isinstance(answer := pickle.loads(row.answer), InputError):
                raise answer
            yield answer


def _on_executor(work: Callable[[Tables, State | None], Any], whole: list[pl.DataFrame | None], table: Any) -> Any:
    rows = pl.DataFrame(table)
    tables = [
        rows[name].drop_nulls().struct.unnest() if name in rows else given
        for name, given in zip(_TABLES, whole, strict=True)
    ]
    try:
        answer = work(tables, next(map(pickle.loads, rows["state"].drop_nulls()), None))
    except InputError as error:  # Spark would retry it, and then bury it in a Java trace.
        answer = InputError(str(error))
    return type(table).from_pydict({"answer": [pickle.dumps(answer)]})


def _column(name: str) -> Any:
    """A name stays a name, whatever dots or backticks it has."""
    from pyspark.sql import functions

    return functions.col("`" + name.replace("`", "``") + "`")


def _text(keys: Sequence[str]) -> Any:
    from pyspark.sql import functions

    return functions.concat_ws("\x1f", *(_column(name).cast("string") for name in keys))
