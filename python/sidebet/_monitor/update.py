"""One update: from a state and a batch to the next state."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from .. import _core, _tables, _zeros
from .._engine import NEVER, Array
from .._fleet import Docket, Surveyor, Traits, dates_in, keys_in
from .._gaps import Gaps
from .._gather import REISSUED, Gathered
from .._plan import Options, Plan
from .._play import PENDING, REPEATED, check_rows, placing_faults
from .._receipt import Receipt
from .._tables import Table
from .arrivals import alike, with_waiting
from .holds import held
from .recent import DEPTH
from .state import State

HELD = "held for late outcomes"


def update(state: State | None, options: Options, gathered: Gathered, *, wait: int) -> State | None:
    """None until there has been a row."""
    after = _played(state, options, gathered, wait)
    if after is not None:
        after.gaps.check(options, after.plan.mapping)
    return after


def _played(state: State | None, options: Options, gathered: Gathered, wait: int) -> State | None:
    begun = begin(state, options, gathered, wait=wait)
    if not isinstance(begun, Update):
        return begun
    plan = begun.state.plan
    if not plan.has_fleets:
        return begun.settled(None, None)
    surveyor = Surveyor(plan, docket := begun.state.fleet.docket(plan, begun.dates(), wait))
    if plan.is_pooled:
        begun.survey(surveyor)
        docket = docket.close(plan, surveyor.census)
        return replace(begun.settled(docket, None), fleet=docket.fleets)
    after = begun.settled(None, surveyor)
    return replace(after, fleet=docket.close(plan, surveyor.census).fleets)


def begin(
    state: State | None, options: Options, gathered: Gathered, *, wait: int, afresh: bool = True
) -> "Update | State | None":
    """The rows to play, or the next state if there are none. Unless `afresh`, a state's plan is always kept."""
    frame = gathered.frame
    left_out = gathered.receipt.left_out + carried(state)
    home = None if state is None else state.home
    if state is not None:
        frame, reissued = with_waiting(gathered, state.waiting, options)
        left_out += Counter({REISSUED: reissued})
    receipt = replace(gathered.receipt, left_out=left_out)
    if state is not None and afresh and not state.recent.steps.any() and frame.height:
        # Every row is still here, and may yet show other horizons, so start afresh.
        state = None
    if frame.is_empty():
        return None if state is None else _with_news(replace(state, receipt=receipt), options, gathered)

    table = Table.of(frame, gathered.mapping.keys)
    positions, series = _positions(state, table)
    if state is not None:
        state, table, positions = _without_old_rows(replace(state, receipt=receipt), options, table, positions)
        state = _with_news(state, options, gathered)
        if table.frame.is_empty():
            return replace(state, waiting=table.frame)
        receipt = state.receipt
    table, positions = _in_order(table, positions)
    if gathered.last_outcome is not None:
        frame, zeros = _zeros.filled(table.frame, gathered.mapping, gathered.last_outcome, options.bet_on, wait)
        table = replace(table, frame=frame)
        receipt = _counting(receipt, Counter({_zeros.TAKEN_AS_ZERO: zeros}))
    rows = table.frame.height
    plan: Plan[Any, Any]
    plan, table = Plan.of(options, gathered.mapping, table, None if state is None else state.plan)
    receipt = _counting(receipt, Counter({REISSUED: rows - table.frame.height}))
    state = State.empty(plan, table.frame, home) if state is None else state
    fleet, members = state.fleet.admit(keys_in(table, plan.mapping))
    state = replace(state, plan=plan, series=series, receipt=receipt, fleet=fleet)
    return Update.holding(state, table, positions, np.broadcast_to(members, len(table)), wait)


def carried(state: State | None) -> Counter[str]:
    """The counts of rows that the next update adds to, as against those that it works out anew."""
    counts = {} if state is None else state.receipt.left_out
    return Counter({reason: rows for reason, rows in counts.items() if reason not in (PENDING, HELD)})


def still_waiting(outcomes: pl.Series) -> Counter[str]:
    """Why rows with these outcomes have not settled."""
    holding = int(_tables.known(outcomes).sum())
    return Counter({PENDING: len(outcomes) - holding, HELD: holding})


def _positions(state: State | None, table: Table) -> tuple[Array, pl.DataFrame]:
    """Where each series of a table is kept, and the keys of all with the new ones last."""
    if state is None:
        return np.arange(len(table)), table.series
    positions = state.find(table.series)
    if not (is_new := positions < 0).any():
        return positions, state.series
    positions[is_new] = len(state) + np.arange(is_new.sum())
    return positions, pl.concat([state.series, table.series.filter(is_new)], rechunk=True)


def _outcomes(state: State, options: Options, frame: pl.DataFrame) -> tuple[Array, Array]:
    """The times and outcomes of some rows, as numbers."""
    mapping = state.plan.mapping
    source = options.outcomes(frame, mapping)
    return _tables.ticks(frame[mapping.time]), source.convert(source.column)


def _without_old_rows(state: State, options: Options, table: Table, positions: Array) -> tuple[State, Table, Array]:
    """Count and leave out the rows that are no later than their series has settled."""
    frame = table.frame
    is_old = _tables.ticks(frame[table.keys.time]) <= table.spread(state.recent.last(positions))
    if not is_old.any():
        return state, table, positions
    owners = table.spread(positions)
    state = _sorted_out(state, owners[is_old], *_outcomes(state, options, frame.filter(is_old)), all_count=True)
    if is_old.all():
        return state, replace(table, frame=frame.clear()), positions[:0]
    table, owners = Table.of(frame.filter(~is_old), table.keys), owners[~is_old]
    return state, table, owners[table.offsets[:-1] if table.order is None else table.order[table.offsets[:-1]]]


def _with_news(state: State, options: Options, gathered: Gathered) -> State:
    """Count the actuals that are late or restated. A table of all outcomes so far has many that are neither."""
    if gathered.outcomes is None or not state.recent.steps.any():
        return state
    time, recent = state.plan.mapping.time, state.recent
    actuals = gathered.outcomes.typed_as(state.waiting)
    ticks = actuals[time].to_physical()
    actuals = actuals.filter(ticks.is_between(int(recent.times[recent.times != NEVER].min()), int(recent.times.max())))
    if actuals.is_empty():
        return state
    positions, actuals = state.matching(actuals.unique(), [name for name in gathered.outcomes.on if name != time])
    return _sorted_out(state, positions, *_outcomes(state, options, actuals), all_count=False)


def _sorted_out(state: State, positions: Array, times: Array, outcomes: Array, *, all_count: bool) -> State:
    recent, counts = state.recent.sort_out(positions, times, outcomes, all_count=all_count)
    return replace(state, recent=recent, receipt=_counting(state.receipt, counts))


def _counting(receipt: Receipt, counts: Counter[str]) -> Receipt:
    return replace(receipt, left_out=receipt.left_out + counts)


def _in_order(table: Table, positions: Array) -> tuple[Table, Array]:
    """With each series' rows together, and the series in the order of their records."""
    if table.order is None and (positions[1:] > positions[:-1]).all():
        return table, positions
    return table.regrouped(order := np.argsort(positions)), positions[order]


@dataclass(frozen=True)
class Update:
    #: It has the new plan and series, and is otherwise as before.
    state: State
    #: Its series are in the order of their records, and outcomes that are held are hidden from its sources.
    table: Table
    positions: Array
    members: Array

    @classmethod
    def holding(cls, state: State, table: Table, positions: Array, members: Array, wait: int) -> "Update":
        if wait:
            (outcome, *others), times = table.sources, _tables.ticks(table.frame[table.keys.time])
            is_held = held(state.recent, table.spread(positions), times, _tables.known(outcome.column).to_numpy(), wait)
            hidden = outcome.column.to_frame().select(pl.when(pl.Series(~is_held)).then(pl.first())).to_series()
            table = table.reading(table.horizon, [outcome._replace(column=hidden), *others])
        return cls(state, table, positions, members)

    def dates(self) -> pl.DataFrame | None:
        state, table, is_news = self.state, self.table, None
        if (steps := state.recent.steps).any():
            is_news = table.spread(np.append(steps, 0)[self.positions.clip(max=len(steps))] > 0)
            if state.waiting.height:
                names = [*state.series.columns, table.keys.time]
                rows, waiting = alike(table.frame[names], state.waiting[names])
                is_news[rows.with_row_index("(row)").join(waiting, names, "semi", nulls_equal=True)["(row)"]] = False
        return dates_in(state.plan, table, self.members, is_news)

    def survey(self, surveyor: Surveyor) -> None:
        for slot, records in self.state.records.items():
            records.visit(
                self.positions, partial(self._play, slot, None, surveyor, None), self.state.plan.options.threads
            )

    def _play(
        self,
        slot: str | None,
        docket: Docket | None,
        surveyor: Surveyor | None,
        notes: Array | None,
        chosen: slice,
        records: Array,
    ) -> None:
        """Survey some series, if there is a surveyor. Play them, if there are `notes` to take of the rows repeated and
        the last time settled."""
        start, panel = self.table.slab(chosen)
        machine = self.state.machine(1 if chosen == slice(0, len(self.positions)) else 2)
        with placing_faults(self.table, start):
            if surveyor is not None:
                surveyor.survey(slot, machine, panel, self.members[chosen], records)
            if notes is not None:
                panel = panel if docket is None else docket.advising(panel, self.members[chosen], slot)
                notes[0, chosen] = 0
                notes[0, chosen.start] = self.state.plan.rules[slot].update(machine, panel, records, None)[0]
                notes[1, chosen] = _core.settled(records)

    def settled(self, docket: Docket | None, surveyor: Surveyor | None) -> State:
        """Play the rows that can be, with a closed docket's advice or a survey on the way. The others wait."""
        state, table, positions = self.state, self.table, self.positions
        plan, frame, keys = state.plan, table.frame, table.keys
        repeated, last = notes = np.empty((2, len(positions)), np.int64)
        for slot in plan.rules:
            state = state.changed(slot, positions, partial(self._play, slot, docket, surveyor, notes))

        times = _tables.ticks(frame[keys.time])
        is_settled = times <= table.spread(last)
        waiting = frame.filter(~is_settled).unique(keys.columns, keep="last", maintain_order=True)
        check_rows(plan.options, waiting, plan.mapping)
        counts = Counter({REPEATED: int(repeated.sum())}) + still_waiting(waiting[plan.mapping.outcome])
        outcome, rows = table.sources[0], slice(None) if waiting.is_empty() else is_settled
        latest = table.spread(positions)[rows], times[rows], outcome.convert(outcome.column)[rows]
        return replace(
            state,
            plan=plan.after(table, is_settled),
            recent=state.recent.after(max(state.series.height, 1), *latest),
            waiting=waiting,
            gaps=self._gaps(is_settled),
            history=_with_history(state, table, is_settled),
            receipt=_counting(state.receipt, counts),
            trait=state.trait.updated(
                positions, Traits.of(table, self.members, plan.mapping.weight, is_settled), state.series
            ),
        )

    def _gaps(self, is_settled: Array) -> Gaps:
        state, positions = self.state, self.positions
        if state.gaps.is_ruled_out:
            return state.gaps
        past = np.full((len(positions), DEPTH), NEVER)
        is_old = positions < len(state)
        past[is_old] = state.recent.times[positions[is_old]]
        return state.gaps.after(state.plan.options, state.plan.mapping, self.table, is_settled, past)


def _with_history(state: State, table: Table, is_settled: Array) -> pl.DataFrame:
    wanted = state.plan.options.keep_paths
    if wanted is None or wanted is False:
        return state.history
    names = list(state.plan.mapping.series)
    is_kept = np.ones(len(table), bool) if wanted is True else _tables.among(table.series[names], wanted)
    rows = table.frame.filter(is_settled & table.spread(is_kept))
    return pl.concat(alike(rows, state.history)[::-1], rechunk=True) if state.history.height else rows
