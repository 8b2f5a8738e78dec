"""Finding the table in a grid of text, below any title and however many rows its column names take."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from .._core import InputError
from .piece import Piece, index_name, joined

#: The rows in which the column names are looked for.
HEAD = 60
#: With points it takes all three parts, since 1234.5 is a number.
_DATE = re.compile(r"\d{4}[-/]\d\d?([-/.T ]|$)|\d{4}\.\d\d?\.\d|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2}")
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    #: By position. A column with no name is left out, unless it comes first, as an index of pandas does.
    names: dict[int, str]
    #: The rows that it takes.
    rows: range
    index: list[str]

    @classmethod
    def find(cls, file: str, head: Sequence[Row]) -> Header:
        filled = [{position for position, cell in enumerate(row) if cell.strip()} for row in head]
        counts, rows = Counter(position for row in filled for position in row), sum(map(bool, filled))
        if not rows:
            raise InputError(f"{file} is empty")
        used = sorted(position for position, count in counts.items() if 2 * count >= rows) or sorted(counts)
        widest = max(map(len, filled))

        def is_full(row: set[int]) -> bool:
            holes = [at for at in used if at > min(row, default=0) and at not in row]
            return 2 * len(row) > min(widest, len(used)) and 4 * len(holes) <= len(row)

        most = next(at for at, row in enumerate(filled) if len(row) == widest)
        start = next((at for at, row in enumerate(filled) if is_full(row) or _has_levels(filled[at:], used)), most)
        named, end = sorted(filled[start]), start + 1
        unnamed = [position for position in used if position < named[0]]
        while unnamed and end < len(filled) and filled[end] == filled[start]:
            end += 1
        names = {at: joined([row[at].strip() for row in head[start:end]]) for at in named}
        index = {at: index_name(level, len(unnamed)) for level, at in enumerate(unnamed)}
        if end > start + 1 and end < len(filled) and filled[end] and filled[end].issubset(unnamed):
            index |= {at: head[end][at].strip() for at in filled[end]}
            end += 1
        names = index | names
        if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
            raise InputError(f"{file} has two columns named {repeated[0]!r} in its header, on line {start + 1}")
        return cls(names, range(start, end), list(index.values()))

    def notes(self, file: str) -> list[str]:
        return [f"the header of {file} is on line {self.rows.start + 1}"] if self.rows.start else []

    def piece(self, file: str, body: pl.DataFrame, lines: pl.Series, *, has_points: bool, notes: list[str]) -> Piece:
        """`body` is the grid below the header, and `lines` numbers its rows."""
        frame = pl.DataFrame([body.to_series(at).alias(name) for at, name in self.names.items()])
        blank = _blank_rows(frame)
        if len(blank):
            kept = pl.repeat(True, frame.height, eager=True).scatter(blank, False)
            frame, lines = frame.filter(kept), lines.filter(kept)

        def dated() -> list[str]:
            texts = frame.select(pl.col(pl.String))
            return [column.name for column in texts if len(column) and _DATE.match((column[0] or "").strip())]

        facts = {"index": self.index, "lines": lines, "has_points": has_points, "notes": [*notes, *self.notes(file)]}
        return Piece.of(file, frame, dated=dated, **facts)


def _has_levels(filled: Sequence[set[int]], used: list[int]) -> bool:
    """Whether these rows open with levels of column names, which pandas writes to the right of its index."""
    return len(filled) > 1 and bool(filled[0]) and filled[0] == filled[1] and min(filled[0]) > used[0]


def _blank_rows(frame: pl.DataFrame) -> pl.Series:
    """The positions of the rows that have nothing in any cell. Numbers are looked at first, as that is quickest."""
    rows = pl.int_range(frame.height, eager=True)
    for column in sorted(frame, key=lambda column: column.dtype == pl.String):
        cells = column if len(rows) == len(column) else column[rows]
        rows = rows.filter(cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null())
    return rows
