"""The series that a user names."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._base.words import first_few
from .._core import InputError
from .._read.input import open_table
from .._read.piece import FileOptions

_WORDS_FOR_TOTAL = "totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|итого|всего|合计|总计|合計"
_TOTAL = rf"(?i)^\W*((grand|sub|overall)[-_ ]?)?({_WORDS_FOR_TOTAL})( g[eé]n[eé]ral)?\W*$|\s(sub)?total$"


def keys_named_by(ids: Any, keys: pl.DataFrame) -> list[tuple[Any, ...]]:
    """`ids` is a key, a list of them or a frame with the key columns. A key of several columns is a tuple."""
    if not keys.width:
        raise InputError(f"there is only one series, so it takes no ids, got {ids!r}")
    if hasattr(ids, "columns"):
        ids = open_table("ids", ids, FileOptions()).pick(dict.fromkeys(keys.columns, "label")).rows()
    is_one_tuple = isinstance(ids, tuple) and keys.width > 1 and not any(map(_is_collection, ids))
    many = ids if _is_collection(ids) and not is_one_tuple else [ids]
    wanted = [tuple(key) if _is_collection(key) else (key,) for key in many]
    for key in wanted:
        if len(key) != keys.width or any(map(_is_collection, key)) or not _is_hashable(key):
            raise unknown_series(key, keys)
    return list(dict.fromkeys(wanted))


def is_among(keys: pl.DataFrame, ids: Any, *, strict: bool = False) -> Array:
    """Which of these keys `ids` names, by value or as text. If `strict`, it may name no other."""
    wanted = {tuple(map(str, key)): key for key in keys_named_by(ids, keys)}
    # Only a few rows are likely to pass the first column, and the rest is done for those alone.
    first, firsts = keys.to_series(), {key[0] for key in wanted}
    likely = [value for value in first.unique() if str(value) in firsts]
    rows = first.is_in(pl.Series(likely, dtype=first.dtype).implode()).arg_true().to_numpy()
    texts = [tuple(map(str, key)) for key in keys[rows].iter_rows()]
    for text in wanted.keys() - set(texts) if strict else ():
        raise unknown_series(wanted[text], keys)
    is_named = np.zeros(keys.height, bool)
    is_named[rows] = [text in wanted for text in texts]
    return is_named


def totals_among(keys: pl.DataFrame) -> Iterator[str]:
    """A spreadsheet's row of totals becomes a series if it has a date. It may be a real one, so it is only named."""
    for column in keys.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum()):
        names = column.cast(pl.String)
        totals = names.filter(names.str.contains(_TOTAL)).unique().sort().to_list()
        if totals:
            yield (
                f"{column.name} {first_few(list(map(repr, totals)))} is tested as a series, but may be a total of "
                "the others. If it is, leave its rows out."
            )


def unknown_series(key: tuple[Any, ...], keys: pl.DataFrame) -> InputError:
    return InputError(f"no series has {keys.columns} equal to {key}; the first is {keys.row(0)}")


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
