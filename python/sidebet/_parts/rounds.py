"""What is done to each part, and how the answers are put together. Nothing here knows where the parts are.

A *glance* finds what the parts must agree on. With pooling, a *survey* adds up the fleets' dates. Then they *play*.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import polars as pl

from .._core import InputError
from .._engine import Array
from .._fleet import Census, Docket, Fleets, Surveyor
from .._gather import Gathered, gather
from .._layouts import ColumnMap
from .._monitor.state import State
from .._monitor.update import Update, begin
from .._plan import Labels, Options, Plan
from .._read import Tabular
from .._tables import Schedule
from .states import joined, split

T = TypeVar("T")
#: Forecasts, actuals and context.
Tables = Sequence[Tabular]


class Parts(Protocol):
    #: The roles of the columns, before any row has been read.
    mapping: ColumnMap
    #: The columns in use, with no rows.
    blank: pl.DataFrame

    def close(self) -> object:
        """Let go of any temporary files."""

    def part_of(self, keys: pl.DataFrame) -> Array:
        """The number of the part that each of these series belongs to."""

    def run(
        self, stage: str, work: Callable[[Tables, State | None], T], state_of: Callable[[int], State] | None
    ) -> Iterator[T]:
        """What `work` makes of every part, in any order. It changes nothing, so it may be run twice."""


class Glance(NamedTuple):
    plan: Plan[Any, Any]
    #: The columns of its rows, with no rows.
    rows: pl.DataFrame
    fleets: pl.DataFrame
    dates: pl.DataFrame | None


@dataclass(frozen=True)
class Brief:
    """What every part is told."""

    options: Options
    mapping: ColumnMap
    wait: int
    #: Once agreed on: a state with no series, and the fleets' dates.
    blank: State | None = None
    docket: Docket | None = None
    #: Whether the parts keep what their states have settled.
    goes_on: bool = False
    #: For a glance at a first batch: options without the numeric features, which need no agreeing on.
    lighter: Options | None = None
    #: With `missing="zero"`: the last time of an outcome in any part.
    last_outcome: pl.Series | None = None

    def _gather(self, tables: Tables, state: State | None, options: Options) -> Gathered:
        data, actuals, context = tables
        if context is not None and not any(name in context for name in (*options.inputs, *self.mapping.of_outcome[1:])):
            context = None  # It has only the numeric features that a glance does without.
        return gather(options, data, actuals, context, (self.mapping, None if state is None else state.series))

    def find_last_outcome(self, tables: Tables, state: State | None) -> pl.Series | None:
        return self._gather(tables, state, self.lighter or self.options).last_outcome

    def _begin(self, tables: Tables, state: State | None, options: Options) -> Update | State | None:
        gathered = replace(self._gather(tables, state, options), last_outcome=self.last_outcome)
        if self.blank is None:
            return begin(state, options, gathered, wait=self.wait, afresh=not self.goes_on)
        if state is None or not self.goes_on:
            state = self.blank if state is None else replace(self.blank, waiting=state.waiting)
        schedule = replace(self.blank.plan.schedule, recent=state.plan.schedule.recent)
        state = replace(state, plan=replace(self.blank.plan, schedule=schedule), fleet=self.blank.fleet)
        return begin(state, options, gathered, wait=self.wait, afresh=False)

    def glance(self, tables: Tables, state: State | None) -> Glance | None:
        begun = self._begin(tables, state, self.lighter or self.options)
        if not isinstance(begun, Update):
            return None
        plan = replace(begun.state.plan, schedule=Schedule(begun.state.plan.schedule.steps))
        return Glance(
            plan, begun.table.frame.clear(), begun.state.fleet.keys, begun.dates() if plan.has_fleets else None
        )

    def survey(self, tables: Tables, state: State | None) -> Census:
        begun = self._begin(tables, state, self.options)
        if not isinstance(begun, Update) or self.docket is None:
            return {}
        begun.survey(surveyor := Surveyor(begun.state.plan, self.docket))
        return surveyor.census

    def play(self, tables: Tables, state: State | None) -> tuple[State | None, Census]:
        begun = self._begin(tables, state, self.options)
        if not isinstance(begun, Update):
            return begun, {}
        if self.docket is None or self.docket.advice:
            return begun.settled(self.docket, None), {}
        surveyor = Surveyor(begun.state.plan, self.docket)
        return begun.settled(None, surveyor), surveyor.census


def update_in_parts(state: State | None, options: Options, parts: Parts, *, wait: int) -> State | None:
    """The same as `update` on all the rows at once."""
    state_of = None if state is None else split(state, parts.part_of(state.series[list(parts.mapping.series)]))
    goes_on = state is not None and bool(state.recent.steps.any())
    features = options.features_of(parts.blank, parts.mapping) if state is None else ()
    lighter = options.with_features([one for one in features if one.kind != "number"]) if features else None
    brief = Brief(options, parts.mapping, wait, goes_on=goes_on, lighter=lighter)
    if options.missing == "zero":
        lasts = parts.run("Finding the last outcome", brief.find_last_outcome, state_of)
        dated = [one for one in lasts if one is not None and len(one)]
        brief = replace(brief, last_outcome=pl.concat(dated).top_k(1) if dated else None)
    glances = [one for one in parts.run("Looking", brief.glance, state_of) if one is not None]
    if not glances and state is None:
        return None
    fleets = state.fleet if state is not None and goes_on else Fleets()
    docket = None
    if glances:
        plan, rows = _agreed([one.plan for one in glances], state.plan if state and goes_on else None), glances[0].rows
        if lighter is not None:
            rows = rows.with_columns(parts.blank[one.name] for one in features if one.kind == "number")
            labels = {**options.sources(rows, plan.mapping, features, {})[1], **plan.labels}
            plan = Plan.made(options, plan.mapping, plan.schedule, plan.time_type, features, labels)
        fleets, dates = _dates(fleets, glances)
        docket = fleets.docket(plan, dates, wait) if plan.has_fleets else None
    elif state is not None:
        plan, rows = state.plan, state.waiting
    blank = replace(State.empty(plan, rows, None), fleet=Fleets(fleets.keys))
    brief = replace(brief, mapping=plan.mapping, blank=blank, docket=docket, goes_on=goes_on or not glances)

    census: Census = {}
    if docket is not None and plan.is_pooled:
        for some in parts.run("Surveying the fleet", brief.survey, state_of):
            _add(census, some)
        brief = replace(brief, docket=(docket := docket.close(plan, census)))

    found = [plan.labels]

    def played() -> Iterator[State]:
        for after, some in parts.run("Betting", brief.play, state_of):
            _add(census, some)
            if after is not None:
                found.append(after.plan.labels)
                yield after

    after = joined(replace(blank, home=None if state is None else state.home), played(), state)
    after.gaps.check(options, plan.mapping)
    if docket is not None:
        fleets = (docket if plan.is_pooled else docket.close(plan, census)).fleets
    return replace(after, plan=replace(after.plan, labels=_labels(plan, found, plan.labels)), fleet=fleets)


def _add(census: Census, more: Census) -> None:
    census.update({slot: census.get(slot, 0) + sums for slot, sums in more.items()})


def _agreed(plans: list[Plan[Any, Any]], before: Plan[Any, Any] | None) -> Plan[Any, Any]:
    """The plan that all the rows together would have had."""
    first = max(plans, key=lambda plan: (len(plan.mapping.forecasts), plan.mapping.slack or 0))
    if any(plan.time_type != first.time_type or plan.features != first.features for plan in plans):
        raise InputError("the parts of the table do not all have the same types for the time and the features")
    names = sorted({name for plan in plans for name in plan.schedule.steps})
    steps = {name: max(plan.schedule.steps.get(name, 0) for plan in plans) for name in names}
    labels = _labels(first, [plan.labels for plan in plans], {} if before is None else before.labels)
    return Plan.made(first.options, first.mapping, Schedule(steps), first.time_type, first.features, labels)


def _labels(plan: Plan[Any, Any], found: list[Labels], before: Labels) -> Labels:
    labels = {}
    for feature in plan.features:
        lists, known = [one[feature.name] for one in found], before.get(feature.name, [])
        if feature.kind == "category":
            labels[feature.name] = [*known, *sorted({label for some in lists for label in some}.difference(known))]
        else:
            # A number is a flag only if it is one in every part.
            labels[feature.name] = max(lists, key=lambda sides: sides[0] == "low")
    return labels


def _dates(fleets: Fleets, glances: list[Glance]) -> tuple[Fleets, pl.DataFrame | None]:
    """With every part's fleets, and the dates of all under those numbers."""
    frames = []
    for one in glances:
        fleets, numbers = fleets.admit(one.fleets)
        frames += [] if one.dates is None else [one.dates.with_columns(fleet=pl.Series(numbers)[one.dates["fleet"]])]
    return fleets, pl.concat(frames, how="diagonal") if len(frames) == len(glances) else None
