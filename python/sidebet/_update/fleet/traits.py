"""What is known of each series besides its evidence: its fleet and its weight."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._core import InputError
from ..._panel.columns import number_column
from ..._panel.table import Table


@dataclass(frozen=True)
class Traits:
    """Arrays by the position of each series."""

    #: The number of its fleet.
    members: Array
    #: The sum of its weights and how many rows had one. It has no columns without `weight=`.
    sums: Array

    @classmethod
    def of(cls, table: Table, members: Array, weight: str | None, rows: Array | None = None) -> Self:
        """Of a table's series, from all their rows or from those for which `rows` is true."""
        members = np.broadcast_to(members, len(table)).copy()
        if weight is None:
            return cls(members, np.empty((len(table), 0)))
        values = np.abs(number_column(table.frame[weight], "a weight").values())
        is_used = np.isfinite(values) & (True if rows is None else rows)
        owners = table.spread(np.arange(len(table)))[is_used]
        totals = np.bincount(owners, values[is_used], len(table))
        return cls(members, np.column_stack([totals, np.bincount(owners, minlength=len(table))]))

    @classmethod
    def plain(cls, series: int) -> Self:
        """The traits of series that are all in one fleet and have no weights."""
        return cls(np.zeros(series, "u4"), np.empty((series, 0)))

    @property
    def weights(self) -> Array:
        """Each series' mean weight. One that has none weighs nothing."""
        return self.sums[:, 0] / np.maximum(self.sums[:, 1], 1) if self.sums.shape[1] else np.ones(len(self.members))

    def updated(self, positions: Array, news: Self, series: pl.DataFrame) -> Self:
        """With those of the series at these positions, of which any new ones follow on."""
        is_old = positions < len(self.members)
        for moved in positions[is_old][self.members[positions[is_old]] != news.members[is_old]][:1].tolist():
            raise InputError(f"a series must stay in one group, but {series.row(moved)} was in another before")
        sums = np.concatenate(
            [self.sums.reshape(len(self.members), news.sums.shape[1]), np.zeros_like(news.sums[~is_old])]
        )
        sums[positions] += news.sums
        return type(self)(np.concatenate([self.members, news.members[~is_old]]), sums)
