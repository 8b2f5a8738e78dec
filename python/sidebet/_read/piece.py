"""One frame or file of a table."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeGuard

import polars as pl

from .._core import InputError

#: A Polars, pandas or Arrow table; a path, folder or glob; a list of those; or a dict of them by model.
Tabular = Any


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What settles a text file that can be read in two ways."""

    encoding: str | None = None
    date_format: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', got {self.decimal!r}")
        for name, value in ("encoding", self.encoding), ("date_format", self.date_format):
            if not isinstance(value, str | None):
                raise InputError(f"{name} must be text, got {value!r}")


@dataclass(frozen=True, kw_only=True)
class Piece:
    name: str
    columns: Sequence[str]
    take: Callable[[list[str]], pl.DataFrame | pl.LazyFrame]
    #: The columns that hold dates or times.
    dated: Callable[[], list[str]]
    #: The columns that were the levels of a pandas index, outermost first.
    index: Sequence[str] = ()
    #: A file's columns are found whatever their letter case.
    is_file: bool = False
    #: Whether any run of its rows can be read without the rest.
    is_scanned: bool = False
    #: If it came from text, whose cells may be yet to be typed: the line of each row.
    lines: pl.Series | None = None
    #: If only the header of its text has been kept: what reads the file, each time that its cells are wanted.
    read: Callable[[], Piece] | None = None
    #: If some of its cells were read as numbers at once: what gives the same piece with all of them as text.
    as_text: Callable[[], Piece] | None = None
    #: Whether the file's form says that a point is the decimal mark.
    has_points: bool = True
    #: Whether it is a workbook, whose numbers no option can change.
    is_workbook: bool = False
    #: Columns of text that its path gives, such as `store=7/`.
    constants: Mapping[str, str | None] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame | pl.LazyFrame, **others: Any) -> Self:
        def take(columns: list[str]) -> pl.DataFrame | pl.LazyFrame:
            if isinstance(frame, pl.LazyFrame):
                return frame.select(columns)
            return pl.DataFrame([frame.get_column(column) for column in columns])

        def dated() -> list[str]:
            types = frame.collect_schema().items()
            return [name for name, dtype in types if dtype in (pl.Date, pl.Datetime) or is_period(dtype)]

        columns = frame.columns if isinstance(frame, pl.DataFrame) else frame.collect_schema().names()
        return cls(**{"name": name, "columns": columns, "take": take, "dated": dated, **others})

    def opened(self) -> Piece:
        """The same, with its cells in memory."""
        return self if self.read is None else replace(self.read(), is_file=self.is_file, constants=self.constants)

    @cached_property
    def names(self) -> dict[str, None]:
        return dict.fromkeys([*self.columns, *self.constants])

    def find(self, name: str) -> str | None:
        if name in self.names:
            return name
        alike = [other for other in self.names if folded(other) == folded(name)] if self.is_file else []
        return alike[0] if len(alike) == 1 else None

    def need(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        by_lower = {other.lower(): other for other in self.names}
        close = difflib.get_close_matches(name.lower(), by_lower, n=1)
        hint = f"did you mean {by_lower[close[0]]!r}?" if close else f"it has {list(self.names)[:20]}"
        raise InputError(f"{self.name} has no column {name!r}; {hint}")


def is_period(dtype: pl.DataType) -> TypeGuard[pl.Extension]:
    return isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period"


def folded(name: str) -> str:
    """A column's name without the differences that people do not mean."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def joined(levels: Sequence[object]) -> str:
    """One name for a column that has several levels of names, as pandas writes it to Parquet."""
    parts = tuple(str(level) for level in levels if level != "")
    return str(parts) if len(parts) > 1 else "".join(parts)


def index_name(position: int, levels: int) -> str:
    """What pandas calls an unnamed level of an index."""
    return "index" if levels == 1 else f"level_{position}"
