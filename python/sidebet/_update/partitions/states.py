"""A state as the states of its partitions, and back."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._core import InputError
from ..._panel.gaps import Gaps
from ..._schema.row_counts import RowCounts
from ..arrivals import alike
from ..fleet.calendar import Fleets
from ..fleet.traits import Traits
from ..receive import carried
from ..recent import Recent
from ..state import State

T = TypeVar("T", Recent, Traits)


def split(state: State, parts: Array) -> Callable[[int], State]:
    """What gives the state of each partition, given that of each series. It has no alarms, counts or fleet sums."""
    order = np.argsort(parts, kind="stable")

    def divided(rows: pl.DataFrame) -> Callable[[int], pl.DataFrame]:
        owners = parts[state.owners(rows)]
        frames = rows.with_columns(pl.Series("(part)", owners)).partition_by("(part)", as_dict=True, include_key=False)
        return lambda number: frames.get((number,), rows.clear())

    origins = state.plan.schedule.recent
    waiting = divided(state.waiting)
    history = divided(state.history)
    recent = None if origins is None else divided(origins)
    ranked = parts[order]

    def of(number: int) -> State:
        positions = order[np.searchsorted(ranked, number) : np.searchsorted(ranked, number, "right")]
        plan = state.plan.with_origins(recent(number) if recent else None)
        part = replace(
            _with_records(State.empty(plan, state.waiting, None), 0, state, positions),
            series=state.series[positions],
            waiting=waiting(number),
            history=history(number),
            fleets=Fleets(state.fleets.keys),
        )
        return replace(part, recent=_taken(state.recent, positions), traits=_taken(state.traits, positions))

    return of


def joined(blank: State, parts: Iterable[State], before: State | None) -> State:
    """One state from those of the partitions, whose records are written out as they come."""
    state = blank
    count = 0
    kept = []
    for part in parts:
        state = _with_records(state, count, part, np.arange(len(part)))
        count += len(part)
        kept.append(replace(part, records={}))
    filled = [part for part in kept if len(part)] or [blank]
    series = pl.concat([part.series for part in filled], rechunk=True)
    if series.n_unique() < series.height:
        raise InputError("a series is in two parts of the table; its keys must have the same types throughout")
    origins = [part.plan.schedule.recent for part in filled if part.plan.schedule.recent is not None]
    state = replace(
        state,
        plan=blank.plan.with_origins(pl.concat(origins) if origins else None),
        series=series,
        recent=_stacked([part.recent for part in filled]),
        traits=_stacked([part.traits for part in filled]),
        waiting=_rows([part.waiting for part in filled]),
        history=_rows([part.history for part in filled]),
        gaps=sum((part.gaps for part in kept), Gaps() if before is None else before.gaps),
        row_counts=_added([part.row_counts for part in kept], carried(before)),
    )
    if before is None or before.alarms.is_empty():
        return state
    moved = state.find(before.series[before.alarms["position"]])
    return replace(state, alarms=before.alarms.with_columns(position=moved))


def _with_records(state: State, start: int, other: State, positions: Array) -> State:
    """With some of another's records put in from `start` on."""
    for rule_name, records in other.records.items():
        state = state.replaced(rule_name, start + np.arange(len(positions)), records.take(positions))
    return state


def _taken(arrays: T, positions: Array) -> T:
    return type(arrays)(*(array[positions] for array in vars(arrays).values()))


def _stacked(parts: list[T]) -> T:
    return type(parts[0])(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _rows(frames: list[pl.DataFrame]) -> pl.DataFrame:
    first, *others = [frame for frame in frames if frame.height] or frames[:1]
    for other in others:
        first = pl.concat([first, other] if first.schema == other.schema else alike(first, other))
    return first.rechunk()


def _added(all_counts: list[RowCounts], before: Counter[str]) -> RowCounts:
    joins: dict[str, tuple[int, int]] = {}
    for name, (matched, rows) in (pair for row_counts in all_counts for pair in row_counts.joins.items()):
        joins[name] = joins.get(name, (0, 0))[0] + matched, joins.get(name, (0, 0))[1] + rows
    notes = list(dict.fromkeys(note for row_counts in all_counts for note in row_counts.notes))
    return RowCounts(sum((row_counts.left_out for row_counts in all_counts), before), joins, notes)
