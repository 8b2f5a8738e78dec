"""One model's share of a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

import numpy as np
import polars as pl

from ._engine import NEVER, Array
from ._plan import R

#: A series with fewer rows than this could show only the grossest fault.
FEW_ROWS = 30
#: A series is stale when it is behind the latest outcome of any by more than this many of its usual steps.
_STALE_STEPS = 5


@dataclass(frozen=True)
class Part(Generic[R]):
    model: str | None
    #: The name of its rule in the plan, which is None if models share one because a column tells them apart.
    slot: str | None
    rule: R
    #: The key of each series. It has no columns if there is just the one series.
    keys: pl.DataFrame
    reports: Array
    #: Where its series are among those that the rule played.
    positions: Array

    def __len__(self) -> int:
        return len(self.reports)

    @cached_property
    def flagged(self) -> Array:
        return self.rule.flagged(self.reports["series"])

    @property
    def headline(self) -> str:
        name = "" if self.model is None else f"{self.model}: "
        return f"{name}{self.flagged.sum():,} of {len(self):,} series flagged"

    @cached_property
    def order(self) -> Array | None:
        """The positions of the series in order of key, unless they are so already."""
        keys = self.keys
        if keys.height < 2 or (keys.width == 1 and keys.to_series().is_sorted()):
            return None
        return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()

    def sorted(self, name: str) -> Array:
        """That part of each report, in order of key."""
        return self.reports[name] if self.order is None else self.reports[name][self.order]

    def named(self, frame: pl.DataFrame, position: int = 0) -> pl.DataFrame:
        """A frame with a column `model`, if this one has a name."""
        if self.model is None:
            return frame.clone()
        return frame.clone().insert_column(position, pl.repeat(self.model, frame.height, eager=True).alias("model"))

    def label(self, series: int) -> str:
        """Such as "store 7"."""
        return ", ".join(f"{column.name} {column[int(series)]}" for column in self.keys) or "the series"

    def strongest(self, count: int, among: Array | None = None) -> Array:
        """The series with the most evidence, in that order, of all or of those for which `among` is true."""
        series = np.arange(len(self)) if among is None else np.flatnonzero(among)
        return series[np.argsort(-self.reports["series"]["log_e"][series], kind="stable")[:count]]

    @property
    def too_short(self) -> Array:
        """A series that is stale counts as that instead."""
        series = self.reports["series"]
        return np.asarray((series["n"] < FEW_ROWS) & (series["crossed_at"] == NEVER) & ~self.stale)

    @cached_property
    def stale(self) -> Array:
        series = self.reports["series"]
        steps, first, last = (series[name].astype("f8") for name in ("steps", "first", "last"))
        usual = (last - first) / np.maximum(steps - 1, 1)
        usual[steps < 2] = np.median(usual[steps > 1]) if (steps > 1).any() else np.inf
        return np.asarray((steps > 0) & (last.max() - last > _STALE_STEPS * usual))

    def staleness(self) -> Iterator[str]:
        if count := self.stale.sum():
            yield f"{count:,} series went stale: outcomes stopped over {_STALE_STEPS} steps before the latest."
