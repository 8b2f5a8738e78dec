"""What a job asks of the user's tables. Reading them depends on nothing else."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .._base.checks import column_name, distinct, listed, whole
from .._core import MAX_HORIZON, InputError
from .._read.cells import Kind
from .._read.piece import FileOptions
from ..features import Feature
from .layouts.forecasts import ForecastRequest


@dataclass(frozen=True, kw_only=True)
class KeyOptions:
    """The options that name the outcome and the keys, and say how far ahead the forecasts look."""

    outcome: str | None = None
    time: str | None = None
    series: str | Sequence[str] | None = None
    model: str | None = None
    horizon: int | str | None = None
    origin: str | None = None
    runs: bool = False
    lag: int | None = None
    horizons: Sequence[int] | None = None

    def __post_init__(self) -> None:
        for role in "outcome", "time", "model", "origin":
            if getattr(self, role) is not None:
                column_name(role, getattr(self, role))
        if not isinstance(self.runs, bool) or (self.runs and self.origin is not None):
            raise InputError(f"runs must be True or False, and cannot go with origin=, got {self.runs!r}")
        keys = [*(self.series_columns() or ()), self.time, self.checked_horizon(), self.origin, self.model]
        distinct("series, time, horizon, origin and model", (name for name in keys if isinstance(name, str)))
        self.declared_horizons()
        if self.lag is not None:
            whole("lag", self.lag, 0, MAX_HORIZON - 1)

    def series_columns(self) -> tuple[str, ...] | None:
        if self.series is None:
            return None
        names = [self.series] if isinstance(self.series, str) else listed("series", self.series)
        return tuple(column_name("series", name) for name in names)

    def checked_horizon(self) -> int | str | None:
        if isinstance(self.horizon, str):
            return column_name("horizon", self.horizon)
        return None if self.horizon is None else whole("horizon", self.horizon, 1, MAX_HORIZON)

    def declared_horizons(self) -> tuple[int, ...]:
        declared = [] if self.horizons is None else listed("horizons", self.horizons)
        return tuple(whole("each of horizons", value, 0, MAX_HORIZON) for value in declared)


@dataclass(frozen=True, kw_only=True)
class ColumnRequest:
    """Which columns are wanted, and what may be assumed of those that are not named."""

    keys: KeyOptions
    files: FileOptions
    #: Whether enough columns are named that nothing need be recognised.
    is_named: bool
    #: Columns that results have of their own, and that therefore cannot be keys.
    reserved: Collection[str] = ()

    #: Where the quantile forecasts are, if any are wanted.
    forecasts: ForecastRequest | None = None
    #: A column among them has the kind "column" until its type is known. None asks for the default features.
    features: tuple[Feature, ...] | None = ()
    #: Whether each two numbers among the features make one more.
    has_pairs: bool = False
    #: Any other columns that were known at the origin.
    others: Mapping[str, Kind] = field(default_factory=dict)
    group: str | None = None
    weight: str | None = None

    missing: str | None = None
    censored: str | None = None
    #: If outcomes are classes: the label of each as text, and as the user gave it.
    classes: Mapping[str, object] | None = None
    #: The columns that come with the outcome but, unlike it, differ between the forecasts of one time.
    payoffs: Sequence[str] = ()
    #: If every payoff is among those: one that is present just where the outcome is, and so may stand for it.
    stand_in: str | None = None

    #: Whether a table that says nothing of horizons is taken to look one step ahead.
    assumes_one_step: bool = False
    #: Whether models that a column tells apart are to be put side by side, and not tested apart.
    has_rivals: bool = False
    #: If an earlier audit has shown them: the horizon that is one step ahead, and the column of the starts of runs.
    first: int | None = None
    start: str | None = None

    @cached_property
    def bet_on(self) -> Mapping[str, Kind]:
        """The columns that bets depend on, besides the forecasts."""
        kinds: dict[str, Kind] = {"column": "feature", "category": "label"}
        return {**self.others, **{one.name: kinds[one.kind] for one in self.features or () if one.kind in kinds}}

    @cached_property
    def inputs(self) -> Mapping[str, Kind]:
        """The columns that may be in the table or in its context. A weight is no bet, so it may be the outcome."""
        return self.bet_on if self.weight is None else {self.weight: "number", **self.bet_on}

    @property
    def outcome_kind(self) -> Kind:
        return "number" if self.classes is None else "label"

    @property
    def skips_missing(self) -> bool:
        """Whether a row with no outcome is left out, as if outcomes went missing at random."""
        return self.missing in (None, "skip")

    @property
    def may_be_counts(self) -> bool:
        """Whether the outcomes are numbers that were observed, as against classes or payoffs."""
        return self.classes is None and self.stand_in is None
