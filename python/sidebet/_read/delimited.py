"""CSV and its kin, as cells of text. In a large file, columns of plain decimals are read as numbers at once."""

import csv
import gzip
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import polars as pl

from .. import _core
from .._core import InputError
from .cells import THOUSANDS
from .header import HEAD, Header
from .piece import FileOptions, Piece

_MOST_BYTES = 4 << 30
#: Among equally good ones the first wins, so that decimal commas are not taken for separators.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"(-?\d+(\.\d+)?(e[-+]?\d+)?)?")
#: Enough to hold the head of any file.
_HEAD_BYTES = 1 << 22
#: In a file of this size or more, columns that plainly hold decimals are read as numbers at once.
LARGE_BYTES = 1 << 22


def read_delimited(path: Path, options: FileOptions) -> Piece:
    return _read_cells(*_opened(path, options), options)


def read_header(path: Path, options: FileOptions, read: Callable[[], Piece]) -> Piece:
    """A piece that holds no cells, and that gets them from `read` whenever they are wanted."""
    body, header, _, notes = _opened(path, options)
    return Piece(
        name=body.name,
        columns=list(header.names.values()),
        take=lambda columns: read().take(columns),
        dated=lambda: read().dated(),
        index=header.index,
        notes=[*notes, *header.notes(body.name)],
        read=read,
    )


def _opened(path: Path, options: FileOptions) -> tuple[_Body, Header, list[list[str]], list[str]]:
    """The body of a file, its header, the first rows below that, and any note on its encoding."""
    data, encoding = _in_utf8(path, options.encoding)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    name = str(path)
    top = data[:_HEAD_BYTES].decode(errors="ignore")
    separator = max(_SEPARATORS, key=lambda separator: _regularity(top, separator))
    head = list(islice(_rows(name, top, separator), HEAD))
    header = Header.find(name, [row for _, row in head])
    last, names = head[header.rows.stop - 1]
    body = _Body(name, data, separator, above=last, width=len(names), named=1 + max(header.names))
    notes = [] if options.encoding or encoding.startswith("UTF") else [f"{name} was read as {encoding}"]
    return body, header, [row for _, row in head[header.rows.stop :]], notes


def _read_cells(body: _Body, header: Header, top: list[list[str]], notes: list[str], options: FileOptions) -> Piece:
    def piece_of(cells: pl.DataFrame, lines: pl.Series) -> Piece:
        return header.piece(body.name, cells, lines, has_points=body.separator == ",", notes=notes)

    if len(body.data) >= LARGE_BYTES and options.decimal != ",":
        decimals = _decimal_columns(top)
        if decimals and (grid := body.regular(decimals)):
            return replace(piece_of(*grid), as_text=cache(lambda: piece_of(*body.as_text())))
    return piece_of(*body.as_text())


def _decimal_columns(rows: list[list[str]]) -> set[int]:
    """Those that hold only numbers with a point, of which some show that it is no mark of thousands."""

    def holds_decimals(cells: Sequence[str]) -> bool:
        pointed = [cell for cell in cells if "." in cell]
        return all(map(_NUMBER.fullmatch, cells)) and not all(re.match(THOUSANDS, cell) for cell in pointed)

    return {position for position, cells in enumerate(zip(*rows, strict=False)) if holds_decimals(cells)}


def bytes_of(path: Path) -> bytes:
    """The contents of a text file, which may be compressed."""
    is_packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if is_packed else path.open("rb") as file:
        data = b"" if path.stat().st_size > _MOST_BYTES else file.read(_MOST_BYTES if is_packed else -1)
        if file.read(1):
            raise InputError(f"{path} is over {_MOST_BYTES >> 30} GB, the limit for text; split it or use Parquet")
    return data


def _in_utf8(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """The text of a file with its accents composed, and the name of the encoding that it had."""
    data = bytes_of(path)
    if encoding is None and data.isascii() and b"\0" not in data[:HEAD]:
        return data, "UTF-8"
    text, encoding = _decode(path, data, encoding)
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff")).encode(), encoding


def _decode(path: Path, data: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is not None:
        try:
            return data.decode(encoding), encoding
        except (LookupError, UnicodeError) as error:
            raise InputError(f"cannot read {path} as {encoding}: {error}") from None
    text, encoding, is_malformed = _core.decode(data)
    if is_malformed or "\0" in text[:HEAD].rstrip("\0"):
        raise InputError(f"{path} is not text in {encoding}, which it looks most like; pass encoding=")
    return text, encoding


def _rows(name: str, text: str, separator: str, above: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it ends."""
    reader, last = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            yield above + (last := reader.line_num), row
    except csv.Error:
        raise InputError(
            f"line {above + last + 1} of {name} has an unclosed quote or a cell that is too long"
        ) from None


def _regularity(text: str, separator: str) -> int:
    """How many lines of the head this separator splits into the commonest number of cells."""
    rows = (line.split('"')[::2] for line in text.split("\n", HEAD)[:HEAD])
    widths = Counter(sum(part.count(separator) for part in unquoted) for unquoted in rows)
    return max((lines for width, lines in widths.items() if width), default=0)


#: Some cells, and the line of each row.
_Grid = tuple[pl.DataFrame, pl.Series]


@dataclass(frozen=True)
class _Body:
    """The rows of a file that are below its header."""

    name: str
    #: The whole file, whose first `above` lines are not of the body.
    data: bytes = field(repr=False)
    separator: str
    above: int
    #: A row has `width` cells, of which the first `named` have names.
    width: int
    named: int

    def as_text(self) -> _Grid:
        return self.regular(decimals=()) or self._row_by_row()

    def regular(self, decimals: Collection[int]) -> _Grid | None:
        """If each line is one whole row. The columns at these positions must hold numbers, and the others are text."""
        data, separator = self.data, self.separator
        schema = {str(at): pl.Float64 if at in decimals else pl.String for at in range(self.width)}
        try:
            cells = pl.read_csv(data, has_header=False, skip_lines=self.above, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None  # It does not say where.
        # Polars pads short rows, and does not count lines. These checks show that neither matters here.
        if data.find(b'"', self._start) >= 0 or cells.to_series(-1).has_nulls():
            lines = data.count(b"\n", self._start) + (not data.endswith(b"\n"))
            has_spaced_quotes = data.find(f'{separator} "'.encode(), self._start) >= 0
            if cells.height != lines or has_spaced_quotes or not self._is_rectangle(cells):
                return None
        return cells, pl.int_range(self.above + 1, self.above + 1 + cells.height, eager=True)

    @cached_property
    def _start(self) -> int:
        return sum(map(len, islice(io.BytesIO(self.data), self.above)))

    def _is_rectangle(self, cells: pl.DataFrame) -> bool:
        """Whether every line that is not empty has all its separators."""
        if not cells.to_series(-1).has_nulls():
            return True
        text = self.data[self._start :].decode()
        inside = pl.col(pl.String).str.count_matches(self.separator, literal=True).sum()
        quoted = sum(column.item() for column in cells.select(inside)) if '"' in text else 0
        empty = pl.Series([text]).str.split("\n").list.count_matches("").item() - text.endswith("\n")
        return bool(text.count(self.separator) - quoted == (cells.height - empty) * (cells.width - 1))

    def _row_by_row(self) -> _Grid:
        name, named = self.name, self.named
        rows, numbers = [], []
        for line, row in _rows(name, self.data[self._start :].decode(), self.separator, self.above):
            if not any(map(str.strip, row)):
                continue
            if len(row) < named or any(map(str.strip, row[self.width :])):
                start = self.separator.join(row)[:60]
                raise InputError(f"line {line} of {name} has {len(row)} cells, but the header has {named}: {start!r}")
            rows.append(row[:named])
            numbers.append(line)
        schema = {str(position): pl.String for position in range(named)}
        return pl.DataFrame(rows, schema, orient="row"), pl.Series(numbers, dtype=pl.Int64)
