"""What every result has: tables that are built when first asked for, and paths by replay."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Generic

import numpy as np
import polars as pl

from ._core import InputError
from ._engine import Array
from ._plan import ByModel, O, Plan, R
from ._tables import Table, pick, restore_times


class Result(ABC, Generic[O, R]):
    def __init__(
        self, plan: Plan[O, R], keys: pl.DataFrame, reports: ByModel, left_out: Array, table: Table | None
    ) -> None:
        self._plan, self._keys, self._reports, self._left_out, self._table = plan, keys, reports, left_out, table
        self._built: dict[str, pl.DataFrame] = {}

    @abstractmethod
    def summary(self) -> str:
        """The text that printing the result shows."""

    @abstractmethod
    def _axes(self, rule: R) -> dict[str, list[pl.Series]]:
        """For each table with a `log_e`: the keys that tell its rows apart within a series, outermost first."""

    @abstractmethod
    def _reasons(self) -> dict[str, str]:
        """What `skipped` calls each count of a series' report."""

    def __repr__(self) -> str:
        return self.summary()

    @property
    def skipped(self) -> pl.DataFrame:
        """How many `rows` were left out or treated specially, for each `reason` that applied."""
        counts = {
            reason: max(reports["series"][name].sum() for reports in self._reports.values())
            for name, reason in self._reasons().items()
        }
        counts |= zip(("repeated", "already seen or late", "pending"), self._left_out, strict=True)
        rows = [(reason, int(rows)) for reason, rows in counts.items() if rows]
        return pl.DataFrame(rows, schema={"reason": pl.String, "rows": pl.Int64}, orient="row")

    def paths(self, ids: Any = None, *, of: str = "series") -> pl.DataFrame:
        """`log_e` after each time, for chosen series, by replaying their rows.

        `ids` is a series' key, a list of them or a frame with the key columns. A key of several columns is a
        tuple. Omit it if there was no `series=`. `of` names the table whose `log_e` is followed.
        """
        if self._table is None:
            raise InputError("a monitor keeps no history to replay; play those series' rows as one batch")
        tables = list(self._axes(next(iter(self._plan.rules.values()))))
        if of not in tables:
            raise InputError(f"of must be one of {tables}, got {of!r}")
        chosen, parts = self._find(ids), []
        panel = self._table.take(chosen)
        for model, rule in self._plan.rules.items():
            series, times, log_e = rule.trace(panel, of)
            time = self._times(self._plan.options.keys.time, np.repeat(times, len(log_e) // max(len(times), 1)))
            parts.append(self._frame(model, chosen[series], of, {time.name: time, "log_e": log_e}))
        return pl.concat(parts)

    def _notes(self, advice: Iterable[str]) -> list[str]:
        """The closing lines of a summary."""
        notes = [f"{plural(rows, 'row')}: {reason}" for reason, rows in self.skipped.iter_rows()] + list(advice)
        return ["", "Notes", *(f"  {note}" for note in notes)] if notes else []

    def _times(self, name: str, ticks: Array) -> pl.Series:
        return restore_times(name, ticks, self._plan.time_type)

    def _once(self, name: str, columns: Callable[[R, Array], Mapping[str, Any]], part: str = "") -> pl.DataFrame:
        """Build a table from the part of the reports that has its name, or else `part`."""
        if name not in self._built:
            order, parts = self._order, []
            for model, rule in self._plan.rules.items():
                reports = self._reports[model][part or name]
                values = columns(rule, reports if order is None else reports[order])
                parts.append(self._frame(model, order, part or name, values))
            self._built[name] = pl.concat(parts)
        return self._built[name].clone()

    @cached_property
    def _order(self) -> Array | None:
        """The positions of the series in order of key, unless they are so already."""
        keys = self._keys
        if keys.height < 2 or (keys.width == 1 and keys.to_series().is_sorted()):
            return None
        return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()

    def _frame(self, model: str | None, series: Array | None, table: str, columns: Mapping[str, Any]) -> pl.DataFrame:
        """Put the keys of some series, and of a table's rows within each, before these columns."""
        values = [
            column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column.flatten(), nan_to_null=True)
            for name, column in columns.items()
        ]
        keys = self._keys if series is None or not self._keys.width else self._keys[series]
        rows, each = np.arange(len(values[0])), 1
        inner: list[pl.Series] = []
        for axis in reversed(self._axes(self._plan.rules[model])[table]):
            inner.insert(0, axis[rows // each % len(axis)])
            each *= len(axis)
        outer = keys[rows // each] if each > 1 and keys.width else keys
        name = [] if model is None else [pl.repeat(model, len(rows), eager=True).alias("model")]
        return pl.DataFrame([*outer, *name, *inner, *values])

    def _find(self, ids: Any) -> Array:
        keys = self._keys
        if not keys.width:
            if ids is not None:
                raise InputError(f"there was no series=, so paths takes no ids, got {ids!r}")
            return np.zeros(1, np.int64)
        if isinstance(ids, pl.DataFrame):
            ids = pick("ids", ids, keys.columns).rows()
        is_one_tuple = isinstance(ids, tuple) and keys.width > 1 and not any(map(_is_collection, ids))
        many = ids if _is_collection(ids) and not is_one_tuple else [ids]
        wanted = [tuple(key) if _is_collection(key) else (key,) for key in many]
        positions = {key: position for position, key in enumerate(keys.iter_rows())}
        for key in wanted:
            if any(map(_is_collection, key)) or key not in positions:
                raise InputError(f"no series has {keys.columns} equal to {key}; the first is {keys.row(0)}")
        return np.array([positions[key] for key in dict.fromkeys(wanted)], np.int64)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
