"""Options of any procedure, and how they are fitted to each table it is given."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import polars as pl

from ._checks import whole
from ._core import InputError
from ._engine import Array, Machine, Rule
from ._layouts import ColumnMap, ForecastOptions, KeyOptions
from ._read import FileOptions, Input, Kind
from ._tables import Schedule, Source, Table, numbers
from .features import Feature

R = TypeVar("R", bound=Rule)
O = TypeVar("O", bound="Options")  # noqa: E741

#: A procedure with one unnamed model has the key None.
ByModel = Mapping[str | None, Array]


#: By feature: what each code of its `condition` stands for.
Labels = Mapping[str, list[str]]
_MOST_WAIT = 1000


@dataclass(frozen=True, kw_only=True)
class Options(KeyOptions, FileOptions, ABC):
    """What the user asked for, and nothing that depends on a table."""

    #: Columns that results have of their own, and so cannot be keys.
    RESERVED: ClassVar[Sequence[str]] = "n", "log_e", "p_value", "flagged"

    #: What messages call the procedure.
    NOUN: ClassVar[str]
    #: Whether series form fleets.
    HAS_FLEETS: ClassVar[bool] = False

    alpha: float = 0.05
    missing: str | None = None
    run_length: float | None = None
    threads: int | None = None
    # These two are for monitors.
    wait: int = 0
    keep_paths: Any = None

    def __post_init__(self) -> None:
        KeyOptions.__post_init__(self)
        FileOptions.__post_init__(self)
        Machine.using(self.threads)
        whole("wait", self.wait, 0, _MOST_WAIT)

    @property
    @abstractmethod
    def is_named(self) -> bool:
        """Whether they name enough columns that nothing need be recognised."""

    @property
    @abstractmethod
    def inputs(self) -> Mapping[str, Kind]:
        """The columns, known at the origin, that may be in the table or in its context."""

    @property
    def bet_on(self) -> Collection[str]:
        """Those of `inputs` that bets depend on."""
        return self.inputs

    @property
    def outcome_kind(self) -> Kind:
        return "number"

    @property
    def skips_missing(self) -> bool:
        """Whether a row with no outcome is left out, as if outcomes went missing at random."""
        return self.missing in (None, "skip")

    @property
    def counts_things(self) -> bool:
        """Whether outcomes are numbers that may be counts."""
        return True

    @property
    def worked_out(self) -> list[str]:
        """The columns that come with the outcome but, unlike it, differ between the forecasts of one time."""
        return []

    @property
    def forecasting(self) -> ForecastOptions | None:
        """The options that say where quantile forecasts are, if it needs any."""
        return None

    @abstractmethod
    def complete(self, mapping: ColumnMap, table: Input, lacking: list[str]) -> ColumnMap:
        """Give defaults to roles that were not recognised, or add to `lacking`."""

    def check_later(self, mapping: ColumnMap, table: Input) -> None:
        """Refuse a later batch that shows a default in the first one's mapping to be wrong."""

    def check(self, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
        """Refuse columns in roles that they cannot have."""
        has_models = mapping.model is not None or any(mapping.models)
        for name in mapping.keys.of_outcomes:
            if name in self.RESERVED or (name == "model" and has_models):
                raise InputError(f"results have a column {name!r} of their own, so rename the key column {name!r}")

    def features_of(self, frame: pl.DataFrame, mapping: ColumnMap) -> tuple[Feature, ...]:
        """The features, once the types of the columns are known."""
        return ()

    def with_features(self, features: Sequence[Feature]) -> Self:
        return self

    @abstractmethod
    def rules(self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]) -> Mapping[str | None, Any]:
        """A rule for each model, which reads the columns that `sources` gives."""

    def outcomes(self, frame: pl.DataFrame, mapping: ColumnMap) -> Source:
        return numbers(frame[mapping.outcome], "the outcome")

    @abstractmethod
    def sources(
        self, frame: pl.DataFrame, mapping: ColumnMap, features: Sequence[Feature], before: Labels
    ) -> tuple[list[Source], Labels]:
        """The columns of the panel, outcomes first, and the labels `before` with any new ones."""

    def probe(self, mapping: ColumnMap) -> Rule | None:
        """If the core may refuse a row for what is known before its outcome: a rule with one horizon that does."""
        return None


@dataclass(frozen=True)
class Plan(Generic[O, R]):
    """All but the labels are fixed by the first update that settles a row."""

    options: O
    mapping: ColumnMap
    schedule: Schedule
    time_type: pl.DataType
    features: tuple[Feature, ...]
    rules: Mapping[str | None, R]
    labels: Labels

    @classmethod
    def of(cls, options: O, mapping: ColumnMap, table: Table, before: Self | None) -> tuple[Self, Table]:
        """The plan for a table, and the table as the engine reads it, which may have lost some reissued rows."""
        schedule, table = Schedule.of(table, mapping.outcome, before.schedule if before else None)
        frame = table.frame
        features = before.features if before else options.features_of(frame, mapping)
        sources, labels = options.sources(frame, mapping, features, before.labels if before else {})
        rules = before.rules if before else options.rules(mapping, _lagged(schedule, mapping), features)
        plan = cls(options, mapping, schedule, frame[mapping.time].dtype, features, rules, labels)
        return plan, table.reading(table.horizon, sources)

    @property
    def steps(self) -> list[int]:
        """How many steps ahead the bets on each horizon take it to be."""
        return _lagged(self.schedule, self.mapping)

    @property
    def has_fleets(self) -> bool:
        return self.options.HAS_FLEETS and (bool(self.mapping.series) or self.is_pooled)

    @property
    def is_pooled(self) -> bool:
        return getattr(self.options, "pool", False)

    def __reduce__(self) -> tuple[Any, ...]:
        """The core's rules cannot be pickled, so they are made anew."""
        return self.made, (self.options, self.mapping, self.schedule, self.time_type, self.features, self.labels)

    @classmethod
    def made(
        cls,
        options: O,
        mapping: ColumnMap,
        schedule: Schedule,
        time_type: pl.DataType,
        features: tuple[Feature, ...],
        labels: Labels,
    ) -> Self:
        rules = options.rules(mapping, _lagged(schedule, mapping), features)
        return cls(options, mapping, schedule, time_type, features, rules, labels)

    def after(self, table: Table, settled: Array) -> Self:
        """The plan for the next update, given which rows are no later than their series has settled."""
        return replace(self, schedule=self.schedule.after(table, settled))


def _lagged(schedule: Schedule, mapping: ColumnMap) -> list[int]:
    return [steps + mapping.lag for steps in schedule.steps.values()]
