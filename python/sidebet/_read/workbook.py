"""A sheet of a workbook, as cells of text."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from .._core import InputError
from .header import HEAD, Header
from .piece import Piece

_MIDNIGHT = " 00:00:00"


def read_workbook(path: Path, sheet: str | None) -> Piece:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        if sheet is None:
            tops = (book.load_sheet(name, header_row=None, n_rows=HEAD) for name in book.sheet_names)
            filled = [top.name for top in tops if min(top.height, top.width) > 1 and top.visible == "visible"]
            if len(filled) > 1:
                raise InputError(f"{path} has the sheets {filled}; name one, as in {path}#{filled[0]}")
            sheet = [*filled, *book.sheet_names][0]
        if sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}; it has {book.sheet_names}")
        texts = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string"))
        floats = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float"))
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {path} as a workbook: {str(error).splitlines()[0]}") from None
    grid = pl.DataFrame([_in_full(text, number) for text, number in zip(texts, floats, strict=True)])
    header = Header.find(str(path), grid.head(HEAD).fill_null("").rows())
    body = pl.DataFrame([_without_midnights(column) for column in grid.slice(header.rows.stop)])
    lines = pl.int_range(header.rows.stop + 1, grid.height + 1, eager=True)
    return replace(header.piece(str(path), body, lines, has_points=True, notes=[]), is_workbook=True)


def _in_full(text: pl.Series, number: pl.Series) -> pl.Series:
    """fastexcel writes numbers to nine decimals, which could make or break a tie."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text.str.normalize("NFC"))


def _without_midnights(column: pl.Series) -> pl.Series:
    """A workbook does not tell dates from times."""
    dates = column.str.strip_suffix(_MIDNIGHT)
    return column if dates.str.contains(":", literal=True).any() else dates
