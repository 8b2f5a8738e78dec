"""A job, fitted to the tables that it has been given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from .._base.arrays import Array
from .._base.engine import Rule
from .._panel.columns import PanelColumn
from .._panel.features import Labels, feature_columns, outcome_column, typed_features
from .._panel.horizons import Schedule
from .._panel.table import Table
from .._schema.keys import restore_times
from .._schema.mapping import ColumnMap
from ..features import Feature
from .job import AnyJob
from .ledger import Ledger


@dataclass(frozen=True, kw_only=True)
class Plan[J: AnyJob, R: Rule]:
    """Once a row has left the window, only labels and models may be added."""

    job: J
    mapping: ColumnMap
    schedule: Schedule
    time_type: pl.DataType
    features: tuple[Feature, ...]
    labels: Labels
    rules: Mapping[str | None, R]

    @classmethod
    def of(cls, job: J, mapping: ColumnMap, table: Table, before: Self | None) -> tuple[Self, Table]:
        """The plan for a table, and the table as the core reads it, without any rows that have no place in it."""
        schedule, table = Schedule.of(table, mapping.outcome, before.schedule if before else None)
        frame = table.frame
        features = before.features if before else typed_features(job.request, frame, mapping)
        columns, labels = panel_columns(job, frame, mapping, features, before.labels if before else {})
        time_type = frame[mapping.time].dtype
        if before is None or mapping.models != before.mapping.models:
            plan = cls.made(job, mapping, schedule, time_type, features, labels)
        else:
            plan = replace(before, job=job, mapping=mapping, schedule=schedule, time_type=time_type, labels=labels)
        return plan, table.reading(table.horizon, columns)

    @classmethod
    def made(
        cls,
        job: J,
        mapping: ColumnMap,
        schedule: Schedule,
        time_type: pl.DataType,
        features: tuple[Feature, ...],
        labels: Labels,
    ) -> Self:
        """A plan with new rules."""
        rules = job.rules(mapping, _lagged(schedule, mapping), features)
        return cls(
            job=job,
            mapping=mapping,
            schedule=schedule,
            time_type=time_type,
            features=features,
            labels=labels,
            rules=rules,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """The core's rules cannot be pickled, so they are made anew."""
        return self.made, (self.job, self.mapping, self.schedule, self.time_type, self.features, self.labels)

    @property
    def horizons(self) -> list[int]:
        """What results call the horizons."""
        return list(self.schedule.steps)

    @property
    def steps(self) -> list[int]:
        """How many steps ahead the bets on each horizon take it to be."""
        return _lagged(self.schedule, self.mapping)

    @property
    def threads(self) -> int | None:
        threads: int | None = self.job.options.threads
        return threads

    @property
    def has_fleets(self) -> bool:
        return self.job.LEDGER is not None and (bool(self.mapping.series) or self.job.is_pooled)

    @property
    def ledger(self) -> type[Ledger]:
        """What keeps the evidence about each fleet. The plan must have fleets."""
        assert self.job.LEDGER is not None
        return self.job.LEDGER

    def with_origins(self, recent: pl.DataFrame | None) -> Self:
        """The same plan, with these latest times of each series to count later steps from."""
        return replace(self, schedule=replace(self.schedule, recent=recent))

    def times(self, ticks: Array, name: str = "") -> pl.Series:
        """Times from the core, in the type that the user gave them."""
        return restore_times(name, ticks, self.time_type)


AnyPlan = Plan[Any, Any]


def panel_columns(
    job: AnyJob, frame: pl.DataFrame, mapping: ColumnMap, features: Sequence[Feature], before: Labels
) -> tuple[list[PanelColumn], Labels]:
    """The columns that a job's rules read, and the labels from `before` with any new ones."""
    outcomes = outcome_column(job.request, frame, mapping)
    own = job.columns(frame, mapping)
    of_features, labels = feature_columns(frame, mapping, features, before)
    return [outcomes, *own, *of_features], labels


def _lagged(schedule: Schedule, mapping: ColumnMap) -> list[int]:
    return [steps + mapping.lag for steps in schedule.steps.values()]
