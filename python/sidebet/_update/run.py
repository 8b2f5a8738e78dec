"""Where every update begins: the user's tables are opened, and go to memory or into partitions."""

from abc import ABC, abstractmethod
from collections import Counter
from contextlib import closing
from dataclasses import replace

import polars as pl

from .._core import InputError
from .._read.piece import Tabular
from .._schema.gather import Earlier, Gathered, Tables, gather, gather_actuals
from .._schema.zeros import last_outcome_in
from .job import AnyJob
from .partitions.local import LocalPartitions
from .partitions.partitioned import Partitioned, Partitions
from .played import Played
from .receive import receive
from .replay import play_once
from .state import State
from .update import update


class RemoteTables(ABC):
    """The three tables, held elsewhere, such as on a cluster. They are passed in place of the forecasts."""

    @abstractmethod
    def partitions(self, job: AnyJob, state: State | None) -> Partitions: ...


def run_once(job: AnyJob, forecasts: Tabular, actuals: Tabular, context: Tabular) -> Played:
    """One update of an empty state, of which only the reports are wanted."""
    rows = _opened(job, None, forecasts, actuals, context)
    if isinstance(rows, Tables):
        return play_once(job, gather(job.request, rows))
    state = _updated_in_partitions(job, None, rows)
    if state is None:
        raise InputError("the table has no rows")
    for name, (matched, _) in state.row_counts.joins.items():
        if not matched:
            raise InputError(f"{name} has no value for any row; compare the keys {state.plan.mapping.keys.of_outcomes}")
    return state.played()


def run_update(
    job: AnyJob, state: State | None, forecasts: Tabular, actuals: Tabular, context: Tabular
) -> State | None:
    """The state after some forecasts, actuals or both. It is None until there has been a row."""
    if forecasts is None:
        if state is None or actuals is None:
            raise InputError("pass forecasts, or actuals for forecasts that were passed before")
        gathered = gather_actuals(job.request, state.plan.mapping, state.series, actuals)
    else:
        rows = _opened(job, state, forecasts, actuals, context)
        if not isinstance(rows, Tables):
            return _updated_in_partitions(job, state, rows)
        gathered = gather(job.request, rows, None if state is None else Earlier(state.plan.mapping, state.series))
    return _updated_in_memory(job, state, gathered, wait=job.options.wait)


def run_flush(job: AnyJob, state: State) -> State | None:
    """The state after an update that brings nothing, and that waits for nothing."""
    mapping = state.plan.mapping
    nothing = Gathered(
        mapping=mapping,
        frame=pl.DataFrame(),
        row_counts=replace(state.row_counts, left_out=Counter()),
        last_outcome=last_outcome_in(job.request, mapping, state.waiting),
    )
    return _updated_in_memory(job, state, nothing, wait=0)


def _opened(
    job: AnyJob, state: State | None, forecasts: Tabular, actuals: Tabular, context: Tabular
) -> Tables | Partitions:
    """The tables as they are if they fit in memory, and otherwise their partitions."""
    if isinstance(forecasts, RemoteTables):
        return forecasts.partitions(job, state)
    tables = Tables.of(job.request, forecasts, actuals, context)
    return LocalPartitions.if_large(job.request, tables, None if state is None else state.plan.mapping) or tables


def _updated_in_memory(job: AnyJob, state: State | None, gathered: Gathered, *, wait: int) -> State | None:
    received = receive(job, state, gathered, wait=wait)
    return received.state if received.batch is None else update(received.batch)


def _updated_in_partitions(job: AnyJob, state: State | None, partitions: Partitions) -> State | None:
    with closing(partitions):
        rows = Partitioned.of(job, state, partitions)
        if rows is None:
            return None
        return update(rows) if rows.has_rows else rows.play(None)
