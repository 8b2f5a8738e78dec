"""The columns that identify a row: its series, time, horizon and origin."""

import datetime
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.columns import is_text
from .._core import InputError


@dataclass(frozen=True)
class Keys:
    series: tuple[str, ...]
    time: str
    horizon: int | str | None
    origin: str | None
    #: Horizons to hold a place for, even if the first updates have no rows of them.
    declared: tuple[int, ...]
    #: The last of `series`, if it says which model made each row.
    model: str | None = None
    #: The horizon that means one step ahead.
    first: int = 1

    @property
    def of_outcomes(self) -> list[str]:
        """The keys that identify an outcome, which all models and horizons share."""
        return [name for name in (*self.series, self.time) if name != self.model]

    @property
    def columns(self) -> list[str]:
        return [name for name in (*self.series, self.time, self.horizon, self.origin) if isinstance(name, str)]

    def check(self, frame: pl.DataFrame) -> None:
        for column in (frame[name] for name in self.columns if name in frame):
            name = column.name
            if column.dtype.is_nested() or column.dtype == pl.Object:
                raise InputError(f"column {name!r} is a key and must hold plain values, but has type {column.dtype}")
            if column.has_nulls() or (column.dtype.is_float() and column.is_nan().any()):
                empty = column.fill_nan(None) if column.dtype.is_float() else column
                raise InputError(f"column {name!r} is a key and is empty in row {empty.is_null().arg_max()}")

    def place(self, frame: pl.DataFrame, row: int) -> str:
        """Such as "store '007' at date 2024-03-02"."""
        series = ", ".join(f"{name} {show(frame[name][row])}" for name in self.series if name in frame)
        time = f"{self.time} {frame[self.time][row]}" if self.time in frame else ""
        return " at ".join(filter(None, (series, time)))

    def conflict(self, name: str, frame: pl.DataFrame, row: int, first: object, second: object) -> InputError:
        advice = "; if they were issued at different times, pass origin=" if self.origin is None else ""
        return InputError(
            f"there are two different values of {name!r} for {self.place(frame, row)} ({show(first)} and "
            f"{show(second)}){advice}; if they belong to different series, pass series="
        )


def show(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value)


def check_whole(column: pl.Series, role: str, advice: str = "") -> None:
    if column.dtype.is_float():
        wrong = (column != column.floor()) | (column.abs() > 2.0**53)
    elif column.dtype in (pl.UInt64, pl.Int128, pl.UInt128):
        wrong = column.cast(pl.Int64, strict=False).is_null()
    elif column.dtype.is_integer():
        return
    else:
        raise InputError(f"column {column.name!r} must hold {role}, but has type {column.dtype}{advice}")
    if wrong.any():
        row = wrong.arg_true()[0]
        raise InputError(f"column {column.name!r} must hold {role}, but row {row} has {column[row]}")


def check_times(column: pl.Series) -> None:
    if not column.dtype.is_temporal():
        check_whole(column, "dates, times or whole numbers")


def to_ticks(times: pl.Series) -> Array:
    """Times as the integers that the engine reads."""
    physical = times.to_physical()
    return (physical if physical.dtype in (pl.Int32, pl.Int64) else physical.cast(pl.Int64)).to_numpy()


def restore_times(name: str, values: Array, dtype: pl.DataType) -> pl.Series:
    """The inverse of `to_ticks`, with null for a time that never came."""
    times = pl.Series(name, np.ascontiguousarray(values).reshape(-1))
    return times.set(times == NEVER, None).cast(dtype)


def common_type(first: pl.Series, second: pl.Series, tables: str) -> pl.DataType:
    """A type in which two key columns can be compared without changing what either means."""
    types = first.dtype, second.dtype
    if first.dtype == second.dtype:
        return first.dtype
    if pl.Null in types:
        return second.dtype if first.dtype == pl.Null else first.dtype
    texts = [column for column in (first, second) if is_text(column)]
    if len(texts) == 2:
        return pl.String()
    if texts and any(dtype.is_integer() for dtype in types):
        # A file's ids are text. They match numbers unless that would confuse 007 with 7.
        labels = texts[0].unique().cast(pl.String)
        if labels.cast(pl.Int128, strict=False).cast(pl.String).equals(labels):
            return pl.String()
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in types):
        return pl.Int128() if all(dtype.is_integer() for dtype in types) else pl.Float64()
    if all(dtype in (pl.Date, pl.Datetime) for dtype in types):
        zones = [getattr(dtype, "time_zone", None) for dtype in types]
        if (zones[0] is None) == (zones[1] is None):
            fine = any(getattr(dtype, "time_unit", None) == "ns" for dtype in types)
            return pl.Datetime("ns" if fine else "us", zones[0])
        if pl.Date in types and all(map(_is_whole_days, (first, second))):
            return pl.Date()
    raise InputError(f"{tables} have types {first.dtype} and {second.dtype}, which cannot be matched; cast one")


def _is_whole_days(times: pl.Series) -> bool:
    """Whether every time is a midnight, in its own zone."""
    return times.dtype == pl.Date or (times.unique().dt.time() == datetime.time()).all()


def cast_key(column: pl.Series, dtype: pl.DataType, *, strict: bool = True) -> pl.Series:
    """A cast in which a date is a local midnight. Polars would take it as midnight in UTC."""
    if dtype == pl.Date and column.dtype == pl.Datetime:
        return column.dt.date()
    if column.dtype == pl.Date and isinstance(dtype, pl.Datetime) and dtype.time_zone is not None:
        midnights = column.cast(pl.Datetime(dtype.time_unit))
        return midnights.dt.replace_time_zone(dtype.time_zone, ambiguous="earliest", non_existent="null")
    return column.cast(dtype, strict=strict)


def cast_by_way_of(column: pl.Series, common: pl.DataType, dtype: pl.DataType) -> tuple[pl.Series, pl.Series]:
    """A column in another type, and which of its values are still the same in the type `common` to both."""
    before = cast_key(column, common)
    after = cast_key(before, dtype, strict=False)
    return after, cast_key(after, common).eq_missing(before)


def retyped(column: pl.Series, first: pl.Series) -> pl.Series:
    """A later batch's key column in the type of the first's."""
    if column.dtype == first.dtype:
        return column
    dtype = common_type(column, first, f"column {column.name!r} of this batch and the first")
    retyped, fits = cast_by_way_of(column, dtype, first.dtype)
    if not fits.all():
        raise InputError(
            f"column {column.name!r} has values that do not fit {first.dtype}, its type in the first batch"
        )
    return retyped
