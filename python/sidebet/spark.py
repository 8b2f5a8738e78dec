"""Tests and monitor updates on Spark DataFrames. Install the extra `spark`, on the workers too.

Rows are grouped into partitions of whole series and played on the executors. Only states and sums by date come to the
driver, and the result is that of one machine, bit for bit. See `docs/spark.md`.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from ._base.arrays import Array
from ._base.checks import whole
from ._base.progress import report_progress
from ._core import InputError
from ._jobs.audit.job import AuditJob
from ._jobs.audit.result import AuditResult
from ._jobs.compare.job import CompareJob
from ._jobs.compare.result import CompareResult
from ._jobs.confirm.job import ConfirmJob
from ._jobs.confirm.result import ConfirmResult
from ._jobs.monitor import AnyMonitor
from ._jobs.rank.job import RankJob
from ._jobs.rank.result import RankResult
from ._results.data import AnyData, ResultData
from ._schema.gather import TABLE_ROLES, Tables
from ._schema.outline import Outline
from ._update.job import AnyJob
from ._update.part import Part
from ._update.partitions.divided import Partitions, PartitionTables
from ._update.run import RemoteTables, run_once
from ._update.state import State

__all__ = ["audit", "compare", "confirm", "rank", "update"]


#: About the most rows and series in a partition, by default.
_ROWS, _SERIES = 2_000_000, 20_000


def audit(
    forecasts: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None, **options: Any
) -> AuditResult:
    """`sidebet.audit` on a Spark DataFrame. `actuals` and `context` may be Spark DataFrames or small tables.

    `parts` is the number of groups of series, each of which must fit in the memory of a worker.
    """
    return AuditResult(_run_once(AuditJob, _SparkTables((forecasts, actuals, context), parts), options))


def compare(
    data: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None, **options: Any
) -> CompareResult:
    """`sidebet.compare` on a Spark DataFrame, as in `audit`."""
    return CompareResult(_run_once(CompareJob, _SparkTables((data, actuals, context), parts), options))


def confirm(
    data: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None, **options: Any
) -> ConfirmResult:
    """`sidebet.confirm` on a Spark DataFrame, as in `audit`."""
    return ConfirmResult(_run_once(ConfirmJob, _SparkTables((data, actuals, context), parts), options))


def rank(
    data: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None, **options: Any
) -> RankResult:
    """`sidebet.rank` on a Spark DataFrame, as in `audit`."""
    return RankResult(_run_once(RankJob, _SparkTables((data, actuals, context), parts), options))


def update(
    monitor: AnyMonitor, data: Any, actuals: Any = None, context: Any = None, *, parts: int | None = None
) -> None:
    """`monitor.update` on a Spark DataFrame, as in `audit`. The monitor stays on the driver, and is saved as usual."""
    monitor.update(_SparkTables((data, actuals, context), parts))


def _run_once(kind: type[AnyJob], tables: _SparkTables, options: dict[str, Any]) -> AnyData:
    return ResultData(run_once(kind.of(kind.OPTIONS(**options)), tables, None, None))


@dataclass(frozen=True)
class _SparkTables(RemoteTables):
    #: The forecasts, actuals and context.
    tables: Sequence[Any]
    count: int | None

    def without_rows(self, job: AnyJob) -> Tables:
        from pyspark.sql import DataFrame

        if not isinstance(self.tables[0], DataFrame):
            raise InputError(f"the table must be a Spark DataFrame, got {type(self.tables[0]).__name__}")
        if job.options.runs:
            raise InputError("a Spark DataFrame has no files to be runs; pass origin=")
        local = [table.limit(0).toArrow() if isinstance(table, DataFrame) else table for table in self.tables]
        return Tables.of(job.request, *local)

    def partitions(self, outline: Outline, state: State | None) -> Partitions:
        if not outline.keys[0]:
            raise InputError("there is only one series, which Spark cannot divide; pass series=, or use sidebet.audit")
        count = self._usual_count(outline.keys[0], len(state or ())) if self.count is None else self.count
        return _SparkPartitions(self.tables, outline, whole("parts", count, 1, 1 << 20))

    def _usual_count(self, keys: Sequence[str], series_so_far: int) -> int:
        """Enough partitions to keep each small, and up to 64 to keep a cluster busy."""
        from pyspark.sql import functions

        rows, series = self.tables[0].select(functions.count("*"), functions.approx_count_distinct(_text(keys))).first()
        needed = max(rows // _ROWS, max(series, series_so_far) // _SERIES) + 1
        return int(max(needed, min(rows // 10_000, 64)))


class _SparkPartitions:
    def __init__(self, tables: Sequence[Any], outline: Outline, count: int) -> None:
        from pyspark.sql import DataFrame, functions

        self.mapping = outline.mapping
        self.blank = outline.blank
        self._session = tables[0].sparkSession
        self._keys = outline.keys[0]
        self._count = count
        #: The tables that every partition gets whole, and the rows of those that are divided.
        self._whole: list[pl.DataFrame | None] = [None] * len(tables)
        self._rows = []
        for at, (role, table, opened) in enumerate(zip(TABLE_ROLES, tables, outline.tables, strict=True)):
            columns = list(map(_column, outline.columns[at]))
            if isinstance(table, DataFrame) and outline.keys[at]:
                self._rows.append(table.select(self._part(outline.keys[at]), functions.struct(columns).alias(role)))
            elif isinstance(table, DataFrame):  # Such as a calendar.
                self._whole[at] = pl.DataFrame(table.select(columns).distinct().toArrow())
            elif opened is not None:
                self._whole[at] = opened.pick(outline.columns[at])

    def close(self) -> None:
        pass

    def _part(self, keys: Sequence[str]) -> Any:
        from pyspark.sql import functions

        return functions.pmod(functions.xxhash64(_text(keys)), functions.lit(self._count)).alias("part")

    def partition_of(self, keys: pl.DataFrame) -> Array:
        texts = keys.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
        table = self._session.createDataFrame(texts.with_row_index("(row)").cast({"(row)": pl.Int64}).to_arrow())
        parts = pl.DataFrame(table.select(_column("(row)"), self._part(self._keys)).toArrow())
        return np.asarray(parts.sort("(row)")["part"])

    def run[T](
        self, stage: str, work: Callable[[PartitionTables, Part | None], T], part_of: Callable[[int], Part] | None
    ) -> Iterator[T]:
        report_progress(stage)
        states = [(number, pickle.dumps(part_of(number))) for number in range(self._count)] if part_of else []
        frames = [self._session.createDataFrame(states, "part long, state binary"), *self._rows]
        rows = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), frames)
        task = partial(_on_executor, work, self._whole)
        parts = rows.repartition(self._count, "part").groupBy("part")
        answers = parts.applyInArrow(lambda table: task(table), "answer binary")
        # The driver fetches one of Spark's partitions at a time. A shuffle before that has all of ours played at once,
        # and keeps their answers on the executors. Caching would too, but serverless Spark does not allow it.
        for row in answers.repartition(self._count + 1).toLocalIterator():
            if isinstance(answer := pickle.loads(row.answer), InputError):
                raise answer
            yield answer


def _on_executor(
    work: Callable[[PartitionTables, Part | None], Any], whole: list[pl.DataFrame | None], table: Any
) -> Any:
    rows = pl.DataFrame(table)
    tables = [
        rows[name].drop_nulls().struct.unnest() if name in rows else given
        for name, given in zip(TABLE_ROLES, whole, strict=True)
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
