"""Finding columns in the user's tables, and joining the tables into one."""

import difflib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from .._core import InputError
from .keys import Keys, common_type, show


class _Fork:
    """Polars waits for ever in a forked child if its threads had started in the parent."""

    started = False
    stranded = False

    @classmethod
    def before(cls) -> None:
        for path in Path("/proc/self/task").glob("*/comm"):
            try:
                cls.started |= path.read_text().startswith(("polars-0", "async-executor"))
            except OSError:  # The thread has just ended.
                continue

    @classmethod
    def in_child(cls) -> None:
        cls.stranded = cls.started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_Fork.before, after_in_child=_Fork.in_child)


def as_frame(name: str, table: object) -> pl.DataFrame | pl.LazyFrame:
    if _Fork.stranded:
        raise RuntimeError(
            "this process was forked from one that had used Polars, which would hang here; start workers "
            "with multiprocessing.get_context('spawn'), or use sidebet.arrays"
        )
    if not isinstance(table, pl.DataFrame | pl.LazyFrame):
        raise InputError(f"{name} must be a Polars DataFrame or LazyFrame, got {type(table).__name__}")
    return table


def names_in(table: pl.DataFrame | pl.LazyFrame) -> list[str]:
    return table.columns if isinstance(table, pl.DataFrame) else table.collect_schema().names()


def pick(name: str, table: pl.DataFrame | pl.LazyFrame, columns: Iterable[str]) -> pl.DataFrame:
    """Just these columns, with no copy."""
    present, wanted = names_in(table), list(dict.fromkeys(columns))
    for column in wanted:
        if column not in present:
            by_lower = {other.lower(): other for other in present}
            close = difflib.get_close_matches(column.lower(), by_lower, n=1)
            hint = f"did you mean {by_lower[close[0]]!r}?" if close else f"it has {present[:20]}"
            raise InputError(f"{name} has no column {column!r}; {hint}")
    if isinstance(table, pl.LazyFrame):
        return table.select(wanted).collect()
    return pl.DataFrame([table.get_column(column) for column in wanted])


def attach(
    frame: pl.DataFrame,
    name: str,
    table: pl.DataFrame | pl.LazyFrame,
    on: Sequence[str],
    columns: Sequence[str],
    keys: Keys,
) -> tuple[pl.DataFrame, str | None]:
    """Add columns of another table, null where it has no row. Also return a complaint if no row matched."""
    other = pick(name, table, [*on, *columns])
    types = {key: common_type(frame[key], other[key], f"column {key!r} of the table and of {name}") for key in on}
    left, right = frame[list(on)].cast(pl.Schema(types)), other.cast(pl.Schema(types))
    if right[list(on)].is_duplicated().any():
        right = right.fill_nan(None).unique(maintain_order=True).drop_nulls(on)
        clash = right.filter(right[list(on)].is_duplicated())
        if clash.height:
            pair = clash.join(clash[list(on)].head(1), on=on, maintain_order="left").head(2)
            column = next(column for column in columns if pair[column].n_unique() > 1)
            raise InputError(
                f"{name} has two different values of {column!r} for {keys.place(pair, 0)} "
                f"({show(pair[column][0])} and {show(pair[column][1])})"
            )
    joined = left.join(right, on=on, how="left", maintain_order="left")[list(columns)]
    complaint = None
    if frame.height and joined.null_count().row(0) == (frame.height,) * len(columns):
        sample = keys.place(other, 0) if other.height else "no rows"
        complaint = f"{name} has no value for any row: the table has {keys.place(frame, 0)}, and {name} has {sample}"
    return frame.hstack(joined), complaint
