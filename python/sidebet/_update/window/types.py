"""Rows of different deliveries, in the same types."""

from collections.abc import Collection, Sequence

import polars as pl

from ..._core import InputError
from ..._schema.keys import common_type


def stacked(frames: Sequence[pl.DataFrame], compared: Collection[str] = ()) -> pl.DataFrame:
    """See `alike`."""
    first, *others = [frame for frame in frames if frame.height] or frames[:1]
    for other in others:
        first = pl.concat(alike(first, other, compared))
    return first


def alike(kept: pl.DataFrame, new: pl.DataFrame, compared: Collection[str] = ()) -> list[pl.DataFrame]:
    """Two frames with the same columns and types. Those `compared` are outcomes and forecasts."""
    if kept.schema == new.schema:
        return [kept, new]
    names = list(dict.fromkeys([*kept.columns, *new.columns]))
    pairs = [_alike(_column(kept, name), _column(new, name), is_compared=name in compared) for name in names]
    return [pl.DataFrame([pair[index] for pair in pairs]) for index in (0, 1)]


def _column(frame: pl.DataFrame, name: str) -> pl.Series:
    return frame[name] if name in frame else _blank(name, pl.Null(), frame.height)


def _blank(name: str, dtype: pl.DataType, rows: int) -> pl.Series:
    return pl.Series(name, dtype=dtype).extend_constant(None, rows)


def _alike(kept: pl.Series, new: pl.Series, *, is_compared: bool) -> tuple[pl.Series, pl.Series]:
    if kept.dtype == new.dtype:
        return kept, new
    if new.null_count() == len(new) and kept.dtype != pl.Null:
        return kept, _blank(new.name, kept.dtype, len(new))
    if kept.null_count() == len(kept):
        return _blank(kept.name, new.dtype, len(kept)), new
    if pl.Float16 in (kept.dtype, new.dtype):
        raise InputError(f"column {new.name!r} is {new.dtype} in this batch and {kept.dtype} in earlier ones")
    dtype = common_type(new, kept, f"column {new.name!r} of this batch and of earlier ones")
    if is_compared and pl.Float32 in (kept.dtype, new.dtype):
        dtype = pl.Float32()  # Widening would hide ties, and narrowing can only add some.
    return kept.cast(dtype), new.cast(dtype)
