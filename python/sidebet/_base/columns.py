"""What a Polars column holds: numbers, flags or labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from .._core import InputError, are_flags
from .arrays import Array

#: Values that are looked at first, to see quickly that a column is no flag.
_GLANCE = 8


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def is_present(column: pl.Series) -> pl.Series:
    """Where a column has a value."""
    return column.is_not_nan().fill_null(False) if column.dtype.is_float() else column.is_not_null()


def checked_numbers(column: pl.Series, role: str) -> pl.Series:
    """A column that must hold numbers or booleans. `role` says what it is, such as "a forecast"."""
    if is_text(column) and len(column) == column.null_count():
        return pl.Series(column.name, dtype=pl.Float64).extend_constant(None, len(column))
    # Half precision is refused because widening it would hide ties.
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)) or column.dtype == pl.Float16:
        kinds = "numbers, booleans or text" if role == "a feature" else "numbers"
        raise InputError(f"column {column.name!r} is {role} and must hold {kinds}, but has type {column.dtype}")
    return column


def to_floats(column: pl.Series, role: str) -> Array:
    return checked_numbers(column, role).cast(pl.Float64).to_numpy()


def has_fractions(column: pl.Series) -> bool:
    values = to_floats(column, "a number")
    return bool((np.floor(values) < values).any())


def is_zero_or_one(column: pl.Series) -> bool:
    """Whether a column of numbers has no other value. A look at its top mostly settles that."""
    if column.dtype.is_integer() or column.null_count() == len(column):
        return {column.min(), column.max()} <= {0, 1, None}
    if not all(value in (0, 1, None) or value != value for value in column.head(_GLANCE).to_list()):
        return False
    return all(are_flags(chunk.to_numpy()) for chunk in column.cast(pl.Float64).get_chunks())


def censoring(column: pl.Series) -> pl.Series:
    """Booleans, from a column that may also hold 0 and 1."""
    if column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Boolean)
    if not is_zero_or_one(checked_numbers(column, "the mark of censored outcomes")):
        raise InputError(f"column {column.name!r} marks censored outcomes, so it must hold true and false, or 1 and 0")
    return column.cast(pl.Float64).fill_nan(None).cast(pl.Boolean)


def label_texts(column: pl.Series) -> pl.Series:
    """A code is the same label whether it comes as 1 or 1.0."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"column {column.name!r} holds labels and cannot have type {column.dtype}")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def plain_text(column: pl.Series) -> pl.Series:
    """Like `label_texts`, also where a file has spelt a whole number as 1.0."""
    texts = label_texts(column)
    return texts.str.replace(r"^(-?\d+)\.0$", "$1") if is_text(column) and texts.str.ends_with(".0").any() else texts


def key_texts(frame: pl.DataFrame, names: Sequence[str], height: int | None = None) -> pl.Series:
    """Each row's series as text, which is the same whatever types its keys have in a file or a frame."""
    if not names:
        return pl.repeat("", frame.height if height is None else height, eager=True)
    return (
        pl.DataFrame([plain_text(frame[name]) for name in names])
        .select(pl.concat_str(pl.all(), separator="\x1f"))
        .to_series()
    )


def label_text(label: object) -> str:
    """A label as it reads in a column of outcomes."""
    if not isinstance(label, str | int | float | np.generic):
        raise InputError(f"a label must be text, a number or a boolean, got {label!r}")
    return str(label_texts(pl.Series([label]))[0])
