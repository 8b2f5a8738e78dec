"""Putting a batch together with the rows that were waiting."""

import polars as pl

from .._core import InputError
from .._schema.gather import Gathered
from .._schema.join import Lookup
from .._schema.keys import common_type, retyped
from .._schema.mapping import ColumnMap
from .._schema.request import ColumnRequest


def with_waiting(gathered: Gathered, waiting: pl.DataFrame, request: ColumnRequest) -> tuple[pl.DataFrame, int]:
    """A batch with its keys typed as in the first, followed by the waiting rows that it does not bring again.

    Also return how many of the batch's rows are a hub's later forecasts of a target and horizon that is waiting.
    """
    mapping = gathered.mapping
    keys = mapping.keys
    batch = gathered.frame if gathered.frame.width else waiting.clear()
    batch = batch.with_columns(retyped(batch[name], waiting[name]) for name in keys.columns)
    if waiting.is_empty():
        return batch, 0
    if gathered.outcomes is not None:
        waiting = _with_actuals(waiting, gathered.outcomes, mapping)
    if batch.is_empty():
        return waiting, 0
    batch, waiting = alike(batch, waiting)
    reissued = 0
    if mapping.issued is not None:
        issued = batch[mapping.forecasts]
        batch = batch.update(waiting.select(*keys.columns, *mapping.forecasts), on=keys.columns)
        reissued = int(pl.DataFrame([column != batch[column.name] for column in issued]).max_horizontal().sum())
    # An outcome on any row settles every forecast of that time, and the latest word wins. A payoff is its row's alone.
    arriving = dict.fromkeys(mapping.of_outcome, keys.of_outcomes) | dict.fromkeys(request.payoffs, keys.columns)
    for name, on in arriving.items():
        waiting = waiting.update(batch.select(*on, name).drop_nulls().unique(on, keep="first"), on=on)
        batch = _filled(batch, waiting, name, on)
    for name in (name for name in batch.columns if name not in (*keys.columns, *arriving)):
        batch, waiting = _filled(batch, waiting, name, keys.columns), _filled(waiting, batch, name, keys.columns)
    return pl.concat([batch, waiting.join(batch, on=batch.columns, how="anti", nulls_equal=True)]), reissued


def _with_actuals(waiting: pl.DataFrame, actuals: Lookup, mapping: ColumnMap) -> pl.DataFrame:
    names = [name for name in mapping.of_outcome if name in actuals.frame]
    joined = actuals.attach(waiting.drop(names), mapping.keys)
    if names != mapping.of_outcome and joined.matched.any():
        raise InputError(
            f"actuals has no column {mapping.censored!r}, so it cannot say whether the outcomes of the forecasts "
            "that are waiting were censored"
        )
    return waiting.with_columns(pl.Series.fill_null(*_alike(joined.frame[name], waiting[name])) for name in names)


def _filled(frame: pl.DataFrame, other: pl.DataFrame, name: str, on: list[str]) -> pl.DataFrame:
    """With the gaps of one column filled from the rows of another frame that have the same keys."""
    if not frame[name].has_nulls():
        return frame
    known = other.select(*on, name).drop_nulls().unique(on)
    return frame.with_columns(frame[name].fill_null(frame[on].join(known, on, "left", maintain_order="left")[name]))


def alike(new: pl.DataFrame, kept: pl.DataFrame) -> list[pl.DataFrame]:
    """Two frames with the same types."""
    pairs = [_alike(new[name], kept[name]) for name in new.columns]
    return [pl.DataFrame([pair[index] for pair in pairs]) for index in (0, 1)]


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
    dtype = common_type(new, waiting, f"column {new.name!r} of this batch and of rows still waiting")
    return new.cast(dtype), waiting.cast(dtype)
