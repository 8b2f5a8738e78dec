"""One model's share of a result."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.engine import Axes, Panel, Rule
from .._base.words import plainly
from .._update.job import AnyJob
from .._update.plan import Plan
from .._update.played import History

#: A series with fewer rows than this could show only the grossest fault.
FEW_ROWS = 30
#: A series is stale when it is behind the latest outcome of any by more than this many of its usual steps.
STALE_STEPS = 5
#: Beyond this many, it is taken to have ended.
_GONE_STEPS = 256

#: The columns of a table by name, each a Polars column or an array of any shape.
ColumnValues = Mapping[str, Any]


def beside(key: pl.Series, names: Collection[str]) -> pl.Series:
    """A user's column as it goes into a table with these columns. If its name is taken, it ends in an underscore."""
    return key.alias(f"{key.name}_") if key.name in names else key


@dataclass(frozen=True, kw_only=True)
class ModelResult[J: AnyJob, R: Rule]:
    """The reports on one model's series. Its methods take series by their positions in those."""

    plan: Plan[J, R]
    history: History
    name: str | None
    #: The name of its rule in the plan, which is None if models share one because a column tells them apart.
    rule_name: str | None
    #: The key of each series. It has no columns if there is just the one series.
    keys: pl.DataFrame
    reports: Array
    #: Where its series are among those that the rule played.
    positions: Array
    _tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.reports)

    @property
    def rule(self) -> R:
        return self.plan.rules[self.rule_name]

    @cached_property
    def axes(self) -> Axes:
        return self.rule.axes(self.plan.horizons)

    @cached_property
    def flagged(self) -> Array:
        return self.rule.flagged(self.reports["series"])

    @cached_property
    def retired(self) -> Array:
        return np.asarray(self.history.traits.is_retired[self.positions])

    @cached_property
    def void(self) -> Array:
        """Which series have had their evidence taken out, because outcomes came too late."""
        is_void = self.history.traits.is_void.get(self.rule_name)
        return np.zeros(len(self), bool) if is_void is None else np.asarray(is_void[self.positions])

    @cached_property
    def _steps_behind(self) -> Array:
        """How many of its usual steps each series is behind the latest outcome, or NaN if it is not to report."""
        series = self.reports["series"]
        steps, first, last = (series[name].astype("f8") for name in ("steps", "first", "last"))
        usual = (last - first) / np.maximum(steps - 1, 1)
        usual[steps < 2] = np.median(usual[steps > 1]) if (steps > 1).any() else np.inf
        behind: Array = np.where((steps > 0) & ~self.retired, (last.max() - last) / usual, np.nan)
        return behind

    @property
    def stale(self) -> Array:
        """Which series' outcomes have stopped."""
        return self._steps_behind > STALE_STEPS

    @property
    def expected(self) -> Array:
        """Which series have had outcomes, and have neither been retired nor been silent for very long."""
        return self._steps_behind <= _GONE_STEPS

    @property
    def too_short(self) -> Array:
        """Which series have too few rows to judge. One that is stale counts as that instead."""
        series = self.reports["series"]
        return np.asarray((series["n"] < FEW_ROWS) & (series["crossed_at"] == NEVER) & ~self.stale & ~self.void)

    @cached_property
    def order(self) -> Array | None:
        """The series in order of key, unless they are so already."""
        keys = self.keys
        if keys.height < 2 or (keys.width == 1 and keys.to_series().is_sorted()):
            return None
        return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()

    def in_order(self, values: Array) -> Array:
        """Put a value for each series in order of key."""
        return values if self.order is None else values[self.order]

    def strongest(self, count: int, among: Array | None = None) -> Array:
        """The series with the most evidence, in that order, of all or of those for which `among` is true."""
        series = np.arange(len(self)) if among is None else np.flatnonzero(among)
        return series[np.argsort(-self.reports["series"]["log_e"][series], kind="stable")[:count]]

    def label(self, series: int) -> str:
        """Name a series, as in "store 7"."""
        return ", ".join(f"{column.name} {column[int(series)]}" for column in self.keys) or "the series"

    def when(self, ticks: int) -> str:
        """A time from a report, as it reads in a sentence."""
        return plainly(self.plan.times(np.array([ticks]))[0])

    def rows(self, series: Array) -> Panel:
        """The rows of some series, to be played again."""
        return self.history.rows(self.rule_name, self.positions[series])

    def evidence_columns(self, evidence: Array) -> ColumnValues:
        """`log_e`, `p_value` and `rejected_at`, from records that have the fields of `Evidence` in the crate."""
        rejected_at = self.plan.times(evidence["crossed_at"])
        return {"log_e": evidence["log_e"], "p_value": evidence["p_value"], "rejected_at": rejected_at}

    def table(self, series: Array | None, part: str, columns: ColumnValues) -> pl.DataFrame:
        """A table with a row for each record of one part of the reports on some series, or on all if None.

        The keys of the series and the axes of that part come before the given columns.
        """
        values = [
            column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column.flatten(), nan_to_null=True)
            for name, column in columns.items()
        ]
        rows = np.arange(len(values[0]))
        inner: list[pl.Series] = []
        rows_each = 1
        for name, axis in reversed(list(self.axes[part].items())):
            inner.insert(0, pl.Series(name, axis)[rows // rows_each % len(axis)])
            rows_each *= len(axis)
        keys = self.keys if series is None or not self.keys.width else self.keys[series]
        outer = keys[rows // rows_each] if rows_each > 1 and keys.width else keys
        own = [*inner, *values]
        names = [column.name for column in own]
        return self.named(pl.DataFrame([*(beside(key, names) for key in outer), *own]), keys.width)

    def named(self, frame: pl.DataFrame, position: int = 0) -> pl.DataFrame:
        """A copy of a frame, with a column `model` if this one has a name."""
        if self.name is None:
            return frame.clone()
        return frame.clone().insert_column(position, pl.repeat(self.name, frame.height, eager=True).alias("model"))

    def cached(self, name: str, build: Callable[[Self], pl.DataFrame]) -> pl.DataFrame:
        """A table that is built when it is first asked for."""
        if name not in self._tables:
            self._tables[name] = build(self)
        return self._tables[name].clone()


AnyModel = ModelResult[Any, Any]
