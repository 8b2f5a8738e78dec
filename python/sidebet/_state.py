"""What a monitor remembers between updates."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from . import _core, _tables
from ._core import InputError
from ._engine import Array
from ._options import AuditOptions
from ._plan import Plan
from ._tables import Table

ByModel = Mapping[str | None, Array]


class State:
    """An update works on copies of its series' records, and only `commit` changes anything."""

    def __init__(self) -> None:
        self.plan: Plan | None = None
        #: The key of each series, in the order of the records and reports.
        self.series = pl.DataFrame()
        self.records: ByModel = {}
        self.reports: ByModel = {}
        #: Rows that were repeated or late so far, and that are pending now.
        self.left_out = np.zeros(3, np.int64)
        #: The pending rows.
        self.waiting: pl.DataFrame | None = None

    def admit(self, batch: pl.DataFrame, waiting: pl.DataFrame | None, options: AuditOptions) -> pl.DataFrame:
        """A batch with its keys typed as in the first, followed by the waiting rows that it does not bring again."""
        if waiting is None:
            return batch
        batch = batch.with_columns(_retyped(batch[name], waiting[name]) for name in options.keys.columns)
        if waiting.is_empty():
            return batch
        for name in batch.columns:
            if _tables.is_text(batch[name]) or _tables.is_text(waiting[name]):
                _tables.common_type(batch[name], waiting[name], f"column {name!r} of this and earlier batches")
        # Widening float32 would hide ties.
        single = {
            name: pl.Float32() for name in batch.columns if pl.Float32 in (batch[name].dtype, waiting[name].dtype)
        }
        parts = [part[batch.columns].cast(pl.Schema(single)).fill_nan(None) for part in (batch, waiting)]
        both = pl.concat(parts, how="vertical_relaxed")
        batch, waiting = both.head(batch.height), both.slice(batch.height)
        same = [name for name in batch.columns if name != options.outcome]
        return pl.concat([batch, waiting.join(batch, on=same, how="anti", nulls_equal=True)])

    def check_out(self, plan: Plan, table: Table) -> tuple[Array, ByModel]:
        """Where each series of a table is kept, new ones last, and a copy of its records."""
        known = self._count()
        if known and table.keys.series:
            index = "_".join(["position", *table.keys.series])
            found = table.series.join(
                self.series.with_row_index(index), table.keys.series, "left", maintain_order="left"
            )
            positions = found[index].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
        else:
            positions = np.full(len(table), 0 if known else -1)
        old = positions >= 0
        positions[~old] = known + np.arange(len(table) - old.sum())
        records = {model: np.zeros((len(table), rule.core.state_words()), "u4") for model, rule in plan.rules.items()}
        for model, kept in self.records.items():
            records[model][old] = kept[positions[old]]
        return positions, records

    def commit(
        self, plan: Plan, table: Table, positions: Array, records: ByModel, reports: ByModel, left_out: Array
    ) -> None:
        keys, new = table.keys, positions >= self._count()
        settled = table.spread(_core.settled(next(iter(records.values()))))
        waiting = table.frame.filter(_tables.ticks(table.frame[keys.time]) > settled).unique(keys.columns)
        series = pl.concat([self.series, table.series.filter(new)]) if self.series.width else table.series
        plan = plan.after(table)

        def merged(kept: ByModel, fresh: ByModel) -> ByModel:
            if not kept:
                return fresh
            result = {model: np.concatenate([kept[model], fresh[model][new]]) for model in kept}
            for model, array in result.items():
                array[positions] = fresh[model]
            return result

        left_out = left_out + self.left_out * [1, 1, 0]
        records, reports = merged(self.records, records), merged(self.reports, reports)
        vars(self).update(
            plan=plan, series=series, records=records, reports=reports, left_out=left_out, waiting=waiting
        )

    def _count(self) -> int:
        return len(next(iter(self.reports.values()), ()))


def _retyped(column: pl.Series, first: pl.Series) -> pl.Series:
    if column.dtype == first.dtype:
        return column
    dtype = _tables.common_type(column, first, f"column {column.name!r} of this batch and the first")
    retyped = column.cast(dtype).cast(first.dtype, strict=False)
    if not retyped.cast(dtype).equals(column.cast(dtype)):
        raise InputError(
            f"column {column.name!r} has values that do not fit {first.dtype}, its type in the first batch"
        )
    return retyped
