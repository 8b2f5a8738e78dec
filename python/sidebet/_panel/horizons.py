"""Which horizons a job has, and how many steps ahead each looks."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from .. import _core
from .._base.arrays import Array
from .._base.columns import is_present
from .._core import MAX_HORIZON, InputError
from .._schema.keys import Keys, cast_key, check_times, check_whole, common_type, to_ticks
from .columns import PanelColumn
from .table import Table


@dataclass(frozen=True)
class Schedule:
    """Fixed once a row has been bet on for good, since the horizons set the weights of an average."""

    #: The steps ahead of each horizon, by its name in results. They differ if an origin says what was known,
    #: and the name is a horizon that was given beside it or a lead time that is finer than a step.
    steps: dict[int, int]
    #: With origins: the latest settled times of each series, without which later steps could be undercounted.
    recent: pl.DataFrame | None = None
    #: How many rows of the last table were left out because they were issued again.
    reissued: int = field(default=0, compare=False)

    @classmethod
    def of(cls, table: Table, outcome: str, before: Self | None) -> tuple[Self, Table]:
        """The schedule, and the table with the position in it of each row's horizon, unless there is only one.

        The table has lost any rows that were issued again before a new outcome, or that `before` has no place for.
        """
        keys = table.keys
        height = table.frame.height
        table, names, found = _horizons(table, outcome, before) if height else (table, None, {})
        reissued = height - table.frame.height
        for name, steps in sorted(found.items()):
            if not 1 <= steps <= MAX_HORIZON:
                raise InputError(_out_of_range(table, names, name, steps))
        declared = {name: max(name + 1 - keys.first, found.get(name, 1)) for name in keys.declared}
        schedule = replace(before or cls(dict(sorted((found | declared).items()))), reissued=reissued)
        if unplaced := [name for name, steps in found.items() if steps > schedule.steps.get(name, 0)]:
            if names is None or any(name in schedule.steps for name in unplaced):
                raise InputError(
                    f"{_first_of(table, names, unplaced[0])} is {found[unplaced[0]]} steps ahead, but earlier updates "
                    f"fixed horizon {unplaced[0]} as nearer; declare a longer one with horizons=, in a new monitor"
                )
            is_placed = ~names.is_in(pl.Series(unplaced).cast(names.dtype).implode())
            table, names = table.filtered(is_placed.to_numpy()), names.filter(is_placed)
        if len(schedule.steps) == 1:
            return schedule, table.reading(None, table.columns)
        fixed = np.array(list(schedule.steps))
        column = (
            pl.repeat(
                int(fixed[0]) if keys.horizon is None or not height else keys.horizon, table.frame.height, eager=True
            )
            if names is None
            else names
        )
        horizon = PanelColumn(column, lambda run: _positions(fixed, run.to_numpy()))
        return schedule, table.reading(horizon, table.columns)

    def recent_after(self, table: Table, settled: Array) -> pl.DataFrame | None:
        """`recent` for the next update, which brings the rows that are not `settled` again."""
        keys = table.keys
        if keys.origin is None:
            return self.recent
        rows = _with_recent(table.frame.filter(settled), keys, self.recent).unique(maintain_order=True)
        age = pl.col(keys.time).rank("dense", descending=True)
        age = age.over(keys.series) if keys.series else age
        return rows.filter(age <= max(self.steps.values()))


def _positions(names: Array, given: Array) -> Array:
    """Where each of the given names is among these sorted ones."""
    are_consecutive = len(names) > 0 and names[-1] - names[0] == len(names) - 1
    return np.asarray(given - int(names[0]) if are_consecutive else np.searchsorted(names, given)).astype(np.uint16)


class _Counted(NamedTuple):
    """Each row's distance from its origin."""

    #: What its horizon is called, unless the options name it.
    names: Array
    steps: Array
    #: Set if some rows have no horizon of their own, because an earlier origin knew the same outcomes.
    is_reissued: Array | None = None


def _horizons(table: Table, outcome: str, before: Schedule | None) -> tuple[Table, pl.Series | None, dict[int, int]]:
    """The rows to keep, the name of each one's horizon unless all have the same, and the most steps under each name."""
    horizon, origin = table.keys.horizon, table.keys.origin
    counted = None if origin is None else _count_steps(table, origin, outcome, before)
    if isinstance(horizon, int):
        return table, None, {horizon: horizon if counted is None else int(counted.steps.max())}
    if horizon is not None:
        names = table.frame[horizon]
        check_whole(names, "whole numbers of steps", "; if it is a length of time, pass origin= instead")
        if counted is None:
            return table, names, {int(name): int(name) + 1 - table.keys.first for name in names.unique()}
        return table, names, _most_steps(names, counted.steps)
    assert counted is not None, "the options have a horizon or an origin"
    names = pl.Series(counted.names)
    if counted.is_reissued is not None:
        names = names.filter(~counted.is_reissued)
        table = table.filtered(~counted.is_reissued)
    if counted.steps is counted.names:
        return table, names, {name: name for name in names.unique()}
    return table, names, _most_steps(names, counted.steps)


def _most_steps(names: pl.Series, steps: Array) -> dict[int, int]:
    return dict(pl.DataFrame({"name": names.cast(pl.Int64), "steps": steps}).group_by("name").max().iter_rows())


def _with_recent(frame: pl.DataFrame, keys: Keys, recent: pl.DataFrame | None) -> pl.DataFrame:
    rows = frame.select(*keys.series, keys.time, keys.origin)
    return rows if recent is None else pl.concat([rows, recent], how="vertical_relaxed")


def _count_steps(table: Table, origin: str, outcome: str, before: Schedule | None) -> _Counted:
    """Count each row's steps in whichever safe way gives the simpler schedule."""
    keys, height, outcomes = table.keys, table.frame.height, table.frame[outcome]
    check_times(table.frame[origin])
    if before is not None and before.recent is not None:
        table = Table.of(_with_recent(table.frame, keys, before.recent), Keys(keys.series, keys.time, None, origin, ()))
    times, origins = table.frame[keys.time], table.frame[origin]
    dtype = common_type(times, origins, f"columns {keys.time!r} and {origin!r}")
    times, origins = cast_key(times, dtype), cast_key(origins, dtype)
    if (origins >= times).any():
        row = (origins >= times).arg_true()[0]
        raise InputError(
            f"{keys.place(table.frame, row)} has {origin} {table.frame[origin][row]}, but an origin must be "
            "earlier: it is the time of the last outcome that the forecaster knew"
        )
    ways = _core.steps_ahead(table.times_only(to_ticks(times)), to_ticks(origins))
    elapsed = ways.elapsed[:height]
    calendar = None if ways.calendar is None else ways.calendar[:height]
    between = None if ways.between is None else ways.between[:height]
    if keys.horizon is not None:
        expected = set(keys.declared if before is None else before.steps.values())
        steps = _simplest([elapsed, calendar, between], expected).steps
        return _Counted(steps, steps)

    expected = set(keys.declared if before is None else before.steps)
    names = _simplest([elapsed, calendar], expected)
    if between is not None and ways.is_reissued is not None:
        is_reissued = ways.is_reissued[:height]
        by_outcomes = _simplest([between], expected)
        if not is_reissued.any():
            names = _simplest([names.steps, between], expected)
        elif names.is_unexpected and (
            _are_scattered(names, table) if before is None else not by_outcomes.is_unexpected
        ):
            return _Counted(between, between, is_reissued)
        else:
            return _Counted(names.steps, between)
    steps = names.steps
    if names.is_unexpected and not names.is_too_long:
        if len(expected) == 1:  # A young series' calendar has yet to fill, and more steps are always safe.
            steps = np.full_like(steps, max(expected))
        else:
            steps = _parked(steps, table.frame, keys, outcomes, sorted(expected))
    is_named_by_lead = before is not None and any(name != own for name, own in before.steps.items())
    return _Counted(steps, between if is_named_by_lead and between is not None else steps)


class _Way(NamedTuple):
    """A way to count steps. The order of its fields ranks it, the simplest first."""

    is_unexpected: bool
    is_too_long: bool
    horizons: int
    longest: int
    steps: Array


def _simplest(ways: list[Array | None], expected: set[int]) -> _Way:
    def described(steps: Array) -> _Way:
        sample = steps[:1] if steps.min() == steps.max() else steps
        present = np.flatnonzero(np.bincount(np.minimum(sample, MAX_HORIZON + 1))).tolist()
        longest = present[-1]
        horizons = len(present) if longest <= MAX_HORIZON else len(steps) + 1
        return _Way(not expected.issuperset(present), longest > max(expected, default=0), horizons, longest, steps)

    first, *others = (steps for steps in ways if steps is not None)
    distinct = [first, *(steps for steps in others if not np.array_equal(steps, first))]
    return min(map(described, distinct), key=lambda way: way[:-1])


def _are_scattered(leads: _Way, table: Table) -> bool:
    """Whether lead times vary from one outcome to the next, as with cutoffs every 30 days before monthly outcomes."""
    most_of_one_time = table.frame.group_by(*table.keys.series, table.keys.time).len()["len"].to_numpy().max()
    return bool(leads.horizons > 2 * most_of_one_time or leads.longest > MAX_HORIZON)


def _parked(steps: Array, frame: pl.DataFrame, keys: Keys, outcomes: pl.Series, expected: list[int]) -> Array:
    """Give the pending rows of young series any expected horizons, since their calendars have yet to fill.

    That places no bet: a row is counted anew in the update that settles it. `frame` ends with the recent rows.
    """
    has_outcome = is_present(outcomes).extend_constant(True, frame.height - len(steps))
    rows = pl.DataFrame({"known": has_outcome, "time": frame[keys.time], "origin": frame[str(keys.origin)]})
    rows = rows.with_columns(series=frame[list(keys.series)].to_struct() if keys.series else 0)
    time = pl.col("time")
    settled = (time <= time.filter("known").max()).fill_null(False)
    young = time.filter(settled).n_unique() < expected[-1]
    rank = pl.col("origin").rank("dense", descending=True).over("series", "time")
    position = rows.select(pl.when((young & ~settled).over("series")).then(rank).otherwise(0)).to_numpy()[
        : len(steps), 0
    ]
    if position.max() > len(expected):
        return steps
    return np.where(position > 0, np.array([0, *expected])[position], steps)


def _first_of(table: Table, names: pl.Series | None, name: int) -> str:
    return table.keys.place(table.frame, 0 if names is None else (names == name).arg_true()[0])


def _out_of_range(table: Table, names: pl.Series | None, name: int, steps: int) -> str:
    advice = ". If 0 means the next outcome, add 1 or pass origin=" if steps < 1 else ""
    place = _first_of(table, names, name)
    return f"{place} is {steps} steps ahead, but a horizon is 1 to {MAX_HORIZON:,} steps{advice}"
