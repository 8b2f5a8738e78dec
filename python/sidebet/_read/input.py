"""A table that the user gave, whose columns are read and typed only when asked for."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal, Self

import polars as pl

from .._base.fork import refuse_if_forked
from .._core import InputError
from . import files
from .cells import Cells, Kind
from .dates import DateHabit
from .pandas import from_pandas, without_periods
from .piece import FileOptions, Piece, Tabular, folded

__all__ = ["RUN", "Input", "open_table", "stacked"]

#: A column that any table can give: the number of the frame or file that each row came from.
RUN = "(run)"
_MODEL = "model"
#: Files that are read at once. Some systems let a process have only 256 open.
_MOST_OPEN = 64


@dataclass(frozen=True)
class Input:
    name: str
    pieces: Sequence[Piece]
    options: FileOptions
    #: Its folder, if it is a hub's.
    hub: Path | None = None
    #: The column that holds the keys of a dict of tables.
    model: str | None = None
    #: Every column that has been picked.
    asked: dict[str, Kind] = field(default_factory=dict)
    dates: DateHabit = field(default_factory=DateHabit)

    @cached_property
    def names(self) -> list[str]:
        """The columns of any piece."""
        names = dict(self.pieces[0].names)
        for piece in self.pieces[1:]:
            known = set(map(folded, names)) if piece.names.keys() - names else None
            names |= {name: None for name in piece.names if known and folded(name) not in known}
        return list(names)

    @property
    def index(self) -> Sequence[str]:
        return self.pieces[0].index

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for piece in self.pieces for note in piece.notes))

    def dated(self) -> list[str]:
        return self.pieces[0].dated()

    def __contains__(self, name: str) -> bool:
        return any(piece.find(name) is not None for piece in self.pieces)

    @property
    def is_text(self) -> bool:
        """Whether any of its numbers are read from text."""
        return any(piece.lines is not None or piece.read is not None for piece in self.pieces)

    def stores(self, name: str) -> bool:
        """Whether a column is in the frames or files themselves, and not just in their paths."""
        return any(piece.find(name) in piece.columns for piece in self.pieces)

    def are_one(self, first: str, second: str) -> bool:
        """Whether two names find the same column."""
        return any(piece.find(first) == (piece.find(second) or False) for piece in self.pieces)

    def pick(self, kinds: Mapping[str, Kind], required: Collection[str] = ()) -> pl.DataFrame:
        """Just these columns, with no copy of a Polars frame's. Those `required` may have no empty cell in a file."""
        if not kinds:
            return pl.DataFrame()
        self.asked.update(kinds)
        pieces = [piece.opened() for piece in self.pieces]
        parts = []
        # By piece: its part, and its first row and number of rows there.
        spans = {}
        for are_cells in False, True:
            group = {run: piece for run, piece in enumerate(pieces) if (piece.lines is not None) == are_cells}
            if group:
                frames = self._collect([_columns(piece, run, kinds) for run, piece in group.items()])
                heights = [len(frame) for frame in frames]
                cells = Cells(list(group.values()), heights, self.options, self.dates)
                parts.append(cells.typed(without_periods(self.stack(frames)), kinds, required))
                for run, first, height in zip(group, accumulate(heights, initial=0), heights, strict=False):
                    spans[run] = parts[-1], first, height
        if len(parts) == 1:
            return parts[0]
        return self.stack([part.slice(first, height) for part, first, height in map(spans.__getitem__, sorted(spans))])

    def by_model(self, column: str) -> list[Self]:
        """A table for each model's folder, if this is a hub whose `column` names those. Otherwise there are none."""
        if self.hub is None or not all(column in piece.constants for piece in self.pieces):
            return []
        folders = defaultdict(list)
        for piece in self.pieces:
            folders[piece.constants[column]].append(piece)
        return [replace(self, pieces=pieces) for pieces in folders.values()]

    def peek(self, name: str, kind: Kind = "label") -> pl.Series:
        """One column, without counting it among those in use."""
        return replace(self, asked={}).pick({name: kind})[name]

    def heights(self) -> list[int]:
        """The rows of each piece."""
        frames = (piece.take(list(piece.columns[:1])).lazy().select(pl.len()) for piece in self.pieces)
        return [frame.item() for frame in self._collect(list(frames))]

    def sliced(self, heights: Sequence[int], start: int, end: int) -> Self:
        """Some of the rows, given the `heights` of the pieces."""

        def cut(piece: Piece, first: int, count: int) -> Piece:
            piece = piece.opened()
            lines = None if piece.lines is None else piece.lines.slice(first, count)
            whole_text = piece.as_text
            as_text = None if whole_text is None else lambda: cut(whole_text(), first, count)
            return replace(
                piece, take=lambda columns: piece.take(columns).slice(first, count), lines=lines, as_text=as_text
            )

        spans = zip(self.pieces, accumulate(heights, initial=0), heights, strict=False)
        pieces = [
            cut(piece, max(start - top, 0), min(end - top, height) - max(start - top, 0))
            for piece, top, height in spans
            if max(start, top) < min(end, top + height)
        ]
        return replace(self, pieces=pieces or [cut(self.pieces[0], 0, 0)], asked={})

    def like(self, blank: pl.DataFrame, take: Callable[[list[str]], pl.DataFrame]) -> Self:
        """The same table, with other rows that were picked from it and have the columns of `blank`."""
        return replace(self, pieces=[Piece.of(self.name, blank, index=self.index, take=take)], asked={})

    def holding(self, frame: pl.DataFrame) -> Self:
        """The same table, rearranged into this frame."""
        return replace(self, pieces=[Piece.of(self.name, frame, notes=self.notes)], asked={})

    def _collect(self, frames: list[pl.DataFrame | pl.LazyFrame]) -> list[pl.DataFrame]:
        lazy = [frame for frame in frames if isinstance(frame, pl.LazyFrame)]
        if not lazy:
            return [frame for frame in frames if isinstance(frame, pl.DataFrame)]
        with files.blaming(self.name, only_files=not self.pieces[0].is_file):
            groups = (lazy[first : first + _MOST_OPEN] for first in range(0, len(lazy), _MOST_OPEN))
            done = iter([frame for group in groups for frame in pl.collect_all(group)])
        return [next(done) if isinstance(frame, pl.LazyFrame) else frame for frame in frames]

    def stack(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        if len(frames) == 1:
            return frames[0]
        with files.blaming(f"the parts of {self.name} as one table"):
            return stacked(frames, "vertical_relaxed")


def stacked(frames: list[pl.DataFrame], how: Literal["vertical_relaxed", "diagonal_relaxed"]) -> pl.DataFrame:
    """Widening float32 would hide ties, and narrowing can only add some. So a column that has it anywhere gets it."""
    narrow = {name for frame in frames for name, dtype in frame.schema.items() if dtype == pl.Float32}
    floats = ([name for name, dtype in frame.schema.items() if dtype.is_float() and name in narrow] for frame in frames)
    return pl.concat(
        [frame.cast(dict.fromkeys(own, pl.Float32)) for frame, own in zip(frames, floats, strict=True)], how=how
    )


def _columns(piece: Piece, run: int, kinds: Mapping[str, Kind]) -> pl.DataFrame | pl.LazyFrame:
    found = {name: RUN if name == RUN else piece.need(name) for name in kinds}
    stored = [name for name in dict.fromkeys(found.values()) if name != RUN and name not in piece.constants]
    frame = piece.take(stored or list(piece.columns[:1]))
    if piece.as_text is not None:
        texts = {own for name, own in found.items() if own in stored and kinds[name] not in ("number", "feature")}
        if any(frame.collect_schema()[own] != pl.String for own in texts):
            frame = piece.as_text().take(stored)
    if stored == list(kinds):
        return frame
    constants = {RUN: pl.lit(run), **{name: pl.lit(value, pl.String) for name, value in piece.constants.items()}}
    columns = {name: constants[own] if own in constants else pl.col(own) for name, own in found.items()}
    return frame.with_columns(**columns).select(list(kinds))


def open_table(name: str, table: Tabular, options: FileOptions) -> Input:
    refuse_if_forked()
    if isinstance(table, Input):
        return table
    pieces = _pieces(name, table, options)
    if not pieces:
        raise InputError(f"{name} is an empty list")
    if not isinstance(table, str | os.PathLike):
        return Input(name, pieces, options, model=_MODEL if isinstance(table, Mapping) else None)
    return Input(os.fspath(table), pieces, options, files.hub_at(Path(table)))


def _pieces(name: str, table: Tabular, options: FileOptions) -> list[Piece]:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return [Piece.of(name, table)]
    if isinstance(table, str | os.PathLike):
        return files.read(os.fspath(table), options)
    if (pandas := sys.modules.get("pandas")) and isinstance(table, pandas.DataFrame | pandas.Series):
        return [from_pandas(name, pandas.DataFrame(table))]
    if hasattr(table, "__arrow_c_stream__") and not isinstance(table, pl.Series):
        with files.blaming(name):
            return [Piece.of(name, pl.DataFrame(table))]
    if isinstance(table, list | tuple):
        return [piece for at, part in enumerate(table) for piece in _pieces(f"part {at} of {name}", part, options)]
    if isinstance(table, Mapping) and table and all(isinstance(model, str) for model in table):
        parts = ((model, _pieces(f"{model!r} in {name}", part, options)) for model, part in table.items())
        return [replace(one, constants={**one.constants, _MODEL: model}) for model, some in parts for one in some]
    raise InputError(f"{name} must be a Polars, pandas or Arrow table or a path, got {type(table).__name__}")
