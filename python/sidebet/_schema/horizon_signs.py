"""Tables that do not say how far ahead their forecasts look.

Taking forecasts further ahead as one step ahead rejects right ones, and confirms corrections that are not needed.
"""

from collections.abc import Iterator

import polars as pl

from .._base.columns import plain_text
from .._read.input import Input
from .._read.piece import folded
from .layouts.catalogue import HORIZONS, ISSUED
from .mapping import ColumnMap
from .request import ColumnRequest


def lack_of_horizon(table: Input) -> str:
    """What to say if a job never assumes the horizon."""
    column = next((name for name in table.names if folded(name) in HORIZONS), "column")
    return (
        f"say how far ahead the forecasts look: horizon=1 for one row ahead, horizon={column!r}, "
        "origin='column' for the time of the last outcome the forecaster knew, or runs=True if each frame or "
        "file is one forecast run. It is never assumed, because forecasts further ahead overlap, and treating "
        "them as one step ahead rejects perfect forecasters"
    )


def signs_of_horizons(request: ColumnRequest, mapping: ColumnMap, table: Input, *, is_first: bool) -> Iterator[str]:
    """Name each column that suggests that the forecasts look more than one step ahead."""
    taken = {*mapping.keys.columns, mapping.outcome, *request.payoffs}
    for name in table.names:
        if name in taken:
            continue
        if folded(name) in HORIZONS and _may_be_horizons(table.peek(name), request, is_first=is_first):
            yield f"the table has a column {name!r}; pass horizon={name!r}, or horizon=1 to ignore it"
        elif is_first and folded(name) in ISSUED and name in table.dated() and _reach_far(table, name, mapping):
            yield (
                f"the table has a column {name!r}, so its forecasts may look more than one step ahead; pass "
                "horizon=, or origin= for the time of the last outcome that the forecaster knew"
            )


def _may_be_horizons(column: pl.Series, request: ColumnRequest, *, is_first: bool) -> bool:
    """A first table that shows no rows, as one on a cluster does, may have any values."""
    distinct = column.unique().drop_nulls()
    if distinct.is_empty():
        return is_first
    values = plain_text(distinct.dt.to_string() if distinct.dtype == pl.Duration else distinct)
    is_measurement = column.name in request.inputs and values.str.contains(r"^-?\d*\.\d+$").any()
    return set(values) not in ({"0"}, {"1"}) and not is_measurement


def _reach_far(table: Input, issued: str, mapping: ColumnMap) -> bool:
    """Whether some forecast may have been issued before the time that precedes its own."""
    if mapping.time not in table.dated():
        return True
    times = table.peek(mapping.time, "time").dt.epoch("s")
    leads = times - table.peek(issued, "time").dt.epoch("s")
    step = times.unique().sort().diff().min()
    return step is None or bool((leads > step).any())
