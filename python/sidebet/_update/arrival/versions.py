"""New rows and outcomes, put together with those in the window. The latest version of each wins."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from ..._core import InputError
from ..._schema.forecast_rows import REISSUED
from ..._schema.mapping import ColumnMap
from ..._schema.request import ColumnRequest
from ..window.order import POSITION, identity
from ..window.reasons import REPLACED, SEEN
from ..window.types import alike

#: Columns of merged rows: whether the window had the row, and the outcome that it had there.
WAS_THERE = "(was there)"
OUTCOME_BEFORE = "(outcome before)"


class Merged(NamedTuple):
    #: They have the two columns above, and are in no order.
    rows: pl.DataFrame
    counts: Counter[str]
    #: Whether any forecast is new or has changed.
    has_new_forecasts: bool


def merged(
    request: ColumnRequest, mapping: ColumnMap, kept: pl.DataFrame, new: pl.DataFrame, outcomes: Sequence[pl.DataFrame]
) -> Merged:
    """Merge the rows that are `kept` with `new` ones, which have the same columns. A blank never replaces a value.

    `outcomes` are two tables by series and time: those that had no forecast until now, and those that have just come.
    """
    on = identity(mapping.keys)
    kept = kept.fill_nan(None).with_columns(
        pl.lit(True).alias(WAS_THERE), pl.col(mapping.outcome).alias(OUTCOME_BEFORE)
    )
    new = new.fill_nan(None)
    before = new[on].join(kept, on, "left", maintain_order="left").with_columns(pl.col(WAS_THERE).fill_null(False))
    values = [name for name in new.columns if name not in (*on, *mapping.keys.series)]

    counts: Counter[str] = Counter()
    if mapping.issued is not None:
        # When a hub's data stall, a team sends the same target and horizon again. Only the first is tested.
        counts[REISSUED] = int(_replaces(new, before, mapping.forecasts).sum())
        new = new.with_columns(before[name].fill_null(new[name]) for name in mapping.forecasts)
    rows = new.with_columns(*(new[name].fill_null(before[name]) for name in values), *before[WAS_THERE, OUTCOME_BEFORE])
    is_same = (
        before[WAS_THERE] & pl.DataFrame([rows[name].eq_missing(before[name]) for name in values]).min_horizontal()
    )
    counts[SEEN] = int(is_same.sum()) - counts[REISSUED]
    counts[REPLACED] = int(_replaces(rows, before, values).sum())

    untouched = kept.join(new, on, "anti")
    lacks_own = pl.concat([pl.repeat(True, untouched.height, eager=True), new[mapping.outcome].is_null()])
    rows = pl.concat([untouched, rows])
    shared = [name for name in mapping.of_outcome if name not in request.payoffs]
    # A class such as "increase" may be relative to the origin, so it speaks for no other row.
    if shared and not mapping.classes:
        rows = _with_shared_outcomes(mapping, shared, rows, lacks_own, new)
    return Merged(_with_actuals(mapping, rows, *outcomes), +counts, not is_same.all())


def _replaces(new: pl.DataFrame, before: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Whether each row has another value in one of these columns."""
    return pl.DataFrame([(new[name] != before[name]).fill_null(False) for name in names]).max_horizontal()


def _with_shared_outcomes(
    mapping: ColumnMap, names: list[str], rows: pl.DataFrame, lacks_own: pl.Series, new: pl.DataFrame
) -> pl.DataFrame:
    """An outcome on one row speaks for the rows of that time from other deliveries.

    It replaces their outcomes within a series, but only fills the blanks of other models.
    """
    keys = mapping.keys
    if keys.columns == keys.of_outcomes:
        return rows
    was_there = rows[WAS_THERE]
    said = new.drop_nulls(mapping.outcome)
    rows = _taking(rows, said, [POSITION, keys.time], names, lacks_own & was_there)
    if keys.model is not None:
        rows = _taking(rows, said, keys.of_outcomes, names, was_there & rows[mapping.outcome].is_null())
    known = rows.filter(was_there).drop_nulls(mapping.outcome)
    return _taking(rows, known, keys.of_outcomes, names, rows[mapping.outcome].is_null())


def _with_actuals(mapping: ColumnMap, rows: pl.DataFrame, early: pl.DataFrame, fresh: pl.DataFrame) -> pl.DataFrame:
    on = mapping.keys.of_outcomes
    for actuals, is_wanted in (
        (early, rows[mapping.outcome].is_null()),
        (fresh, pl.repeat(True, rows.height, eager=True)),
    ):
        names = [name for name in mapping.of_outcome if name in actuals]
        if actuals.height and names != mapping.of_outcome:
            waiting = rows.filter(
                pl.col(str(mapping.censored)).is_null(), pl.col(WAS_THERE), pl.col(OUTCOME_BEFORE).is_null()
            )
            if waiting.join(actuals, on, "semi").height:
                raise InputError(
                    f"actuals has no column {mapping.censored!r}, so it cannot say whether the outcomes of the "
                    "forecasts that are waiting were censored"
                )
        rows = _taking(rows, actuals, on, names, is_wanted)
    return rows


def _taking(
    rows: pl.DataFrame, other: pl.DataFrame, on: list[str], names: list[str], is_wanted: pl.Series
) -> pl.DataFrame:
    """Where it `is_wanted`, a row takes any values of these columns that another frame has for its keys."""
    if other.is_empty() or not is_wanted.any():
        return rows
    found = rows[on].join(other[[*on, *names]].unique(on, keep="first"), on, "left", maintain_order="left")
    own, found = alike(rows[names], found[names].fill_nan(None), names)
    return rows.with_columns(found[name].zip_with(is_wanted & found[name].is_not_null(), own[name]) for name in names)
