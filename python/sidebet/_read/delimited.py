"""CSV and its kin, as cells of text."""

import csv
import gzip
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from .. import _core
from .._core import InputError
from .header import HEAD, Header
from .piece import FileOptions, Piece

_MOST_BYTES = 4 << 30
#: Among equally good ones the first wins, so that decimal commas are not taken for separators.
_SEPARATORS = "\t;|,"
#: Enough text to hold the head of any file.
_HEAD_CHARACTERS = 1 << 22


def read_delimited(path: Path, options: FileOptions) -> Piece:
    text, encoding = _decode(path, options.encoding)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text, name = unicodedata.normalize("NFC", text.removeprefix("\ufeff")), str(path)
    top = text[:_HEAD_CHARACTERS]
    separator = max(_SEPARATORS, key=lambda separator: _regularity(top, separator))
    head = list(islice(_rows(name, top, separator), HEAD))
    header = Header.find(name, [row for _, row in head])
    last, row = head[header.rows.stop - 1]
    body = text.split("\n", last)[last:]
    cells, lines = _body(name, "".join(body), separator, last, len(row), 1 + max(header.names))
    notes = [] if options.encoding or encoding.startswith("UTF") else [f"{name} was read as {encoding}"]
    return header.piece(name, cells, lines, has_points=separator == ",", notes=notes)


def bytes_of(path: Path) -> bytes:
    """The contents of a text file, which may be compressed."""
    is_packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if is_packed else path.open("rb") as file:
        data = b"" if path.stat().st_size > _MOST_BYTES else file.read(_MOST_BYTES if is_packed else -1)
        if file.read(1):
            raise InputError(f"{path} is over {_MOST_BYTES >> 30} GB, the limit for text; split it or use Parquet")
    return data


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text of a file, and the name of its encoding."""
    if encoding is not None:
        try:
            return bytes_of(path).decode(encoding), encoding
        except (LookupError, UnicodeError) as error:
            raise InputError(f"cannot read {path} as {encoding}: {error}") from None
    text, encoding, is_malformed = _core.decode(bytes_of(path))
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


def _body(name: str, text: str, separator: str, above: int, width: int, named: int) -> tuple[pl.DataFrame, pl.Series]:
    """The cells below the header, and the line of each row. `named` of its `width` cells have names."""
    schema = {str(position): pl.String for position in range(width)}
    try:
        cells = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=schema)
        # Polars pads short rows, and does not count lines. These totals show that neither matters here.
        lines = text.count("\n") + (not text.endswith("\n"))
        has_spaced_quotes = '"' in text and f'{separator} "' in text
        if cells.height == lines and not has_spaced_quotes and _is_rectangle(cells, text, separator):
            return cells, pl.int_range(above + 1, above + 1 + lines, eager=True)
    except pl.exceptions.PolarsError:
        pass  # It does not say where.
    rows, numbers = [], []
    for line, row in _rows(name, text, separator, above):
        if not any(map(str.strip, row)):
            continue
        if len(row) < named or any(map(str.strip, row[width:])):
            start = separator.join(row)[:60]
            raise InputError(f"line {line} of {name} has {len(row)} cells, but the header has {named}: {start!r}")
        rows.append(row[:named])
        numbers.append(line)
    return pl.DataFrame(rows, dict(islice(schema.items(), named)), orient="row"), pl.Series(numbers, dtype=pl.Int64)


def _is_rectangle(cells: pl.DataFrame, text: str, separator: str) -> bool:
    """Whether every line that is not empty has all its separators."""
    if not cells.to_series(-1).has_nulls():
        return True
    quoted = sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0)) if '"' in text else 0
    empty = pl.Series([text]).str.split("\n").list.count_matches("").item() - text.endswith("\n")
    return bool(text.count(separator) - quoted == (cells.height - empty) * (cells.width - 1))
