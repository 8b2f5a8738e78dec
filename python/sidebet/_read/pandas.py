"""Tables from pandas, in memory or by way of a file: the index, levels of columns, and periods."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from .._base.checks import distinct
from .._core import InputError
from .piece import Piece, index_name, is_period, joined

#: NumPy's unit for each frequency whose periods it numbers as pandas does.
_UNITS = {"D": "D", "M": "M", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us"}
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]


def from_pandas(name: str, frame: Any) -> Piece:
    names = [joined(label) if isinstance(label, tuple) else str(label) for label in frame.columns]
    distinct(f"the columns of {name}", names)
    index = frame.index
    levels = [index_name(at, index.nlevels) if own is None else str(own) for at, own in enumerate(index.names)]
    readers: dict[str, Callable[[], pl.Series]] = {level: partial(_level, index, at) for at, level in enumerate(levels)}
    readers |= {column: partial(_column, frame, at) for at, column in enumerate(names)}

    def read(column: str) -> pl.Series:
        try:
            return readers[column]().alias(column)
        except (ImportError, OverflowError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise InputError(f"column {column!r} of {name} cannot be read: {error}") from None

    def dated() -> list[str]:
        types = zip([*levels, *names], [*getattr(index, "dtypes", [index.dtype]), *frame.dtypes], strict=True)
        return [column for column, dtype in types if dtype.kind == "M" or hasattr(dtype, "freq")]

    def take(columns: list[str]) -> pl.DataFrame:
        return pl.DataFrame([read(column) for column in columns])

    return Piece(name=name, columns=list(readers), take=take, dated=dated, index=levels)


def _column(frame: Any, position: int) -> pl.Series:
    return _convert(frame.iloc[:, position])


def _level(index: Any, position: int) -> pl.Series:
    if not hasattr(index, "codes") or not hasattr(index, "levels"):
        return _convert(index.to_series())
    codes = pl.Series(index.codes[position])
    return _convert(index.levels[position].to_series()).gather(codes.set(codes < 0, None))


def _convert(column: Any) -> pl.Series:
    if hasattr(column.dtype, "freq"):
        ordinals = pl.Series(column.array.asi8).set(pl.Series(column.isna().to_numpy()), None)
        return _starts(ordinals, column.array.freqstr)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    return pl.Series(pl.from_pandas(column.rename(None)))


def index_in(metadata: dict[str, str]) -> list[str]:
    """The columns of a Parquet file that pandas wrote its index to."""
    levels = json.loads(metadata.get("pandas", "{}")).get("index_columns", [])
    return [level for level in levels if isinstance(level, str)]


def without_periods(frame: pl.DataFrame) -> pl.DataFrame:
    """Periods become the times at which they start."""
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if is_period(dtype):
            frequency = json.loads(dtype.ext_metadata() or "{}").get("freq", "")
            frame = frame.with_columns(_starts(frame[name].ext.storage(), frequency).alias(name))
    return frame


def _starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in _UNITS:
        times = counts.astype(f"M8[{_UNITS[unit]}]")
    elif unit == "B":
        times = np.busday_offset(np.datetime64(0, "D"), counts)
    elif unit == "W" and end in _WEEKDAYS:
        times = (7 * counts + _WEEKDAYS.index(end) - 10).astype("M8[D]")
    elif unit in ("Q", "Y", "A") and end in _MONTHS:
        times = ((3 if unit == "Q" else 12) * counts + _MONTHS.index(end) - 11).astype("M8[M]")
    else:
        raise InputError(f"periods of frequency {frequency!r} cannot be read; convert them with .to_timestamp()")
    times = times.astype("M8[D]" if np.datetime_data(times.dtype)[0] in "DM" else "M8[us]")
    return pl.Series(times).set(ordinals.is_null(), None)
