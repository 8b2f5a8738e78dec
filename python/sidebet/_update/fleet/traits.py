"""What a result knows of each series besides its evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._base.arrays import NEVER, Array
from ..._base.columns import is_present
from ..._panel.columns import number_column
from ..._panel.table import Table


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Arrays by the position of each series."""

    #: The number of its fleet.
    members: Array
    #: The sum of its weights and how many rows had one. It has no columns without `weight=`.
    sums: Array
    is_retired: Array
    #: By the name of a rule: whether its evidence was taken out, because outcomes came too late.
    is_void: Mapping[str | None, Array]

    @classmethod
    def of(cls, table: Table, members: Array, weight: str | None) -> Self:
        """Those of a table that is played in one go."""
        return cls(
            members=np.broadcast_to(members, len(table)).copy(),
            sums=np.empty((len(table), 0)) if weight is None else weight_sums(table, weight),
            is_retired=np.zeros(len(table), bool),
            is_void={},
        )

    @property
    def weights(self) -> Array:
        """Each series' mean weight. One that has none weighs nothing."""
        if not self.sums.shape[1]:
            return np.ones(len(self.members))
        totals, rows = self.sums.T
        return np.asarray(totals / rows.clip(1))


def _are_played(table: Table) -> Array:
    """Which rows are no later than the last outcome of their series, and repeat no other."""
    owners = table.spread(np.arange(len(table)))
    has_outcome = is_present(table.columns[0].column).to_numpy()
    last = np.full(len(table), NEVER)
    np.maximum.at(last, owners[has_outcome], table.ticks[has_outcome].astype(np.int64))
    return np.asarray((table.ticks <= last[owners]) & table.are_first_copies())


def weight_sums(table: Table, weight: str, is_played: Array | None = None) -> Array:
    """For each series: the sum of the weights of its played rows, and how many of those have one."""
    values = np.abs(number_column(table.frame[weight], "a weight").values())
    is_used = np.isfinite(values) & (_are_played(table) if is_played is None else is_played)
    owners = table.spread(np.arange(len(table)))[is_used]
    return np.column_stack(
        [np.bincount(owners, values[is_used], len(table)), np.bincount(owners, minlength=len(table))]
    )
