"""The rows of many partitions as one batch. Nothing here knows where the partitions are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self, TypeVar

import polars as pl

from ..._base.arrays import Array
from ..._core import InputError
from ..._panel.features import Labels, typed_features
from ..._panel.horizons import Schedule
from ..._schema.mapping import ColumnMap
from ...features import Feature
from ..fleet.calendar import DATES, DateSums, FleetCalendar, Fleets, Surveyor
from ..job import AnyJob
from ..plan import AnyPlan, Plan
from ..state import State
from .states import joined, split
from .task import Glance, PartitionTables, Task

T = TypeVar("T")


class Partitions(Protocol):
    """Tables that have been divided, so that each series is in one partition."""

    #: The roles of the columns, before any row has been read.
    mapping: ColumnMap
    #: The columns in use, with no rows.
    blank: pl.DataFrame

    def close(self) -> object:
        """Let go of any temporary files."""

    def partition_of(self, keys: pl.DataFrame) -> Array:
        """The number of the partition that each of these series belongs to."""

    def run(
        self, stage: str, work: Callable[[PartitionTables, State | None], T], state_of: Callable[[int], State] | None
    ) -> Iterator[T]:
        """What `work` makes of every partition's tables and state, in any order."""


@dataclass(frozen=True, kw_only=True)
class Partitioned:
    """It is `Playable`: each step is done to every partition, and the answers are put together."""

    partitions: Partitions
    task: Task
    #: The whole state before the update, and what gives each partition's share of it.
    before: State | None
    state_of: Callable[[int], State] | None
    #: The plan and the fleets that all the rows together would have had, in a state with no series.
    agreed: State
    fleets: Fleets
    dates: pl.DataFrame | None
    #: Whether any row is to be played. If not, only counts of rows change.
    has_rows: bool

    @classmethod
    def of(cls, job: AnyJob, state: State | None, partitions: Partitions) -> Self | None:
        """Glance at every partition, to agree on a plan. It gives None if there has been no row."""
        mapping = partitions.mapping
        state_of = None if state is None else split(state, partitions.partition_of(state.series[list(mapping.series)]))
        settled = state if state is not None and state.has_settled else None
        features = typed_features(job.request, partitions.blank, mapping) if state is None else ()
        unread = partitions.blank.select(feature.name for feature in features if feature.kind == "number")
        task = Task(job=job, mapping=mapping, goes_on=settled is not None, unread=unread)
        if job.request.missing == "zero":
            lasts = partitions.run("Finding the last outcome", task.find_last_outcome, state_of)
            dated = [last for last in lasts if last is not None and len(last)]
            task = replace(task, last_outcome=pl.concat(dated).top_k(1) if dated else None)

        glances = [glance for glance in partitions.run("Looking", task.glance, state_of) if glance is not None]
        if glances:
            plan = _agreed([glance.plan for glance in glances], {} if settled is None else settled.plan.labels)
            blank = glances[0].blank
        elif state is not None:
            plan = state.plan
            blank = state.waiting
        else:
            return None
        fleets, dates = _fleets_and_dates(Fleets() if settled is None else settled.fleets, glances)
        agreed = replace(State.empty(plan, blank, None), fleets=Fleets(fleets.keys))
        task = replace(task, mapping=plan.mapping, agreed=agreed, goes_on=task.goes_on or not glances)
        return cls(
            partitions=partitions,
            task=task,
            before=state,
            state_of=state_of,
            agreed=agreed,
            fleets=fleets,
            dates=dates,
            has_rows=bool(glances),
        )

    @property
    def plan(self) -> AnyPlan:
        return self.agreed.plan

    def open_calendar(self) -> FleetCalendar:
        return self.fleets.calendar(self.plan, self.dates, self.plan.job.options.wait)

    def survey(self, calendar: FleetCalendar) -> DateSums:
        total = Surveyor(self.plan, calendar).date_sums
        for date_sums in self.partitions.run("Surveying the fleet", partial(self.task.survey, calendar), self.state_of):
            _add(total, date_sums)
        return total

    def play(self, advice: FleetCalendar | None) -> State:
        return self._joined(partial(self.task.play, advice), {})

    def play_and_survey(self, calendar: FleetCalendar) -> tuple[State, DateSums]:
        total = Surveyor(self.plan, calendar).date_sums
        return self._joined(partial(self.task.play_and_survey, calendar), total), total

    def _joined(
        self, work: Callable[[PartitionTables, State | None], tuple[State | None, DateSums]], total: DateSums
    ) -> State:
        """Play every partition, join their states, and add their sums to `total`."""
        labels = [self.plan.labels]

        def played() -> Iterator[State]:
            for state, date_sums in self.partitions.run("Betting", work, self.state_of):
                _add(total, date_sums)
                if state is not None:
                    labels.append(state.plan.labels)
                    yield state

        home = None if self.before is None else self.before.home
        state = joined(replace(self.agreed, home=home), played(), self.before)
        plan = replace(state.plan, labels=_all_labels(self.plan.features, labels, self.plan.labels))
        return replace(state, plan=plan, fleets=self.fleets)


def _add(total: DateSums, more: DateSums) -> None:
    for name, sums in more.items():
        total[name].absorb(sums)


def _agreed(plans: list[AnyPlan], earlier_labels: Labels) -> AnyPlan:
    """The plan that all the rows together would have had."""
    first = max(plans, key=lambda plan: (len(plan.mapping.forecasts), plan.mapping.slack or 0))
    if any(plan.time_type != first.time_type or plan.features != first.features for plan in plans):
        raise InputError("the parts of the table do not all have the same types for the time and the features")
    horizons = sorted({horizon for plan in plans for horizon in plan.horizons})
    steps = {horizon: max(plan.schedule.steps.get(horizon, 0) for plan in plans) for horizon in horizons}
    labels = _all_labels(first.features, [plan.labels for plan in plans], earlier_labels)
    return Plan.made(first.job, first.mapping, Schedule(steps), first.time_type, first.features, labels)


def _all_labels(features: Sequence[Feature], found: list[Labels], earlier: Labels) -> Labels:
    """The labels that the partitions have found, after the earlier ones, whose codes must not change."""
    labels = {}
    for feature in features:
        lists = [own[feature.name] for own in found]
        if feature.kind == "category":
            known = earlier.get(feature.name, [])
            labels[feature.name] = [*known, *sorted({label for own in lists for label in own}.difference(known))]
        else:
            # A number is a flag only if it is one in every partition.
            labels[feature.name] = max(lists, key=lambda sides: sides[0] == "low")
    return labels


def _fleets_and_dates(fleets: Fleets, glances: list[Glance]) -> tuple[Fleets, pl.DataFrame | None]:
    """Add every partition's fleets. Also return the dates of all under those numbers, unless they are too many."""
    frames = [DATES.to_frame()]
    for glance in glances:
        fleets, numbers = fleets.admit(glance.fleet_keys)
        if glance.dates is not None:
            frames.append(glance.dates.with_columns(fleet=pl.Series(numbers)[glance.dates["fleet"]]))
    is_complete = all(glance.dates is not None for glance in glances)
    return fleets, pl.concat([frame[DATES.names()] for frame in frames]) if is_complete else None
