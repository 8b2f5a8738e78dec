"""What can be known of the three tables without reading a row, by which large ones are divided."""

from typing import NamedTuple, Self

import polars as pl

from .._read.cells import Kind
from .gather import Earlier, Tables, gather
from .mapper import Waits, first_mapping, later_form
from .mapping import ColumnMap
from .request import ColumnRequest
from .roles import counterparts


class Outline(NamedTuple):
    mapping: ColumnMap
    tables: Tables
    #: For each table: the columns in use.
    columns: list[dict[str, Kind]]
    #: For each table: what it calls the keys of a series, if it has them all.
    keys: list[list[str]]
    #: What gathering them gives, with no rows.
    blank: pl.DataFrame

    @classmethod
    def of(cls, request: ColumnRequest, tables: Tables, before: ColumnMap | None, waits: Waits) -> Self:
        """`before` is the mapping of a monitor that has had rows."""
        if before is None:
            earlier = Earlier(first_mapping(request, tables.forecasts, tables.actuals, waits)[0])
        else:
            later_form(request, tables.forecasts, before)
            earlier = Earlier(before, pl.DataFrame())
        mapping = earlier.mapping

        actuals, context = (None if table is None else table.sliced([], 0, 0) for table in tables[1:])
        blanks = Tables(tables.forecasts.sliced([], 0, 0), actuals, context)
        frame = gather(request, blanks, earlier, waits=waits).frame
        columns = [{} if blank is None else blank.asked for blank in blanks]

        keys = []
        for table in tables:
            names = {} if table is None else counterparts(mapping, tables.forecasts, table)
            keys.append([names[key] for key in mapping.series] if names.keys() >= set(mapping.series) else [])
        return cls(mapping, tables, columns, keys, frame)
