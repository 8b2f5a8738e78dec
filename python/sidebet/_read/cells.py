"""Giving cells of text a type. The role of a column decides it, and every cell must fit."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import polars as pl

from .._core import MAX_LEVELS, InputError
from .dates import DateHabit, read_times
from .piece import FileOptions, Piece

#: A "feature" is numbers or booleans if all its cells are, and otherwise labels.
Kind = Literal["label", "time", "number", "flag", "feature"]

_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"]
_BOOLEANS = {"true": True, "false": False}
_FLAGS = _BOOLEANS | {"yes": True, "no": False, "1": True, "0": False, "1.0": True, "0.0": False}
_WITH_UNIT = r"^(\p{Sc} ?[-\d.,]+|[-\d.,]+ ?[%\p{Sc}]|-?\d+[.,]\d+ ?\p{L}{1,3})$"
THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"
_WHICH_MARK = ", where the mark may be for decimals or for thousands; pass decimal='.' or decimal=','"
#: Rows that are looked at first, to rule out a decimal mark cheaply.
_GLANCE = 1000


@dataclass(frozen=True)
class Cells:
    """Where the rows of a frame came from, and how to read them."""

    pieces: Sequence[Piece]
    heights: Sequence[int]
    options: FileOptions
    dates: DateHabit

    def typed(self, frame: pl.DataFrame, kinds: Mapping[str, Kind], required: Collection[str]) -> pl.DataFrame:
        """Typed tables keep their types, apart from times that are text."""
        first = self.pieces[0]

        def is_text(name: str, dtype: pl.DataType) -> bool:
            if kinds[name] == "time":
                return dtype in (pl.String, pl.Categorical, pl.Enum) or bool(
                    self.options.date_format and dtype.is_integer()
                )
            return dtype == pl.String and (first.lines is not None or first.find(name) in first.constants)

        columns = zip(frame.columns, frame.dtypes, strict=True)
        texts = {name: frame[name].cast(pl.String) for name, dtype in columns if is_text(name, dtype)}
        if not texts:
            return frame
        typed = {name: _tidied(texts[name], self._label) for name in texts if kinds[name] == "label"}
        typed |= {name: self._flag(texts[name]) for name in texts if kinds[name] == "flag"}
        times = [_tidied(texts[name], present) for name in texts if kinds[name] == "time"]
        typed |= read_times(times, self.options.date_format, self.dates, self.refuse)
        has_decimals = first.lines is not None and pl.Float64 in frame.dtypes
        typed |= self._numbers([texts[name] for name in texts if name not in typed], kinds, has_decimals=has_decimals)
        for name in required:
            if name in typed and typed[name].has_nulls():
                advice = "; if cells are merged, fill each of them" * first.is_workbook
                raise InputError(
                    f"column {name!r} is a key and is empty in {self.place(typed[name].is_null())}{advice}"
                )
        return frame.with_columns(**typed)

    def place(self, where: pl.Series) -> str:
        """The first row for which `where` is true."""
        row, starts = where.arg_true()[0], [0, *accumulate(self.heights)]
        number = bisect_right(starts, row) - 1
        piece, row = self.pieces[number], row - starts[number]
        return (f"row {row}" if piece.lines is None else f"line {piece.lines[row]}") + f" of {piece.name}"

    def refuse(self, column: pl.Series, wrong: pl.Series, rule: str, advice: str = "") -> InputError:
        value = column.filter(wrong)[0]
        return InputError(f"column {column.name!r} {rule}, but {self.place(wrong)} has {value[:60]!r}{advice}")

    def _label(self, column: pl.Series) -> pl.Series:
        """Only an empty cell is missing: NA may be Namibia."""
        column = column.str.replace_all("\u00a0", " ", literal=True).str.strip_chars(" \t\n\0")
        return column.set(column == "", None) if (column == "").any() else column

    def _flag(self, column: pl.Series) -> pl.Series:
        flags = _words(column := present(column), _FLAGS)
        if (wrong := _failed(column, flags)).any():
            raise self.refuse(column, wrong, "must hold true or false")
        return flags

    def _numbers(
        self, columns: list[pl.Series], kinds: Mapping[str, Kind], *, has_decimals: bool
    ) -> dict[str, pl.Series]:
        """The columns share one decimal mark, so any of them may settle which. So may others that were read already."""
        may_guess = self.options.decimal != ","
        has_points = all(piece.is_workbook or (piece.has_points and may_guess) for piece in self.pieces)
        typed, marked = {}, []
        for column in columns:
            if (plain := _plain(column)) is None or (plain.dtype.is_float() and not has_points):
                column = present(column)
                plain = _unmarked(column)
            if plain is not None:
                self._refuse_mixed_thousands(column, plain)
                typed[column.name] = plain
            elif kinds[column.name] == "feature" and _are_labels(column):
                typed[column.name] = self._label(column)
            else:
                marked.append(column)
        if marked:
            marked += [present(column) for column in columns if has_points and _is_float(typed.get(column.name))]
        marks = "." if has_decimals else ".," if may_guess else ",."
        return typed | self._marked(marked, kinds, marks)

    def _refuse_mixed_thousands(self, text: pl.Series, numbers: pl.Series) -> None:
        """Whatever writes 987 beside 1.200 means 1200, since with decimals it would have written 987.000 or 1.2."""
        if self.options.decimal is not None or not numbers.dtype.is_float():
            return
        if not (numbers.abs() >= 100).any():
            return
        for cells in text.head(_GLANCE), text:
            has_point = cells.str.contains(".", literal=True)
            if not cells.filter(has_point).str.contains(THOUSANDS).all():
                return
        is_padded = has_point & text.str.ends_with("0")
        if is_padded.any() and (numbers.filter(~has_point).abs() >= 100).any():
            raise self.refuse(text, is_padded, "must hold numbers that can be read in one way", _WHICH_MARK)

    def _marked(self, columns: list[pl.Series], kinds: Mapping[str, Kind], candidates: str) -> dict[str, pl.Series]:
        def failures(mark: str) -> int:
            tops = (column.head(_GLANCE) for column in columns)
            return sum(_parse(top, mark).null_count() for top in tops)

        counts = {mark: failures(mark) for mark in candidates}
        marks = [mark for mark, count in counts.items() if count == min(counts.values())]
        readings = [[_parse(column, mark) for column in columns] for mark in marks]

        def is_whole(reading: list[pl.Series]) -> bool:
            return not any(_failed(text, typed).any() for text, typed in zip(columns, reading, strict=True))

        whole = list(filter(is_whole, readings))
        for at, column in enumerate(columns):
            if not whole and (wrong := _failed(column, readings[0][at])).any():
                advice = f"; if it holds labels, use category({column.name!r})" * (kinds[column.name] == "feature")
                raise self.refuse(column, wrong, "must hold numbers", advice)
            if len(whole) > 1 and self.options.decimal is None and (differs := whole[0][at] != whole[1][at]).any():
                text = column.filter(differs)[0]
                if "," in text or not all(piece.has_points for piece in self.pieces):
                    raise self.refuse(column, differs, "must hold numbers that can be read in one way", _WHICH_MARK)
        return {column.name: column for column in whole[0]}


def present(column: pl.Series) -> pl.Series:
    """Without spaces at the ends, and with null for each way of writing that a value is missing."""
    column = column.str.strip_chars()
    short = column.filter(column.str.len_bytes() <= 4).unique()
    missing = short.filter(short.str.to_lowercase().is_in(_MISSING))
    return column.set(column.is_in(missing.implode()), None) if len(missing) else column


def _tidied(keys: pl.Series, tidy: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Keys have few distinct values, and mostly those need no tidying."""
    distinct = keys.unique()
    return keys if tidy(distinct).equals(distinct) else tidy(keys)


def _is_float(column: pl.Series | None) -> bool:
    return column is not None and column.dtype.is_float()


def _failed(text: pl.Series, typed: pl.Series) -> pl.Series:
    return typed.is_null() & text.is_not_null()


def _words(column: pl.Series, meanings: dict[str, bool]) -> pl.Series:
    return column.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def _plain(column: pl.Series) -> pl.Series | None:
    """The column, if it is written as Polars would write numbers."""
    top = column.head(_GLANCE)
    for dtype in pl.Int64, pl.Float64:
        if not _failed(top, top.cast(dtype, strict=False)).any():
            typed = column.cast(dtype, strict=False)
            if typed.null_count() == column.null_count():
                return typed
    return None


def _unmarked(column: pl.Series) -> pl.Series | None:
    """The column, if it is whole numbers or booleans."""
    first = column.drop_nulls().head(1)
    if len(first) and first[0].lower() in _BOOLEANS:
        typed = _words(column, _BOOLEANS)
    else:
        typed = column.cast(pl.Int64, strict=False)
    return typed if typed.null_count() == column.null_count() else None


def _are_labels(column: pl.Series) -> bool:
    """Codes such as 0, a and b are labels. Prices with a unit, or with one stray word among them, are not."""
    values = column.drop_nulls().unique()
    if 2 * values.str.contains(_WITH_UNIT).sum() > len(values):
        return False
    numbers = _parse(values, ".").fill_null(_parse(values, ",")).drop_nulls()
    are_codes = len(numbers) <= MAX_LEVELS and (numbers == numbers.floor()).all()
    return len(numbers) < len(values) and (are_codes or 2 * len(numbers) < len(values))


def _parse(column: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark and perhaps the other between thousands, and null for anything else."""
    if mark == "." and (plain := column.cast(pl.Float64, strict=False)).null_count() == column.null_count():
        return plain
    other = "," if mark == "." else "."
    text, gap = pl.col("text").str.replace("[\u2212\u2013]", "-"), f"[{other} '\u00a0\u202f]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{mark}]\d*)?$")
    bare = pl.when(grouped).then(text.str.replace_all(gap, "")).when(~text.str.contains(other, literal=True)).then(text)
    number = bare.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    return column.to_frame("text").select(number).to_series().alias(column.name)
