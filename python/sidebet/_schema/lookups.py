"""The actuals and the context, ready to be joined to the forecasts."""

from collections.abc import Mapping, Sequence

import polars as pl

from .._base.columns import censoring
from .._core import InputError
from .._read.cells import Kind
from .._read.input import Input
from .actuals import AS_OF
from .forecast_rows import key_kinds
from .join import Lookup
from .layouts.long import CLASSES
from .mapping import ColumnMap
from .request import ColumnRequest
from .roles import counterparts

#: A hub's target data says with this which type of forecast each value scores.
_TYPE = "output_type"
#: For probabilities of classes, it has a row for each, and a value of 1 for the one that came true.
_CLASS = "output_type_id"
_OUTCOME_TYPES = ["quantile", "sample", "mean", "median"]


def actuals_lookup(
    request: ColumnRequest, mapping: ColumnMap, table: Input, actuals: Input, seen: Sequence[pl.DataFrame]
) -> Lookup:
    """The outcomes by series and time. The frames `seen` show which keys tell any series apart."""
    keys = mapping.keys
    if mapping.outcome in request.payoffs and keys.columns != keys.of_outcomes:
        raise InputError(
            f"column {mapping.outcome!r} differs by horizon, so it belongs in the table and not in actuals"
        )
    on = counterparts(mapping, table, actuals)
    for name in keys.of_outcomes:
        is_lacking = name not in on and name != mapping.variable
        # A key with one value, such as a hub's only target, tells no rows apart.
        if is_lacking and (name == keys.time or mapping.is_named or _has_several_values(name, seen)):
            on[name] = name

    is_by_class = bool(mapping.classes) and _TYPE in actuals and _CLASS in actuals
    kind = "label" if mapping.classes and not is_by_class else request.outcome_kind
    wanted: dict[str, Kind] = dict.fromkeys(mapping.variables or [mapping.outcome], kind)
    if is_by_class:
        wanted |= {_TYPE: "label", _CLASS: "label"}
    if mapping.classes and isinstance(mapping.horizon, str) and mapping.horizon in actuals:
        # A class such as "increase" is relative to the origin.
        on[mapping.horizon] = mapping.horizon
    has_censoring = mapping.censored is not None and mapping.censored in actuals
    if has_censoring:
        wanted[str(mapping.censored)] = "flag"
    of_hubs: dict[str, Kind] = {} if mapping.is_named else {AS_OF: "time", _TYPE: "label"}
    of_hubs = {name: kind for name, kind in of_hubs.items() if name in actuals and name not in on}

    rows = _picked(mapping, actuals, on, wanted | of_hubs)
    if is_by_class:
        rows = rows.filter(pl.col(_TYPE).cast(pl.String) == CLASSES)
    elif _TYPE in of_hubs:
        rows = rows.filter(pl.col(_TYPE).cast(pl.String).is_in(_OUTCOME_TYPES))
    if AS_OF in of_hubs:
        rows = rows.filter(pl.col(AS_OF).eq_missing(pl.col(AS_OF).max().over(list(on))))
    if is_by_class:
        rows = rows.filter(pl.col(mapping.outcome) == 1).with_columns(pl.col(_CLASS).alias(mapping.outcome))
        rows = rows.drop(_CLASS, _TYPE)
    rows = rows.drop(list(of_hubs), strict=False)
    if has_censoring:
        rows = rows.with_columns(censoring(rows[str(mapping.censored)]))
    if mapping.variable is None:
        return Lookup("actuals", rows, list(on))
    others = [name for name in rows.columns if name not in mapping.variables]
    stacked = rows.unpivot(index=others, variable_name=mapping.variable, value_name=mapping.outcome)
    return Lookup("actuals", stacked, [*on, mapping.variable])


def context_lookup(mapping: ColumnMap, table: Input, context: Input, wanted: Mapping[str, Kind]) -> Lookup:
    """Some columns of the context, by whichever keys it has."""
    on = counterparts(mapping, table, context)
    if not on or not wanted:
        lacking = f"any of the keys {mapping.keys.of_outcomes}" if wanted else "any column that the options name"
        raise InputError(f"context does not have {lacking}; it has {context.names[:20]}")
    return Lookup("context", _picked(mapping, context, on, wanted), list(on))


def _has_several_values(name: str, frames: Sequence[pl.DataFrame]) -> bool:
    return len({str(value) for frame in frames if name in frame for value in frame[name].unique().head(2)}) > 1


def _picked(mapping: ColumnMap, other: Input, on: Mapping[str, str], wanted: Mapping[str, Kind]) -> pl.DataFrame:
    """Columns of another table, with its keys under the main table's names. `on` has its name for each of those."""
    kinds = key_kinds(mapping)
    frame = other.pick({**wanted, **{its: kinds[ours] for ours, its in on.items()}})
    return frame.rename({its: ours for ours, its in on.items()})
