"""Turning columns into arrays that the engine reads, in place where their type and layout allow."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._core import BadRow, InputError
from .._engine import Array
from .keys import show

#: What results call the rows in which a feature has no value.
BLANK_LABEL = "(blank)"
_NATIVE = (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.UInt8)
#: Codes must be exact in single precision.
_MOST_LABELS = 2**24
_GLANCE = 8
_FLAG: dict[Any, float] = {False: 0.0, True: 1.0, None: float("nan")}
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTHS = "January February March April May June July August September October November December"
_CALENDAR = {"weekday": _WEEKDAYS, "month": _MONTHS.split(), "hour": [str(hour) for hour in range(24)]}


class Source(NamedTuple):
    """A column, and how to convert any run of its rows."""

    column: pl.Series
    convert: Callable[[pl.Series], Array]
    #: Whether converting needs no copy, provided the column is in one piece and has no nulls.
    native: bool = False
    #: Converts one value, if it is no number as it is. It raises KeyError or TypeError for one that needs a table.
    code: Callable[[Any], float] | None = None

    @property
    def copies(self) -> bool:
        return not self.native or self.column.n_chunks() > 1 or self.column.has_nulls()


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def known(column: pl.Series) -> pl.Series:
    """Where a column has a value."""
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_not_null()


def _to_numpy(column: pl.Series) -> Array:
    """Nulls become NaN. Float32 stays so, since its precision decides what is a tie."""
    dtype = column.dtype
    if column.has_nulls():
        return column.cast(dtype if dtype == pl.Float32 else pl.Float64).fill_null(np.nan).to_numpy()
    if not isinstance(dtype, _NATIVE):
        column = column.cast(pl.UInt8 if dtype == pl.Boolean else pl.Float64)
    return column.to_numpy()


def numbers(column: pl.Series, role: str) -> Source:
    if isinstance(column.dtype, _NATIVE):
        return Source(column, _to_numpy, native=True)
    if is_text(column) and len(column) == column.null_count():
        column = pl.Series(column.name, dtype=pl.Float64).extend_constant(None, len(column))
    # Half precision is refused because widening it would hide ties.
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)) or column.dtype == pl.Float16:
        kinds = "numbers, booleans or text" if role == "a feature" else "numbers"
        raise InputError(f"column {column.name!r} is {role} and must hold {kinds}, but has type {column.dtype}")
    return Source(column, _to_numpy)


def floats(column: pl.Series, role: str) -> Array:
    return numbers(column, role).column.cast(pl.Float64).to_numpy()


def has_fractions(column: pl.Series) -> bool:
    values = floats(column, "a number")
    return bool((np.floor(values) < values).any())


def sided(column: pl.Series, before: list[str] | None) -> tuple[Source, list[str]]:
    """A numeric feature, and what to call it below its mean and above it, given the names from earlier batches."""
    source = numbers(column, "a feature")
    if column.null_count() == len(column) and before is not None:
        sides = before
    elif column.dtype == pl.Boolean:
        sides = ["false", "true"]
    else:
        is_flag = before in (None, ["0", "1"]) and _is_zero_or_one(source.column)
        sides = ["0", "1"] if is_flag else ["low", "high"]
    return source._replace(code=None if sides[0] == "low" else _FLAG.__getitem__), sides


def _is_zero_or_one(column: pl.Series) -> bool:
    """Whether a column of numbers has no other value. A look at its top mostly settles that."""
    if column.dtype.is_integer():
        return {column.min(), column.max()} <= {0, 1, None}
    if not all(value in (0, 1, None) or value != value for value in column.head(_GLANCE).to_list()):
        return False
    values = _to_numpy(column)
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def censoring(column: pl.Series) -> pl.Series:
    """Booleans, from a column that may also hold 0 and 1."""
    if column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Boolean)
    if not _is_zero_or_one(numbers(column, "the mark of censored outcomes").column):
        raise InputError(f"column {column.name!r} marks censored outcomes, so it must hold true and false, or 1 and 0")
    return column.cast(pl.Float64).fill_nan(None).cast(pl.Boolean)


def flags(column: pl.Series) -> Source:
    if column.dtype not in (pl.Boolean, pl.Null):
        raise InputError(f"column {column.name!r} says which rows to exclude and must be boolean, not {column.dtype}")
    return Source(column, _to_numpy, code=_FLAG.__getitem__)


def calendar(name: str, times: pl.Series) -> tuple[Source, list[str]]:
    """Codes for a part of the date, and the label of each code."""
    if times.dtype not in ((pl.Datetime,) if name == "hour" else (pl.Date, pl.Datetime)):
        raise InputError(f"the feature {name}() cannot be read from column {times.name!r} of type {times.dtype}")
    first = 0 if name == "hour" else 1

    def code(time: datetime) -> int:
        return date.weekday(time) if name == "weekday" else int(getattr(time, name)) - first

    source = Source(times, lambda run: (getattr(run.dt, name)() - first).cast(pl.UInt8).to_numpy(), code=code)
    return source, _CALENDAR[name]


def as_text(column: pl.Series) -> pl.Series:
    """A code is the same label whether it comes as 1 or 1.0."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"column {column.name!r} holds labels and cannot have type {column.dtype}")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def plain_text(column: pl.Series) -> pl.Series:
    """Like `as_text`, also where a file has spelt a whole number as 1.0."""
    texts = as_text(column)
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


def labels_of(column: pl.Series, known: list[str]) -> list[str]:
    """The labels already known, whose codes must not change, and then the column's new ones."""
    present = as_text(column if column.dtype == pl.Object else column.unique()).drop_nulls()
    if len(known) + len(present) > _MOST_LABELS:
        raise InputError(f"column {column.name!r} is a category and may have at most {_MOST_LABELS:,} labels")
    return list(dict.fromkeys([*known, *present.sort()]))


def category(column: pl.Series, labels: list[str]) -> Source:
    codes, positions = pl.Enum(labels), cache(lambda: {label: at for at, label in enumerate(labels)})

    def convert(run: pl.Series) -> Array:
        return (run if run.dtype == codes else as_text(run).cast(codes)).to_physical().cast(pl.Float32).to_numpy()

    return Source(column, convert, code=lambda label: positions()[str(label) if type(label) is int else label])


def bad_row(fault: BadRow, sources: Sequence[Source], where: Callable[[int], str], start: int = 0) -> InputError:
    """The error for a row that the core refused, with the value at fault or else all of them.

    The panel began at row `start` of the sources, and `where` names a row of them.
    """
    row, source, problem = fault.args
    row, place = start + row, where(start + row)
    if source is not None:
        column = sources[source].column
        return InputError(f"column {column.name!r} {problem}, but {place} has {show(column[row])}")
    values = ", ".join(f"{one.column.name} is {show(one.column[row])}" for one in sources[1:13])
    return InputError(f"{problem}: see {place}" + (f", where {values}" if values else ""))
