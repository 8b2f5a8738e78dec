"""What a monitor remembers between updates."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from . import _core, _tables
from ._core import InputError
from ._engine import Array
from ._layouts import ColumnMap
from ._plan import ByModel, Options, Plan
from ._receipt import Receipt
from ._tables import Table


class State:
    """An update works on copies of its series' records, and only `commit` changes anything."""

    def __init__(self, receipt: Receipt | None = None) -> None:
        self.plan: Plan[Any, Any] | None = None
        #: The key of each series, in the order of the records and reports.
        self.series = pl.DataFrame()
        self.records: ByModel = {}
        self.reports: ByModel = {}
        #: Of the last update, but with the rows left out by all.
        self.receipt = receipt or Receipt()
        self.has_settled = False
        #: The pending rows.
        self.waiting: pl.DataFrame | None = None

    def admit(
        self, batch: pl.DataFrame, waiting: pl.DataFrame | None, mapping: ColumnMap, options: Options
    ) -> pl.DataFrame:
        """A batch with its keys typed as in the first, followed by the waiting rows that it does not bring again."""
        if waiting is None:
            return batch
        batch = batch.with_columns(_retyped(batch[name], waiting[name]) for name in mapping.keys.columns)
        if waiting.is_empty():
            return batch
        parts = [_alike(batch[name], waiting[name]) for name in batch.columns]
        batch, waiting = (pl.DataFrame([pair[index] for pair in parts]) for index in (0, 1))
        # An outcome on any row of the batch settles every waiting forecast of that time. A payoff is its row's alone.
        keys = mapping.keys
        arrivals = {mapping.outcome: keys.of_outcomes} | dict.fromkeys(options.worked_out, keys.columns)
        for name, on in arrivals.items():
            waiting = waiting.update(batch.select(*on, name).drop_nulls().unique(on, keep="first"), on=on)
        return pl.concat([batch, waiting.join(batch, on=batch.columns, how="anti", nulls_equal=True)])

    def check_out(self, plan: Plan[Any, Any], table: Table) -> tuple[Array, ByModel]:
        """Where each series of a table is kept, new ones last, and a copy of its records."""
        known, positions = self._count(), self._find(table.series)
        old = positions >= 0
        positions[~old] = known + np.arange(len(table) - old.sum())
        records = {model: np.zeros((len(table), rule.core.state_words()), "u4") for model, rule in plan.rules.items()}
        for model, kept in self.records.items():
            records[model][old] = kept[positions[old]]
        return positions, records

    def commit(
        self, plan: Plan[Any, Any], table: Table, positions: Array, records: ByModel, reports: ByModel, receipt: Receipt
    ) -> None:
        keys, new = table.keys, positions >= self._count()
        settled = _tables.ticks(table.frame[keys.time]) <= table.spread(_core.settled(next(iter(records.values()))))
        waiting = table.frame.filter(~settled).unique(keys.columns)
        plan.options.check_waiting(waiting, plan.mapping)
        series = pl.concat([self.series, table.series.filter(new)]) if self.series.width else table.series
        plan = plan.after(table, settled)

        def merged(kept: ByModel, fresh: ByModel) -> ByModel:
            if not kept:
                return fresh
            result = {model: np.concatenate([kept[model], fresh[model][new]]) for model in kept}
            for model, array in result.items():
                array[positions] = fresh[model]
            return result

        earlier = Counter({reason: rows for reason, rows in self.receipt.left_out.items() if reason != "pending"})
        receipt = replace(receipt, left_out=earlier + receipt.left_out)
        records, reports = merged(self.records, records), merged(self.reports, reports)
        changes = {"plan": plan, "series": series, "records": records, "reports": reports, "receipt": receipt}
        vars(self).update(changes, waiting=waiting, has_settled=self.has_settled or bool(settled.any()))

    def report_of(self, key: pl.DataFrame) -> Any:
        """The report of the unnamed model on the series of a row."""
        return self.reports[None][
            self._find(pl.DataFrame([_retyped(key[first.name], first) for first in self.series]))[0]
        ]

    def _find(self, series: pl.DataFrame) -> Array:
        """The position of each key, or -1."""
        if not self.series.width:
            return np.full(max(series.height, 1), 0 if self._count() else -1)
        index = "_".join(["position", *series.columns])
        found = series.join(self.series.with_row_index(index), series.columns, "left", maintain_order="left")
        return found[index].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)

    def _count(self) -> int:
        return len(next(iter(self.reports.values()), ()))


def _alike(new: pl.Series, waiting: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column of a batch and of the waiting rows in one type, with null for NaN."""
    new, waiting = (part.fill_nan(None) if part.dtype in (pl.Float32, pl.Float64) else part for part in (new, waiting))
    empty = [part.null_count() == len(part) for part in (new, waiting)]
    if any(empty):
        dtype = waiting.dtype if empty[0] and not empty[1] else new.dtype
        new, waiting = (
            pl.Series(new.name, dtype=dtype).extend_constant(None, len(part)) if blank else part
            for part, blank in zip((new, waiting), empty, strict=True)
        )
    elif new.dtype != waiting.dtype and {new.dtype, waiting.dtype} & {pl.Float32(), pl.Float16()}:
        # Either cast would change which values tie.
        raise InputError(f"column {new.name!r} is {new.dtype} in this batch and {waiting.dtype} in rows still waiting")
    dtype = _tables.common_type(new, waiting, f"column {new.name!r} of this batch and of rows still waiting")
    return new.cast(dtype), waiting.cast(dtype)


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
