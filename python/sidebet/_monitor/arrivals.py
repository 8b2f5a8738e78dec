"""Putting a batch together with the rows that were waiting."""

import polars as pl

from .. import _tables
from .._core import InputError
from .._gather import Gathered
from .._plan import Options


def with_waiting(gathered: Gathered, waiting: pl.DataFrame, options: Options) -> pl.DataFrame:
    """A batch with its keys typed as in the first, followed by the waiting rows that it does not bring again."""
    keys, outcome = gathered.mapping.keys, gathered.mapping.outcome
    batch = gathered.frame if gathered.frame.width else waiting.clear()
    batch = batch.with_columns(retyped(batch[name], waiting[name]) for name in keys.columns)
    if waiting.is_empty():
        return batch
    if gathered.outcomes is not None:
        arrived = gathered.outcomes.attach(waiting.drop(outcome), keys).frame[outcome]
        waiting = waiting.with_columns(pl.Series.fill_null(*_alike(arrived, waiting[outcome])))
    if batch.is_empty():
        return waiting
    parts = [_alike(batch[name], waiting[name]) for name in batch.columns]
    batch, waiting = (pl.DataFrame([pair[index] for pair in parts]) for index in (0, 1))
    # An outcome on any row settles every forecast of that time, and the latest word wins. A payoff is its row's alone.
    for name, on in ({outcome: keys.of_outcomes} | dict.fromkeys(options.worked_out, keys.columns)).items():
        waiting = waiting.update(batch.select(*on, name).drop_nulls().unique(on, keep="first"), on=on)
        if batch[name].has_nulls():
            known = waiting.select(*on, name).drop_nulls().unique(on)
            earlier = batch[on].join(known, on, "left", maintain_order="left")[name]
            batch = batch.with_columns(batch[name].fill_null(earlier))
    return pl.concat([batch, waiting.join(batch, on=batch.columns, how="anti", nulls_equal=True)])


def _alike(new: pl.Series, waiting: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column of a batch and of the waiting rows in one type, with null for NaN."""
    new, waiting = (part.fill_nan(None) if part.dtype in (pl.Float32, pl.Float64) else part for part in (new, waiting))
    empty = [part.null_count() == len(part) for part in (new, waiting)]
    if any(empty):
        dtype = waiting.dtype if empty[0] and not empty[1] else new.dtype
        new, waiting = (
            pl.Series(new.name, dtype=dtype).extend_constant(None, len(part)) if blank else part
            for part, blank in zip((new, waiting), empty, strict=True)
        )
    elif new.dtype != waiting.dtype and {new.dtype, waiting.dtype} & {pl.Float32(), pl.Float16()}:
        # Either cast would change which values tie.
        raise InputError(f"column {new.name!r} is {new.dtype} in this batch and {waiting.dtype} in rows still waiting")
    dtype = _tables.common_type(new, waiting, f"column {new.name!r} of this batch and of rows still waiting")
    return new.cast(dtype), waiting.cast(dtype)


def retyped(column: pl.Series, first: pl.Series) -> pl.Series:
    if column.dtype == first.dtype:
        return column
    dtype = _tables.common_type(column, first, f"column {column.name!r} of this batch and the first")
    retyped = column.cast(dtype).cast(first.dtype, strict=False)
    if not retyped.cast(dtype).equals(column.cast(dtype)):
        raise InputError(
            f"column {column.name!r} has values that do not fit {first.dtype}, its type in the first batch"
        )
    return retyped
