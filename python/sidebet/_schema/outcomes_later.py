"""A monitor's first forecasts and first outcomes, when they do not come together."""

import difflib
from collections.abc import Collection

import polars as pl

from .._read.cells import Kind
from .._read.input import Input
from .._read.piece import folded
from .layouts import catalogue
from .mapping import ColumnMap
from .request import ColumnRequest
from .roles import Free, outcome_in

#: What the outcome is called until a table has shown its name.
UNKNOWN_OUTCOME = "(outcome)"


def is_plainly_without_outcomes(mapping: ColumnMap, table: Input, taken: Collection[str]) -> bool:
    """Whether no column could be an outcome that is misspelt or not recognised. Those `taken` have other roles."""
    roles = [*mapping.keys.columns, mapping.start, mapping.issued, *taken]
    free = list(Free(table, roles).names.values())
    if not mapping.outcome:
        return not free
    return not difflib.get_close_matches(folded(mapping.outcome), free, cutoff=0.75) and not any(
        name in catalogue.OUTCOME for name in free
    )


def outcome_found(mapping: ColumnMap, table: Input, actuals: Input | None) -> str | None:
    """The name of the outcome in a later table or its actuals, if either has one."""
    if actuals is not None:
        return outcome_in(actuals, [catalogue.OUTCOME], [*mapping.series, mapping.time])
    return Free(table, [*mapping.keys.columns, *mapping.forecasts]).one("outcome", [catalogue.OUTCOME])


def early_actuals(request: ColumnRequest, actuals: Input) -> pl.DataFrame:
    """A whole table of actuals, typed as far as that can be done before any forecasts have shown the keys."""
    options = request.keys
    time = options.time if options.time and options.time in actuals else Free(actuals, []).time(indexed=True)
    keys = [*(options.series_columns() or ()), time]
    outcome = options.outcome or outcome_in(actuals, [catalogue.OUTCOME], keys)
    known: dict[str | None, Kind] = {time: "time", outcome: request.outcome_kind, request.censored: "flag"}
    kinds = {name: kind for name, kind in known.items() if name is not None and name in actuals}
    others = Free(actuals, kinds).names
    return actuals.pick({**dict.fromkeys(others, "label"), **kinds})
