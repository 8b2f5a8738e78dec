"""What is done to each partition. A task changes nothing and can be pickled, so it may run anywhere, or twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from ..._read.piece import Tabular
from ..._schema.gather import Earlier, Gathered, Tables, gather
from ..._schema.mapping import ColumnMap
from ..._schema.request import ColumnRequest
from ..fleet.calendar import DateSums, FleetCalendar
from ..job import AnyJob
from ..plan import AnyPlan
from ..receive import Received, receive
from ..state import State

#: The forecasts, actuals and context of one partition.
PartitionTables = Sequence[Tabular]


class Glance(NamedTuple):
    """What the partitions must agree on, as one of them sees it."""

    plan: AnyPlan
    #: The columns of its rows, with no rows.
    blank: pl.DataFrame
    fleet_keys: pl.DataFrame
    dates: pl.DataFrame | None


@dataclass(frozen=True, kw_only=True)
class Task:
    """What every partition is told. Each public method is one pass, and is given a partition's tables and state."""

    job: AnyJob
    mapping: ColumnMap
    #: Whether the partitions keep what their states have settled.
    goes_on: bool
    #: Numeric features, with no rows. They need no agreeing on, so the passes before that do not read them.
    unread: pl.DataFrame
    #: With `missing="zero"`: the last time of an outcome in any partition.
    last_outcome: pl.Series | None = None
    #: Once it has been agreed on: the plan and the fleets, in a state with no series.
    agreed: State | None = None

    def find_last_outcome(self, tables: PartitionTables, state: State | None) -> pl.Series | None:
        return self._gathered_lightly(tables, state).last_outcome

    def glance(self, tables: PartitionTables, state: State | None) -> Glance | None:
        gathered = replace(self._gathered_lightly(tables, state), last_outcome=self.last_outcome)
        batch = receive(self.job, state, gathered, wait=self.job.options.wait, may_replan=not self.goes_on).batch
        if batch is None:
            return None
        dates = batch.dates() if batch.plan.has_fleets else None
        return Glance(batch.plan.with_origins(None), batch.table.frame.clear(), batch.state.fleets.keys, dates)

    def survey(self, calendar: FleetCalendar, tables: PartitionTables, state: State | None) -> DateSums:
        batch = self._received(tables, state).batch
        return {} if batch is None else batch.survey(calendar)

    def play(
        self, advice: FleetCalendar | None, tables: PartitionTables, state: State | None
    ) -> tuple[State | None, DateSums]:
        batch, unchanged = self._received(tables, state)
        return unchanged if batch is None else batch.play(advice), {}

    def play_and_survey(
        self, calendar: FleetCalendar, tables: PartitionTables, state: State | None
    ) -> tuple[State | None, DateSums]:
        batch, unchanged = self._received(tables, state)
        return (unchanged, {}) if batch is None else batch.play_and_survey(calendar)

    def _gathered(self, request: ColumnRequest, tables: PartitionTables, state: State | None) -> Gathered:
        earlier = Earlier(self.mapping, None if state is None else state.series)
        return gather(request, Tables.of(request, *tables), earlier)

    def _gathered_lightly(self, tables: PartitionTables, state: State | None) -> Gathered:
        """The features that are not read are left blank."""
        request = self.job.request
        if request.features is not None:
            request = replace(request, features=tuple(one for one in request.features if one.name not in self.unread))
        forecasts, actuals, context = tables
        if context is not None and not any(name in context for name in (*request.inputs, *self.mapping.of_outcome[1:])):
            context = None
        gathered = self._gathered(request, [forecasts, actuals, context], state)
        blanks = {
            column.name: pl.lit(None, column.dtype) for column in self.unread if column.name not in gathered.frame
        }
        return replace(gathered, frame=gathered.frame.with_columns(**blanks))

    def _received(self, tables: PartitionTables, state: State | None) -> Received:
        """A partition's rows, under the plan that was agreed on."""
        agreed = self.agreed
        assert agreed is not None
        gathered = replace(self._gathered(self.job.request, tables, state), last_outcome=self.last_outcome)
        if state is None:
            state = agreed
        elif not self.goes_on:
            state = replace(agreed, waiting=state.waiting)
        state = replace(state, plan=agreed.plan.with_origins(state.plan.schedule.recent), fleets=agreed.fleets)
        return receive(self.job, state, gathered, wait=self.job.options.wait, may_replan=False)
