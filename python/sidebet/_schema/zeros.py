"""`missing="zero"`: a forecast with no outcome, up to the last time of any outcome, had the outcome 0."""

from collections.abc import Iterable

import polars as pl

from .._base.columns import checked_numbers, is_present
from .._core import InputError
from .keys import cast_key, common_type
from .mapping import ColumnMap
from .request import ColumnRequest

TAKEN_AS_ZERO = "missing outcome, taken as 0"
#: It takes this many zeros that all lack some value, which nearly all other rows have, to say that it comes with sales.
_ENOUGH = 10
_NEARLY_ALL = 0.9


def last_outcome_in(request: ColumnRequest, mapping: ColumnMap, frame: pl.DataFrame) -> pl.Series | None:
    """If zeros are to be filled in: the last time of an outcome in a frame, or an empty column if it has none."""
    if request.missing != "zero":
        return None
    return frame[mapping.time].filter(is_present(frame[mapping.outcome])).drop_nulls().top_k(1)


def with_zeros_filled_in(
    frame: pl.DataFrame, mapping: ColumnMap, last: pl.Series, inputs: Iterable[str]
) -> tuple[pl.DataFrame, int]:
    """The frame with its zeros, and how many they are."""
    if last.is_empty():
        return frame, 0
    checked_numbers(frame[mapping.outcome], "the outcome")
    dtype = common_type(frame[mapping.time], last, f"column {mapping.time!r} of the table and of the outcomes")
    times = cast_key(frame[mapping.time], dtype)
    is_due = times <= cast_key(last, dtype)

    outcomes = frame[mapping.outcome]
    outcomes = outcomes.fill_nan(None) if outcomes.dtype.is_float() else outcomes.cast(pl.Float64)
    keys = mapping.keys
    if keys.columns != keys.of_outcomes:  # Another forecast of the same time may have the outcome.
        own = pl.col(mapping.outcome)
        outcomes = frame.with_columns(outcomes).select(own.fill_null(own.max().over(keys.of_outcomes))).to_series()
    is_zero = is_due & outcomes.is_null()
    _refuse_telling_blanks(frame, mapping, [*inputs, *mapping.forecasts], is_zero, outcomes.is_not_null())
    return frame.with_columns(outcomes.set(is_zero, 0)), int(is_zero.sum())


def _refuse_telling_blanks(
    frame: pl.DataFrame, mapping: ColumnMap, names: Iterable[str], is_zero: pl.Series, has_outcome: pl.Series
) -> None:
    """A price that is recorded with each sale says, by being there, that something sold."""
    if is_zero.sum() < _ENOUGH or not has_outcome.any():
        return
    for name in names:
        has_value = is_present(frame[name])
        if not (has_value & is_zero).any() and (has_value & has_outcome).sum() >= _NEARLY_ALL * int(has_outcome.sum()):
            raise InputError(
                f"column {name!r} is blank wherever the outcome is missing, as for "
                f"{mapping.keys.place(frame, is_zero.arg_true()[0])}, and has a value elsewhere. That gives the "
                "outcome away, so fill in its values on those rows"
            )
