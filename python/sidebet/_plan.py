"""Options of any procedure, and how they are fitted to each table it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import polars as pl

from ._core import InputError
from ._engine import Array, Machine, Rule
from ._layouts import ColumnMap, ForecastOptions, KeyOptions
from ._read import FileOptions, Input, Kind
from ._tables import Schedule, Source, Table

R = TypeVar("R", bound=Rule)
O = TypeVar("O", bound="Options")  # noqa: E741

#: A procedure with one unnamed model has the key None.
ByModel = Mapping[str | None, Array]


class Fitted(NamedTuple):
    rules: Mapping[str | None, Any]
    #: The columns of the panel, in the order that the rules expect.
    sources: Sequence[Source]
    #: By feature: what each code of its `condition` stands for.
    labels: Mapping[str, list[str]] = {}


@dataclass(frozen=True, kw_only=True)
class Options(KeyOptions, FileOptions, ABC):
    """What the user asked for, and nothing that depends on a table."""

    #: Columns that results have of their own, and so cannot be keys.
    RESERVED: ClassVar[Sequence[str]] = "n", "log_e", "p_value", "flagged"

    alpha: float = 0.05
    threads: int | None = None

    def __post_init__(self) -> None:
        KeyOptions.__post_init__(self)
        FileOptions.__post_init__(self)
        Machine.using(self.threads)

    @property
    @abstractmethod
    def is_named(self) -> bool:
        """Whether they name enough columns that nothing need be recognised."""

    @property
    @abstractmethod
    def inputs(self) -> Mapping[str, Kind]:
        """The columns, known at the origin, that may be in the table or in its context."""

    @property
    def outcome_kind(self) -> Kind:
        return "number"

    @property
    def skips_missing(self) -> bool:
        """Whether outcomes are taken to be missing at random."""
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

    def check(self, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
        """Refuse columns in roles that they cannot have."""
        has_models = mapping.model is not None or any(mapping.models)
        for name in mapping.keys.of_outcomes:
            if name in self.RESERVED or (name == "model" and has_models):
                raise InputError(f"results have a column {name!r} of their own, so rename the key column {name!r}")

    @abstractmethod
    def fit(
        self, table: Table, mapping: ColumnMap, horizons: Sequence[int], before: "Plan[Self, Any] | None"
    ) -> Fitted: ...

    def check_waiting(self, frame: pl.DataFrame, mapping: ColumnMap) -> None:
        """Refuse now any pending row that the core would refuse later, when it could no longer be taken back."""


@dataclass(frozen=True)
class Plan(Generic[O, R]):
    """All but the labels are fixed by the first update that settles a row."""

    options: O
    mapping: ColumnMap
    schedule: Schedule
    time_type: pl.DataType
    rules: Mapping[str | None, R]
    labels: Mapping[str, list[str]]

    @classmethod
    def of(cls, options: O, mapping: ColumnMap, frame: pl.DataFrame, before: Self | None) -> tuple[Self, Table]:
        table = Table.of(frame, mapping.keys)
        schedule, horizon = Schedule.of(table, mapping.outcome, before.schedule if before else None)
        rules, sources, labels = options.fit(table, mapping, list(schedule.steps.values()), before)
        plan = cls(options, mapping, schedule, frame[mapping.time].dtype, rules, labels)
        return plan, table.reading(horizon, sources)

    def after(self, table: Table, settled: Array) -> Self:
        """The plan for the next update, given which rows are no later than their series has settled."""
        return replace(self, schedule=self.schedule.after(table, settled))
