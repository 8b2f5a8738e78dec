"""What a monitor remembers between updates. It is never changed in place, so an update is all or nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._base.files import scratch
from .._panel.gaps import Gaps
from .._schema.row_counts import RowCounts
from . import records
from .fleet.calendar import Fleets
from .part import Part, find
from .plan import AnyPlan
from .window.clock import Clock

#: The `position` of a fleet's alarm is the number of the fleet.
ALARMS = pl.Schema(
    {"position": pl.Int64, "rule_name": pl.String, "alarm": pl.String, "count": pl.Int64, "status": pl.String}
)
#: The alarms of a series, and those of a fleet.
FLAGGED, CHANGE = "flagged", "change"
FLEET, FLEET_CHANGE = "fleet", "fleet change"
IS_OF_FLEET = pl.col("alarm").is_in([FLEET, FLEET_CHANGE])


@dataclass(frozen=True)
class EarlyActuals:
    """The state of a monitor that has had outcomes but no forecast, and so cannot yet tell its columns' roles."""

    tables: tuple[pl.DataFrame, ...]


@dataclass(frozen=True, kw_only=True)
class State:
    """A checkpoint of the evidence up to some time, and a window with the rows after that."""

    plan: AnyPlan
    #: The columns of its rows, with the types that their keys have.
    blank: pl.DataFrame
    parts: tuple[Part, ...]
    #: Their evidence is that of the checkpoint.
    fleets: Fleets = field(default_factory=Fleets)
    clock: Clock = field(default_factory=Clock)
    #: The joins and notes of the last update, and the rows that all have left out for good.
    row_counts: RowCounts = field(default_factory=RowCounts)
    #: The alarms that have been announced.
    alarms: pl.DataFrame = field(default_factory=ALARMS.to_frame)
    gaps: Gaps = field(default_factory=Gaps)
    #: Whether the last update brought any forecast that was new or had changed, and any outcome. These are not saved.
    has_new_forecasts: bool = False
    has_new_outcomes: bool = False
    #: The folder that it was loaded from or saved to.
    home: Path | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether the checkpoint has any evidence. Until then the plan may change."""
        return any(part.records for part in self.parts)

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def series(self) -> pl.DataFrame:
        """The keys of all parts in turn. A series' *position* is its place among them."""
        return pl.concat([part.series for part in self.parts], rechunk=True)

    @cached_property
    def members(self) -> Array:
        """The number of each series' fleet."""
        mapping = self.plan.mapping
        return np.concatenate([self.fleets.members(part.fleet_keys(mapping), len(part)) for part in self.parts])

    def find(self, keys: pl.DataFrame) -> Array:
        """The position of each key, or -1."""
        return find(self.series, len(self), keys)

    def alarms_in(self, later: Self) -> pl.DataFrame:
        """Its alarms, with the positions that their series have in a later state."""
        of_series = self.alarms.filter(~IS_OF_FLEET)
        if of_series.is_empty() or not self.series.width or self.series.equals(later.series.head(len(self))):
            return self.alarms
        moved = of_series.with_columns(position=later.find(self.series[of_series["position"]]))
        return pl.concat([moved, self.alarms.filter(IS_OF_FLEET)])

    def by_part(self, values: Array) -> Iterator[tuple[Part, Array]]:
        """Each part, with its share of a value for each series."""
        ends = np.cumsum([len(part) for part in self.parts])
        return zip(self.parts, np.split(values, ends[:-1]), strict=True)

    @property
    def spill(self) -> Path | None:
        return spill_for(self.plan, len(self), self.home)


def spill_for(plan: AnyPlan, series: int, home: Path | None) -> Path | None:
    """Where a state with this many series is written as it changes, if it is too large for memory."""
    words = sum(rule.state_words for rule in plan.rules.values())
    return (home or _homeless()) if 4 * series * words > records.MOST_IN_MEMORY else None


@cache
def _homeless() -> Path:
    """Where large states go before they are first saved."""
    return scratch(State)[0]
