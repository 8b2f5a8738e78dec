"""The series of a state that release 0.3.0 saved, as the parts of today's. Every count and e-value is kept.

Its records become the checkpoint, and the rows that were held or waiting become the window. Each kind of fleet
brings up its own arrays, in `Ledger.upgraded`.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.columns import is_present
from .._schema.keys import to_ticks
from .._update import part as parts
from .._update.part import Part, find, new_standing
from .._update.present import MISHAPS, SWAY_OF_A_PERIOD
from .._update.records import Records
from .._update.state import State, spill_for
from .._update.window.clock import Clock, Steps
from .._update.window.marks import CELLS, UNKNOWN, Marked, Marks, marks_of
from .._update.window.order import POSITION, identity, in_order
from .entries import RecordsByRule

#: The counts of rows that were waiting, which are now worked out for each result.
_WAITING = "pending", "held for late outcomes"

Frames = Mapping[str, pl.DataFrame]


def with_format_2_series(state: State, frames: Frames, records: RecordsByRule) -> State:
    """`state` has all but its parts and its clock."""
    mapping = state.plan.mapping
    recent = frames["recent"]
    count = recent.height
    members = frames["traits"]["members"].to_numpy() if "members" in frames["traits"] else np.zeros(count, "u4")
    window = frames["waiting"]
    positions = np.broadcast_to(find(frames["series"], count, window[frames["series"].columns]), window.height)
    window = in_order(window.with_columns(pl.Series(POSITION, positions, pl.UInt32)), identity(mapping.keys))
    remembered = _remembered(recent)
    settled = Steps(remembered.positions, remembered.times)
    clock = _clock(state, settled, to_ticks(window[mapping.time].filter(is_present(window[mapping.outcome]))))

    whole = replace(
        Part.empty(state.blank, mapping),
        series=frames["series"],
        standing=_standing(state, frames, members, settled.back(0, count)),
        records=_upgraded(state, records, count) if len(settled.times) else {},
        history=frames["history"],
        origins=frames.get("origins"),
    )
    whole = whole.with_window(window).with_rings(_rings(remembered, count, clock.step))
    left_out = Counter({reason: rows for reason, rows in state.row_counts.left_out.items() if reason not in _WAITING})
    state = replace(state, parts=(whole,), clock=clock, row_counts=replace(state.row_counts, left_out=left_out))
    return state if count <= parts.MOST_SERIES else _divided(state, whole)


def _remembered(recent: pl.DataFrame) -> Marked:
    """The last eight times and outcomes of each series."""
    times = recent["times"].to_numpy()
    order = np.argsort(times)
    times, outcomes = (np.take_along_axis(values, order, 1) for values in (times, recent["outcomes"].to_numpy()))
    is_used = times != NEVER
    return Marked(np.nonzero(is_used)[0], times[is_used], marks_of(outcomes[is_used]))


def _rings(remembered: Marked, count: int, step: int | None) -> Array:
    """Nothing is known of the times before those remembered."""
    before = np.full(count, NEVER)
    before[remembered.positions[::-1]] = remembered.times[::-1] - (step or 1)
    rings = np.full((count, CELLS), UNKNOWN, "u1") * (before != NEVER)[:, None]
    return Marks(rings, before, step).after(remembered)


def _clock(state: State, settled: Steps, held: Array) -> Clock:
    ledgers = next(iter((state.fleets.ledgers or {}).values()), ())
    times = np.concatenate([settled.times, held])
    clock = Clock(step=settled.usual(), cutoffs=np.array([ledger.times[-1] for ledger in ledgers], np.int64))
    return replace(clock, first=int(times.min(initial=clock.first)), last=int(times.max(initial=NEVER)))


def _standing(state: State, frames: Frames, members: Array, settled: Array) -> pl.DataFrame:
    standing = new_standing(len(members)).with_columns(settled=settled, since=pl.lit(NEVER, pl.Int64))
    if "sums" in frames["traits"]:
        weights, rows = frames["traits"]["sums"].to_numpy().T
        standing = standing.with_columns(weights=weights, weighted_rows=rows.astype("u4"))
    if (group := state.plan.mapping.group) is not None:
        standing = standing.with_columns(group=state.fleets.keys[group][members])
    if "lapses" in frames.get("ledgers", ()):
        # A fleet that had late rows gave up its winnings. Its peak may be owed to them by as much as it then lost.
        ledgers = frames["ledgers"].head(int(members.max()) + 1)
        log_e, log_peak = (ledgers["standing"].list.get(at).to_numpy() for at in (0, 1))
        lost = (log_peak - log_e.clip(0)) * (ledgers["lapses"].list.first().to_numpy() > 0)
        periods = lost / SWAY_OF_A_PERIOD + MISHAPS * (lost > 0)
        standing = standing.with_columns(late_for_fleet=periods[members].astype("f4"))
    return standing


def _upgraded(state: State, records: RecordsByRule, count: int) -> RecordsByRule:
    """The core lays out each series' record anew. A large state is written to the temporary folder on the way."""
    upgraded = {}
    for name, old in records.items():
        rule = state.plan.rules[name]
        new = Records.of(rule)
        for number, bucket in enumerate(old.buckets):
            array = rule.core.upgrade(2, old.read(bucket).ravel()).reshape(bucket.rows, -1)
            new = new.appended(number * old.capacity, array, spill_for(state.plan, count, None))
        upgraded[name] = new
    return upgraded


def _divided(state: State, whole: Part) -> State:
    units = whole.outcome_keys(state.plan.mapping.keys)
    numbers = np.broadcast_to(find(units, units.height, whole.series[units.columns]) // parts.MOST_SERIES, len(whole))
    spill = spill_for(state.plan, len(whole), None)
    divided = (Part.joined([whole.taken(numbers == number, whole.early)], spill) for number in range(numbers.max() + 1))
    after = replace(state, parts=tuple(divided))
    return replace(after, alarms=state.alarms_in(after))
