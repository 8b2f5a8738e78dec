"""A state as the states of its parts, and back."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from .._core import InputError
from .._engine import Array
from .._fleet import Fleets, Traits
from .._gaps import Gaps
from .._monitor.arrivals import alike
from .._monitor.recent import Recent
from .._monitor.state import State
from .._monitor.update import carried
from .._receipt import Receipt

T = TypeVar("T", Recent, Traits)


def split(state: State, parts: Array) -> Callable[[int], State]:
    """What gives the state of each part, given the part of each series. It has no alarms, receipt or fleet sums."""
    order = np.argsort(parts, kind="stable")

    def divided(rows: pl.DataFrame) -> Callable[[int], pl.DataFrame]:
        owners = parts[state.owners(rows)]
        frames = rows.with_columns(pl.Series("(part)", owners)).partition_by("(part)", as_dict=True, include_key=False)
        return lambda number: frames.get((number,), rows.clear())

    origins = state.plan.schedule.recent
    waiting, history, recent = (
        divided(state.waiting),
        divided(state.history),
        None if origins is None else divided(origins),
    )
    ranked = parts[order]

    def of(number: int) -> State:
        positions = order[np.searchsorted(ranked, number) : np.searchsorted(ranked, number, "right")]
        plan = replace(state.plan, schedule=replace(state.plan.schedule, recent=recent(number) if recent else None))
        part = replace(
            _with_records(State.empty(plan, state.waiting, None), 0, state, positions),
            series=state.series[positions],
            waiting=waiting(number),
            history=history(number),
            fleet=Fleets(state.fleet.keys),
        )
        return replace(part, recent=_taken(state.recent, positions), trait=_taken(state.trait, positions))

    return of


def joined(blank: State, parts: Iterable[State], before: State | None) -> State:
    """One state from those of the parts, whose records are written out as they come."""
    state, count, kept = blank, 0, []
    for part in parts:
        state, count = _with_records(state, count, part, np.arange(len(part))), count + len(part)
        kept.append(replace(part, records={}))
    filled = [part for part in kept if len(part)] or [blank]
    series = pl.concat([part.series for part in filled], rechunk=True)
    if series.n_unique() < series.height:
        raise InputError("a series is in two parts of the table; its keys must have the same types throughout")
    origins = [part.plan.schedule.recent for part in filled if part.plan.schedule.recent is not None]
    state = replace(
        state,
        plan=replace(blank.plan, schedule=replace(blank.plan.schedule, recent=pl.concat(origins) if origins else None)),
        series=series,
        recent=_stacked([part.recent for part in filled]),
        trait=_stacked([part.trait for part in filled]),
        waiting=_rows([part.waiting for part in filled]),
        history=_rows([part.history for part in filled]),
        gaps=sum((part.gaps for part in kept), Gaps() if before is None else before.gaps),
        receipt=_receipt([part.receipt for part in kept], carried(before)),
    )
    if before is None or before.alarms.is_empty():
        return state
    moved = state.find(before.series[before.alarms["position"]])
    return replace(state, alarms=before.alarms.with_columns(position=moved))


def _with_records(state: State, start: int, other: State, positions: Array) -> State:
    """With some of another's records put in from `start` on."""
    for slot, records in other.records.items():
        state = state.replaced(slot, start + np.arange(len(positions)), records.take(positions))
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


def _receipt(receipts: list[Receipt], before: Counter[str]) -> Receipt:
    joins: dict[str, tuple[int, int]] = {}
    for name, (matched, rows) in (pair for receipt in receipts for pair in receipt.joins.items()):
        joins[name] = joins.get(name, (0, 0))[0] + matched, joins.get(name, (0, 0))[1] + rows
    notes = list(dict.fromkeys(note for receipt in receipts for note in receipt.notes))
    return Receipt(sum((receipt.left_out for receipt in receipts), before), joins, notes)
