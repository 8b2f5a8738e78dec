"""Options of any procedure, and how they are fitted to each table it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

import polars as pl

from ._core import InputError
from ._engine import Array, Rule
from ._tables import Keys, Schedule, Source, Table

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


@dataclass(frozen=True)
class Options(ABC):
    outcome: str
    keys: Keys
    threads: int | None

    @property
    def own(self) -> list[str]:
        """The columns, besides keys and outcome, that the main table must have."""
        return []

    @property
    def worked_out(self) -> list[str]:
        """The columns that come with the outcome but, unlike it, differ between the forecasts of one time."""
        return []

    @property
    @abstractmethod
    def context(self) -> list[str]:
        """The columns that may come from a table of context instead."""

    @abstractmethod
    def fit(self, table: Table, horizons: Sequence[int], before: "Plan[Self, Any] | None") -> Fitted: ...

    def check_waiting(self, frame: pl.DataFrame) -> None:  # noqa: B027
        """Refuse now any pending row that the core would refuse later, when it could no longer be taken back."""

    def check_names(self, taken: Sequence[str]) -> None:
        """Refuse a key with a name that results use."""
        for name in (*self.keys.series, self.keys.time):
            if name in ("n", "log_e", "p_value", "flagged", *taken):
                raise InputError(f"results have a column {name!r} of their own, so rename the key column {name!r}")


@dataclass(frozen=True)
class Plan(Generic[O, R]):
    """All but the labels are fixed by the first update that settles a row."""

    options: O
    schedule: Schedule
    time_type: pl.DataType
    rules: Mapping[str | None, R]
    labels: Mapping[str, list[str]]

    @classmethod
    def of(cls, options: O, frame: pl.DataFrame, before: Self | None) -> tuple[Self, Table]:
        table = Table.of(frame, options.keys)
        schedule, horizon = Schedule.of(table, options.outcome, before.schedule if before else None)
        rules, sources, labels = options.fit(table, list(schedule.steps.values()), before)
        return cls(options, schedule, frame[options.keys.time].dtype, rules, labels), table.reading(horizon, sources)

    def after(self, table: Table, settled: Array) -> Self:
        """The plan for the next update, given which rows are no later than their series has settled."""
        return replace(self, schedule=self.schedule.after(table, settled))
