"""What audits, comparisons, rankings and repairs share: all read columns of forecasts, and their series form fleets."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl

from .._base.checks import column_name
from .._core import InputError
from .._panel.columns import PanelColumn, flag_column
from .._read.cells import Kind
from .._schema.layouts.forecasts import ForecastRequest
from .._schema.request import ColumnRequest
from .._update.job import RESULT_COLUMNS, Options

_FLEET_COLUMNS = "model", "series", "fleet", "forecast", "low", "high", "size", "scope"


@dataclass(frozen=True, kw_only=True)
class QuantileOptions(Options):
    censored: str | None = None
    exclude: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for role, name in ("group", self.group), ("exclude", self.exclude), ("censored", self.censored):
            if name is not None:
                column_name(role, name)


def quantile_request(
    options: QuantileOptions, forecasts: ForecastRequest, *, is_named: bool, reserved: Collection[str] = ()
) -> ColumnRequest:
    """The request for the columns that these options name. `reserved` are those that results have of their own."""
    if options.group in (*RESULT_COLUMNS, *reserved, *_FLEET_COLUMNS):
        raise InputError(f"results have a column {options.group!r} of their own, so rename the group column")
    others: dict[str, Kind] = {}
    if options.group is not None:
        others[options.group] = "label"
    if options.exclude is not None:
        others[options.exclude] = "flag"
    return ColumnRequest(
        keys=options,
        files=options,
        is_named=is_named,
        reserved=(*RESULT_COLUMNS, *reserved),
        forecasts=forecasts,
        others=others,
        group=options.group,
        missing="tie" if options.missing is None else options.missing,
        censored=options.censored,
    )


def flag_columns(options: QuantileOptions, frame: pl.DataFrame) -> list[PanelColumn]:
    """The columns that say which rows are excluded and which are censored, if any may be."""
    return [flag_column(frame[name]) for name in (options.exclude, options.censored) if name is not None]


def flag_positions(options: QuantileOptions, positions: Iterator[int]) -> tuple[int | None, int | None]:
    """Where those columns are in a panel, given the positions that are still free."""
    exclude = None if options.exclude is None else next(positions)
    censored = None if options.censored is None else next(positions)
    return exclude, censored
