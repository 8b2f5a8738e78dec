"""Repaired forecasts, put back in the table that they came from."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ..._core import InputError
from ..._read.cells import Kind
from ..._read.input import Input
from ..._read.piece import Tabular, joined
from ..._schema.layouts.catalogue import layout_of
from ..._schema.layouts.forecasts import ForecastRequest
from ..._schema.layouts.forms import Columns
from ..._schema.mapping import ColumnMap


def _is_of(table: object, module: str, kind: str) -> bool:
    """A library that has not been imported cannot have made it."""
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], kind))


def like(given: Tabular, frame: pl.DataFrame) -> Any:
    """A frame as the kind of table that was given. A file gives a Polars frame."""
    if _is_of(given, "pandas", "DataFrame"):
        return frame.to_pandas()
    if _is_of(given, "pyarrow", "Table"):
        return frame.to_arrow()
    return frame.lazy() if isinstance(given, pl.LazyFrame) else frame


def with_forecasts(given: Any, table: Input, mapping: ColumnMap, repaired: Mapping[float, pl.Series]) -> Any:
    """The table that was given, with the repaired columns in place and any other levels kept in order with them."""
    columns = [*repaired.values(), *_in_order_with(repaired, table, mapping)]
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return given.with_columns(columns)
    if _is_of(given, "pandas", "DataFrame"):
        given = given.copy()
        names = [joined(label) if isinstance(label, tuple) else str(label) for label in given.columns]
        for column in columns:
            given.isetitem(names.index(column.name), column.to_numpy())
        return given
    if _is_of(given, "pyarrow", "Table"):
        for column in columns:
            given = given.set_column(given.column_names.index(column.name), column.name, column.to_arrow())
        return given
    return _every_column(table).with_columns(columns)


def _every_column(table: Input) -> pl.DataFrame:
    """One that has been asked for keeps the type and the spelling that it was asked for by. The others stay text."""
    kinds: dict[str, Kind] = {}
    for name in table.names:
        if name in table.asked or name not in table.index:
            asked = next((asked for asked in table.asked if table.are_one(asked, name)), name)
            kinds[asked] = table.asked.get(asked, "label")
    return table.pick(kinds)


def _in_order_with(repaired: Mapping[float, pl.Series], table: Input, mapping: ColumnMap) -> Sequence[pl.Series]:
    """The model's other levels, moved only as far as keeps them in order."""
    levels = _other_levels(table, mapping)
    frame = table.pick(dict.fromkeys(levels, "number"))
    columns = []
    for name, level in levels.items():
        floors = [pl.lit(column) for own_level, column in repaired.items() if own_level < level]
        ceilings = [pl.lit(column) for own_level, column in repaired.items() if own_level > level]
        held = pl.min_horizontal(pl.max_horizontal(name, *floors), *ceilings)
        columns.append(
            frame.select(pl.when(pl.col(name).fill_nan(None).is_not_null()).then(held).alias(name)).to_series()
        )
    return columns


def _other_levels(table: Input, mapping: ColumnMap) -> dict[str, float]:
    """The level of each column that is recognised as another quantile of the same model."""
    try:
        form = ForecastRequest().form(table, layout_of(table.names), [])
    except InputError:
        return {}
    models = form.found.values() if isinstance(form, Columns) else ()
    own = next((one for one in models if {name for _, name in one}.issuperset(mapping.forecasts)), [])
    return {name: level for level, name in own if name not in mapping.forecasts}
