"""Which horizons an audit has, and how many steps ahead each looks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from .. import _core
from .._core import MAX_HORIZON, InputError
from .._engine import Array
from .columns import Source, known
from .keys import Keys, check_times, check_whole, common_type, ticks
from .table import Table


@dataclass(frozen=True)
class Schedule:
    """Fixed by the first update that settles a row, since the horizons set the weights of an average."""

    #: The steps ahead of each horizon, by its name in results. They differ only if both a horizon and an
    #: origin are given: then the origin says what was known, and the horizon is just a name.
    steps: dict[int, int]
    #: With origins: the latest settled times of each series, without which later steps could be undercounted.
    recent: pl.DataFrame | None = None

    @classmethod
    def of(cls, table: Table, outcome: str, before: Self | None) -> tuple[Self, Source | None]:
        """The schedule, and the position in it of each row's horizon unless there is only one."""
        keys = table.keys
        names, found = _horizons(table, outcome, before)
        for name, steps in sorted(found.items()):
            if not 1 <= steps <= MAX_HORIZON:
                raise InputError(_out_of_range(table, names, name, steps))
            if before is not None and steps > before.steps.get(name, 0):
                raise InputError(
                    f"{_first_of(table, names, name)} has horizon {name}, {steps} steps ahead, but earlier updates "
                    f"fixed the horizons as {list(before.steps)}; declare them all with horizons="
                )
        declared = {name: max(name + 1 - keys.first, found.get(name, 1)) for name in keys.declared}
        schedule = before or cls(dict(sorted((found | declared).items())))
        if len(schedule.steps) == 1:
            return schedule, None
        fixed = np.array(list(schedule.steps))
        column = pl.repeat(keys.horizon, table.frame.height, eager=True) if names is None else names
        return schedule, Source(column, lambda run: np.searchsorted(fixed, run.to_numpy()).astype(np.uint16))

    def after(self, table: Table, settled: Array) -> Self:
        """The schedule for the next update, which brings the rows that are not `settled` again."""
        keys = table.keys
        if keys.origin is None:
            return self
        rows = _with_recent(table.frame.filter(settled), keys, self.recent).unique(maintain_order=True)
        age = pl.col(keys.time).rank("dense", descending=True)
        age = age.over(keys.series) if keys.series else age
        return type(self)(self.steps, rows.filter(age <= max(self.steps.values())))


def _horizons(table: Table, outcome: str, before: Schedule | None) -> tuple[pl.Series | None, dict[int, int]]:
    """The name of each row's horizon, unless the options give one for all, and the most steps under each name."""
    horizon, origin = table.keys.horizon, table.keys.origin
    steps = None if origin is None else pl.Series(_count_steps(table, origin, outcome, before))
    if isinstance(horizon, int):
        return None, {horizon: horizon if steps is None else int(steps.to_numpy().max())}
    names = steps if horizon is None else table.frame[horizon]
    assert names is not None, "the options have a horizon or an origin"
    check_whole(names, "whole numbers of steps", "; if it is a length of time, pass origin= instead")
    if steps is None or horizon is None:
        return names, {int(name): int(name) + 1 - table.keys.first for name in names.unique()}
    return names, dict(pl.DataFrame({"name": names.cast(pl.Int64), "steps": steps}).group_by("name").max().iter_rows())


def _with_recent(frame: pl.DataFrame, keys: Keys, recent: pl.DataFrame | None) -> pl.DataFrame:
    rows = frame.select(*keys.series, keys.time, keys.origin)
    return rows if recent is None else pl.concat([rows, recent], how="vertical_relaxed")


def _count_steps(table: Table, origin: str, outcome: str, before: Schedule | None) -> Array:
    """Count each row's steps in whichever of two safe ways gives the simpler schedule."""
    keys, height, outcomes = table.keys, table.frame.height, table.frame[outcome]
    check_times(table.frame[origin])
    if before is not None and before.recent is not None:
        table = Table.of(_with_recent(table.frame, keys, before.recent), Keys(keys.series, keys.time, None, origin, ()))
    times, origins = table.frame[keys.time], table.frame[origin]
    dtype = common_type(times, origins, f"columns {keys.time!r} and {origin!r}")
    times, origins = times.cast(dtype), origins.cast(dtype)
    if (origins >= times).any():
        row = (origins >= times).arg_true()[0]
        raise InputError(
            f"{keys.place(table.frame, row)} has {origin} {table.frame[origin][row]}, but an origin must be "
            "earlier: it is the time of the last outcome that the forecaster knew"
        )
    ways = [steps[:height] for steps in _core.steps_ahead(table.times_only(ticks(times)), ticks(origins))]
    expected = set(keys.declared if before is None else before.steps.values())

    longest = max(expected, default=0)

    def complexity(steps: Array) -> tuple[bool, bool, int, int]:
        steps = steps[:1] if steps.min() == steps.max() else steps
        present = np.flatnonzero(np.bincount(np.minimum(steps, MAX_HORIZON + 1))).tolist()
        count = len(present) if present[-1] <= MAX_HORIZON else height + 1
        return not expected.issuperset(present), present[-1] > longest, count, present[-1]

    (unexpected, too_long, *_), steps = min(((complexity(way), way) for way in ways), key=lambda pair: pair[0])
    if keys.horizon is None and unexpected and not too_long:
        if len(expected) == 1:  # A young series' calendar has yet to fill, and more steps are always safe.
            return np.full_like(steps, longest)
        return _parked(steps, table.frame, keys, outcomes, sorted(expected))
    return steps


def _parked(steps: Array, frame: pl.DataFrame, keys: Keys, outcomes: pl.Series, expected: list[int]) -> Array:
    """Give the pending rows of young series any expected horizons, since their calendars have yet to fill.

    That places no bet: a row is counted anew in the update that settles it. `frame` ends with the recent rows.
    """
    has_outcome = known(outcomes).extend_constant(True, frame.height - len(steps))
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
