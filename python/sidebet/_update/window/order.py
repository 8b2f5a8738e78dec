"""The order of a window's rows, and what makes two of them versions of one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._base import saved_format
from ..._base.arrays import Array
from ..._schema.keys import Keys

#: The column of a window that gives the position of each row's series in its part.
POSITION = saved_format.POSITION


def identity(keys: Keys) -> list[str]:
    """The columns that tell a row from any other. An origin does so only if it stands for the horizon."""
    horizon = keys.origin if keys.horizon is None else keys.horizon
    return [POSITION, keys.time, *([horizon] if isinstance(horizon, str) else [])]


def in_order(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Sorted by these columns, of which the first is the position. Mostly that one alone is out of order."""
    positions = rows[POSITION].to_numpy()
    if (positions[1:] < positions[:-1]).any():
        rows = rows[np.argsort(positions, kind="stable")]
    is_tied = np.ones(max(rows.height - 1, 0), bool)
    for name in names:
        values = rows[name].to_physical()
        if (is_tied & (values[1:] < values[:-1]).to_numpy()).any():
            return rows.sort(names, maintain_order=True)
        is_tied &= (values[1:] == values[:-1]).to_numpy()
    return rows


def repeats(columns: Sequence[pl.Series]) -> Array:
    """Whether each row has the same values as the one before it."""
    is_same = np.arange(len(columns[0])) > 0
    for column in columns:
        if is_same.any():
            is_same[1:] &= (column[1:] == column[:-1]).to_numpy()
    return is_same


def refuse_conflicts(rows: pl.DataFrame, is_copy: Array, names: Sequence[str], keys: Keys) -> None:
    """A row that `is_copy` of the one before it must agree with that in these columns."""
    copies = np.flatnonzero(is_copy)
    for name in names if len(copies) else ():
        first, second = (rows[name][copies - back] for back in (1, 0))
        if first.dtype.is_float():
            first, second = first.fill_nan(None), second.fill_nan(None)
        for at in first.ne_missing(second).arg_true().head(1):
            raise keys.conflict(name, rows, int(copies[at]), first[at], second[at])
