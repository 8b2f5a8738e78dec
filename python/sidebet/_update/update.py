"""The steps of an update, whether its rows are in memory, in large files or on a cluster."""

from dataclasses import replace
from typing import Protocol

from .fleet.calendar import DateSums, FleetCalendar
from .plan import AnyPlan
from .state import State


class Surveyable(Protocol):
    """Rows that are ready to be played under a plan."""

    @property
    def plan(self) -> AnyPlan: ...

    def open_calendar(self) -> FleetCalendar:
        """The dates that the rows have in each fleet, and which of them close."""

    def survey(self, calendar: FleetCalendar) -> DateSums:
        """Add up the rows of each date. No bet is placed."""


class Playable(Surveyable, Protocol):
    """Rows that are ready to be played onto a state."""

    def play(self, advice: FleetCalendar | None) -> State:
        """Place the bets of each series, with the advice of a closed calendar if there is one."""

    def play_and_survey(self, calendar: FleetCalendar) -> tuple[State, DateSums]:
        """Do both in one pass over the rows and the records."""


def closed_calendar(rows: Surveyable) -> FleetCalendar:
    """Place the fleets' bets. The result has their evidence and, with pooling, their advice to each series."""
    calendar = rows.open_calendar()
    return calendar.close(rows.plan, rows.survey(calendar))


def update(rows: Playable) -> State:
    """Place the bets of the series and of their fleets, and return the next state."""
    plan = rows.plan
    if not plan.has_fleets:
        state = rows.play(None)
    elif plan.job.is_pooled:
        calendar = closed_calendar(rows)
        state = replace(rows.play(calendar), fleets=calendar.fleets)
    else:
        # No series needs its fleet's advice, so one pass will do.
        calendar = rows.open_calendar()
        state, date_sums = rows.play_and_survey(calendar)
        state = replace(state, fleets=calendar.close(plan, date_sums).fleets)
    state.gaps.check(plan.job.request, plan.mapping)
    return state
