"""What an update hands on to the results."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import polars as pl

from .._base.arrays import Array
from .._base.engine import Panel, Rule
from .._schema.row_counts import RowCounts
from .fleet.calendar import Fleets
from .fleet.traits import Traits
from .plan import AnyPlan


class History(Protocol):
    """What is left of the rows behind some reports. Series are given by their positions in those."""

    @property
    def fleets(self) -> Fleets: ...

    @property
    def traits(self) -> Traits: ...

    def has_rows(self, series: Array) -> Array:
        """Whether the rows of each of these series can be played again."""

    def rows(self, rule_name: str | None, series: Array) -> Panel:
        """The rows of these series, for the plan's rule of this name."""

    def reports_by(self, rule_name: str | None, series: Array, rule: Rule) -> Array:
        """Their reports by a rule that has the same state as the plan's rule of this name."""

    def sample(self) -> pl.DataFrame:
        """Whatever rows there are."""


class Played(NamedTuple):
    """The core's reports, and all that is needed to make sense of them."""

    plan: AnyPlan
    #: The key of each series. It has no columns if there is just the one series.
    keys: pl.DataFrame
    #: By the name of each rule: a report on each series.
    reports: Mapping[str | None, Array]
    row_counts: RowCounts
    history: History
