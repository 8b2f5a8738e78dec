"""The options that audits and comparisons share: both test quantile forecasts, and form fleets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from .. import _tables
from .._checks import column_name
from .._core import InputError
from .._layouts import HORIZONS, ColumnMap
from .._plan import Options
from .._read import Input, Kind, folded

_FLEET_COLUMNS = "model series fleet forecast low high size scope"


@dataclass(frozen=True, kw_only=True)
class FleetOptions(Options):
    HAS_FLEETS = True

    missing: str = "tie"
    censored: str | None = None
    exclude: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.inputs
        if self.censored is not None:
            column_name("censored", self.censored)
        if self.group in (*self.RESERVED, *_FLEET_COLUMNS.split()):
            raise InputError(f"results have a column {self.group!r} of their own, so rename the group column")

    @property
    def inputs(self) -> Mapping[str, Kind]:
        roles: dict[str, Kind] = {"group": "label", "exclude": "flag"}
        named = ((role, getattr(self, role), kind) for role, kind in roles.items())
        return {column_name(role, name): kind for role, name, kind in named if name is not None}

    def complete(self, mapping: ColumnMap, table: Input, lacking: list[str]) -> ColumnMap:
        if mapping.horizon is None and mapping.keys.origin is None:
            column = next((name for name in table.names if folded(name) in HORIZONS), "column")
            lacking.append(
                f"say how far ahead the forecasts look: horizon=1 for one row ahead, horizon={column!r}, "
                "origin='column' for the time of the last outcome the forecaster knew, or runs=True if each frame or "
                "file is one forecast run. It is never assumed, because forecasts further ahead overlap, and treating "
                "them as one step ahead rejects perfect forecasters"
            )
        return replace(mapping, group=self.group, censored=self.censored)

    def check(self, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
        if self.group is not None and self.group == mapping.model:
            raise InputError(f"each model of {self.group!r} has a fleet of its own already, so leave out group=")
        roles = {"a forecast": forecasts, "a feature, a group or exclude=": self.bet_on, "a key": mapping.keys.columns}
        for role, columns in roles.items():
            for outcome in {mapping.outcome, *mapping.variables}.intersection(columns):
                raise InputError(
                    f"the outcome {outcome!r} is also given as {role}. That is look-ahead: it was not known when the "
                    "forecast was made. For past outcomes, use the feature sidebet.features.previous_error()"
                )
            if self.censored in columns:
                raise InputError(
                    f"censored={self.censored!r} is also given as {role}. That is look-ahead: whether an outcome is "
                    "censored is known only with the outcome"
                )
        if self.censored == mapping.outcome:
            raise InputError(f"censored={self.censored!r} is the outcome; name a column of true and false")
        super().check(mapping, forecasts)

    def flags(self, frame: pl.DataFrame) -> list[_tables.Source]:
        """The last columns of the panel: which rows are excluded and which are censored, if any may be."""
        return [_tables.flags(frame[name]) for name in (self.exclude, self.censored) if name is not None]
