"""Where every update begins: the user's tables are opened, and go to memory or into partitions."""

from abc import ABC, abstractmethod
from contextlib import closing
from dataclasses import replace

import polars as pl

from .._core import InputError
from .._read.input import Input, open_table
from .._read.piece import Tabular
from .._schema.gather import Earlier, Gathered, Tables, gather, gather_actuals
from .._schema.mapper import Waits
from .._schema.outcomes_later import UNKNOWN_OUTCOME, early_actuals, outcome_found
from .._schema.outline import Outline
from .._schema.row_counts import RowCounts
from .arrival.intake import Delivery, Intake
from .fleet.calendar import Fleets
from .held import HeldParts
from .job import AnyJob
from .partitions.divided import DividedParts, Partitions
from .partitions.local import LocalPartitions
from .partitions.once import played_once
from .played import Played
from .present import present
from .replay import play_once
from .state import EarlyActuals, State
from .stored import Stored
from .update import Reach, update
from .window.clock import Clock


class RemoteTables(ABC):
    """The three tables, held elsewhere, such as on a cluster. They are passed in place of the forecasts."""

    @abstractmethod
    def without_rows(self, job: AnyJob) -> Tables:
        """Their columns."""

    @abstractmethod
    def partitions(self, outline: Outline, state: State | None) -> Partitions: ...


def run_once(job: AnyJob, forecasts: Tabular, actuals: Tabular, context: Tabular) -> Played:
    """One update of an empty state, of which only the reports are wanted."""
    rows = _divided_if_large(job, None, forecasts, _opened(job, forecasts, actuals, context), Waits.NEVER)
    if isinstance(rows, Tables):
        return play_once(job, gather(job.request, rows))
    with closing(rows):
        state = played_once(job, rows)
    for name, (matched, _) in state.row_counts.joins.items():
        if not matched:
            raise InputError(f"{name} has no value for any row; compare the keys {state.plan.mapping.keys.of_outcomes}")
    return present(state)


def run_update(
    job: AnyJob, state: State | EarlyActuals | None, forecasts: Tabular, actuals: Tabular, context: Tabular
) -> State | EarlyActuals | None:
    """The state after some forecasts, actuals or both. It is None until there has been a row."""
    if forecasts is None and actuals is None:
        raise InputError("pass forecasts, actuals or both")
    # Each table is opened once, since a stream can be read only once.
    if forecasts is None:
        table = open_table("actuals", actuals, job.options)
        return _with_actuals(job, state, table) if isinstance(state, State) else _with_early_actuals(job, state, table)
    tables = _opened(job, forecasts, actuals, context)
    if isinstance(state, State):
        return _with_forecasts(job, _knowing_outcome(state, tables), forecasts, tables)

    if state is None:
        begun = _with_forecasts(job, None, forecasts, tables)
    else:
        begun = _with_forecasts(job, None, forecasts, tables, Waits.ALWAYS, Reach.NOTHING)
    if begun is None:
        return state if tables.actuals is None else _with_early_actuals(job, state, tables.actuals)
    return begun if state is None else _with_blanks_filled(job, begun, state)


def _with_early_actuals(job: AnyJob, state: EarlyActuals | None, actuals: Input) -> EarlyActuals:
    """The state of a monitor that has had no forecast, with more actuals."""
    return EarlyActuals((*(() if state is None else state.tables), early_actuals(job.request, actuals)))


def _with_blanks_filled(job: AnyJob, begun: State, early: EarlyActuals) -> State:
    """Give the first forecasts the actuals that came before them. No row leaves the window until all are in."""
    state = begun
    for number, frame in reversed(list(enumerate(early.tables))):
        reach = Reach.NOTHING if number else Reach.OLDER_THAN_WINDOW
        state = _with_actuals(job, state, open_table("actuals", frame, job.options), reach, are_older=True)
    return replace(state, has_new_forecasts=True, has_new_outcomes=state.clock.outcomes > 0)


def run_rows(job: AnyJob, state: State, rows: pl.DataFrame) -> State:
    """The state after rows that have its own columns, and that cannot be refused any more."""
    gathered = Gathered(mapping=state.plan.mapping, frame=rows, row_counts=RowCounts())
    return _certain(_updated_in_memory(job, state, gathered, checks_gaps=False))


def run_flush(job: AnyJob, state: State) -> State:
    """The state once every outcome in the window has been taken as final."""
    parts = HeldParts.of(state.plan.mapping, state.parts, job.options.threads)
    after = _certain(update(job, state, parts, Reach.ALL))
    return replace(after, row_counts=replace(state.row_counts, left_out=after.row_counts.left_out))


def _with_actuals(
    job: AnyJob, state: State, actuals: Input, reach: Reach = Reach.OLDER_THAN_WINDOW, *, are_older: bool = False
) -> State:
    state = _knowing_outcome(state, Tables(actuals, actuals, None))
    gathered = gather_actuals(job.request, state.plan.mapping, state.series, actuals)
    return _certain(_updated_in_memory(job, state, gathered, reach, has_older_actuals=are_older))


def _certain(state: State | None) -> State:
    assert state is not None, "an update of a state gives a state"
    return state


def _with_forecasts(
    job: AnyJob,
    state: State | None,
    forecasts: Tabular,
    tables: Tables,
    waits: Waits = Waits.IF_PLAINLY_WITHOUT,
    reach: Reach = Reach.OLDER_THAN_WINDOW,
) -> State | None:
    """`tables` are what `_opened` gave for these `forecasts`."""
    rows = _divided_if_large(job, state, forecasts, tables, waits)
    if not isinstance(rows, Tables):
        with closing(rows):
            return update(job, state, DividedParts.of(job, state, rows), reach)
    earlier = None if state is None else Earlier(state.plan.mapping, state.series, state.is_fixed)
    return _updated_in_memory(job, state, gather(job.request, rows, earlier, waits=waits), reach)


def _knowing_outcome(state: State, tables: Tables) -> State:
    """A monitor that has had only forecasts learns the name of the outcome from the first table that has it."""
    mapping = state.plan.mapping
    if mapping.outcome != UNKNOWN_OUTCOME or (name := outcome_found(mapping, tables.forecasts, tables.actuals)) is None:
        return state

    def renamed(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.rename({UNKNOWN_OUTCOME: name})

    parts = [
        replace(part, rows=Stored(renamed(part.rows.read())), early=renamed(part.early), history=renamed(part.history))
        for part in state.parts
    ]
    plan = replace(state.plan, mapping=replace(mapping, outcome=name))
    return replace(state, plan=plan, blank=renamed(state.blank), parts=tuple(parts))


def _opened(job: AnyJob, forecasts: Tabular, actuals: Tabular, context: Tabular) -> Tables:
    if isinstance(forecasts, RemoteTables):
        return forecasts.without_rows(job)
    return Tables.of(job.request, forecasts, actuals, context)


def _divided_if_large(
    job: AnyJob, state: State | None, forecasts: Tabular, tables: Tables, waits: Waits
) -> Tables | Partitions:
    """The tables as they are if they fit in memory, and otherwise their partitions."""
    before = None if state is None else state.plan.mapping
    if isinstance(forecasts, RemoteTables):
        return forecasts.partitions(Outline.of(job.request, tables, before, waits), state)
    return LocalPartitions.if_large(job.request, tables, before, waits) or tables


def _updated_in_memory(
    job: AnyJob,
    state: State | None,
    gathered: Gathered,
    reach: Reach = Reach.OLDER_THAN_WINDOW,
    *,
    checks_gaps: bool = True,
    has_older_actuals: bool = False,
) -> State | None:
    if state is None and gathered.frame.is_empty():
        return None
    intake = Intake(
        job=job,
        mapping=gathered.mapping,
        blank=gathered.frame.clear() if state is None else state.blank,
        clock=Clock() if state is None else state.clock,
        fleets=Fleets() if state is None else Fleets(state.fleets.keys),
        has_older_actuals=has_older_actuals,
    )
    delivery = Delivery(gathered.frame, gathered.outcomes)
    parts = HeldParts.given(intake, () if state is None else state.parts, delivery, job.options.threads)
    after = update(job, state, parts, reach, checks_gaps=checks_gaps)
    return None if after is None else replace(after, row_counts=gathered.row_counts + after.row_counts)
