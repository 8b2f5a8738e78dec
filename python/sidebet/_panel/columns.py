"""Turning columns into arrays that the engine reads, in place where their type and layout allow."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._base.columns import checked_numbers, is_zero_or_one, label_texts
from .._core import BadRow, InputError
from .._schema.keys import show

#: What results call the rows in which a feature has no value.
BLANK_LABEL = "(blank)"
_NATIVE = (pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.UInt8)
#: Codes must be exact in single precision.
_MOST_LABELS = 2**24
_FLAG: dict[Any, float] = {False: 0.0, True: 1.0, None: float("nan")}
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTHS = "January February March April May June July August September October November December"
_CALENDAR = {"weekday": _WEEKDAYS, "month": _MONTHS.split(), "hour": [str(hour) for hour in range(24)]}


class PanelColumn(NamedTuple):
    """A column of a frame, and how to convert any run of its rows for a panel."""

    column: pl.Series
    convert: Callable[[pl.Series], Array]
    #: Whether converting needs no copy, provided the column is in one piece and has no nulls.
    native: bool = False
    #: Converts one value, if it is no number as it is. It raises KeyError or TypeError for one that needs a table.
    code: Callable[[Any], float] | None = None

    def values(self) -> Array:
        """The whole column, converted."""
        return self.convert(self.column)

    @property
    def copies(self) -> bool:
        return not self.native or self.column.n_chunks() > 1 or self.column.has_nulls()


def _to_numpy(column: pl.Series) -> Array:
    """Nulls become NaN. Float32 stays so, since its precision decides what is a tie."""
    dtype = column.dtype
    if column.has_nulls():
        return column.cast(dtype if dtype == pl.Float32 else pl.Float64).fill_null(np.nan).to_numpy()
    if not isinstance(dtype, _NATIVE):
        column = column.cast(pl.UInt8 if dtype == pl.Boolean else pl.Float64)
    return column.to_numpy()


def number_column(column: pl.Series, role: str) -> PanelColumn:
    return PanelColumn(checked_numbers(column, role), _to_numpy, native=isinstance(column.dtype, _NATIVE))


def sided_column(column: pl.Series, before: list[str] | None) -> tuple[PanelColumn, list[str]]:
    """A numeric feature, and what to call it below its mean and above it, given the names from earlier batches."""
    numbers = number_column(column, "a feature")
    if column.null_count() == len(column) and before is not None:
        sides = before
    elif column.dtype == pl.Boolean:
        sides = ["false", "true"]
    else:
        is_flag = before in (None, ["0", "1"]) and is_zero_or_one(numbers.column)
        sides = ["0", "1"] if is_flag else ["low", "high"]
    return numbers._replace(code=None if sides[0] == "low" else _FLAG.__getitem__), sides


def flag_column(column: pl.Series) -> PanelColumn:
    if column.dtype not in (pl.Boolean, pl.Null):
        raise InputError(f"column {column.name!r} says which rows to exclude and must be boolean, not {column.dtype}")
    return PanelColumn(column, _to_numpy, code=_FLAG.__getitem__)


def calendar_column(name: str, times: pl.Series) -> tuple[PanelColumn, list[str]]:
    """Codes for a part of the date, and the label of each code."""
    if times.dtype not in ((pl.Datetime,) if name == "hour" else (pl.Date, pl.Datetime)):
        raise InputError(f"the feature {name}() cannot be read from column {times.name!r} of type {times.dtype}")
    first = 0 if name == "hour" else 1

    def code(time: datetime) -> int:
        return date.weekday(time) if name == "weekday" else int(getattr(time, name)) - first

    codes = PanelColumn(times, lambda run: (getattr(run.dt, name)() - first).cast(pl.UInt8).to_numpy(), code=code)
    return codes, _CALENDAR[name]


def labels_of(column: pl.Series, known: list[str]) -> list[str]:
    """The labels already known, whose codes must not change, and then the column's new ones."""
    present = label_texts(column if column.dtype == pl.Object else column.unique()).drop_nulls()
    if len(known) + len(present) > _MOST_LABELS:
        raise InputError(f"column {column.name!r} is a category and may have at most {_MOST_LABELS:,} labels")
    return list(dict.fromkeys([*known, *present.sort()]))


def category_column(column: pl.Series, labels: list[str]) -> PanelColumn:
    codes, positions = pl.Enum(labels), cache(lambda: {label: at for at, label in enumerate(labels)})

    def convert(run: pl.Series) -> Array:
        return (run if run.dtype == codes else label_texts(run).cast(codes)).to_physical().cast(pl.Float32).to_numpy()

    return PanelColumn(column, convert, code=lambda label: positions()[str(label) if type(label) is int else label])


def lone_class_column(column: pl.Series, label: str) -> PanelColumn:
    """0 for this label, and 1 for any other."""
    return PanelColumn(
        column,
        lambda run: (label_texts(run) != label).cast(pl.Float32).to_numpy(),
        code=lambda given: float(str.__ne__(given, label)),
    )


def bad_row(fault: BadRow, columns: Sequence[PanelColumn], where: Callable[[int], str], start: int = 0) -> InputError:
    """The error for a row that the core refused, with the value at fault or else all of them.

    The panel began at row `start` of the columns, and `where` names a row of them.
    """
    row, position, problem = fault.args
    row += start
    place = where(row)
    if position is not None:
        column = columns[position].column
        return InputError(f"column {column.name!r} {problem}, but {place} has {show(column[row])}")
    values = ", ".join(f"{one.column.name} is {show(one.column[row])}" for one in columns[1:13])
    return InputError(f"{problem}: see {place}" + (f", where {values}" if values else ""))
