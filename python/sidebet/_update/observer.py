"""A shortcut through the update, for a row that has an outcome and brings nothing new but its values.

Any other row raises one of `MISFITS`, changes nothing, and goes through `update`.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from .. import _core
from .._base.arrays import Array
from .plan import panel_columns
from .recent import DEPTH
from .state import State

MISFITS = KeyError, TypeError, ValueError, OverflowError, _core.BadRow
_EPOCH = datetime(1970, 1, 1)


def can_observe(state: State) -> bool:
    """Whether an `Observer` would give this state's next rows the same result as an update."""
    plan, mapping, options = state.plan, state.plan.mapping, state.plan.job.options
    if options.missing == "zero" and state.waiting.height:  # Any outcome may settle another series' forecasts.
        return False
    has_one_horizon = isinstance(mapping.horizon, int) and mapping.keys.origin is None and len(plan.horizons) == 1
    needs_table = options.wait or options.keep_paths or plan.job.is_pooled or mapping.weight
    return has_one_horizon and not needs_table and len(plan.rules) == 1 and _clock(plan.time_type) is not False


def _clock(dtype: pl.DataType) -> Any:
    """How a time becomes ticks: None if it is so already, and False if only a table can say."""
    if dtype == pl.Date:
        return lambda day: date.toordinal(day if type(day) is date else None) - _EPOCH.toordinal()  # type: ignore[arg-type]
    if dtype == pl.Datetime("us") and getattr(dtype, "time_zone", None) is None:
        return lambda time: (time - _EPOCH) // timedelta(microseconds=1)
    return None if dtype == pl.Int64 else False


class Observer:
    """Holds a state while its rows are played one at a time."""

    def __init__(self, state: State) -> None:
        plan = state.plan
        self._state = state
        ((self._rule_name, rule),) = plan.rules.items()
        columns, _ = panel_columns(plan.job, state.waiting.clear(), plan.mapping, plan.features, plan.labels)
        names = state.series.columns
        self._read = itemgetter(*[*(one.column.name for one in columns), plan.mapping.time, *names])
        self._width = len(columns)
        coders = [*(one.code for one in columns), _clock(plan.time_type)]
        self._coders: list[tuple[int, Callable[[Any], Any]]] = [(at, one) for at, one in enumerate(coders) if one]
        self._stepper = _core.Stepper(rule.core)
        self._positions = {key: at for at, key in enumerate(state.series.iter_rows())} if names else {(): 0}
        for key in state.waiting[names].unique().iter_rows() if names else [()] * state.waiting.height:
            self._positions.pop(key, None)
        self._key: Any = None
        #: By position, for each series played: its record before and now, and its latest rows.
        self._played: dict[int, tuple[Array, Array, deque[Any]]] = {}
        self._rows: deque[Any] = deque()

    def observe(self, row: dict[str, Any]) -> float:
        values, width = self._read(row), self._width
        if self._coders:
            coded = list(values)
            for at, coder in self._coders:
                coded[at] = coder(coded[at])
            values = tuple(coded)
        if values[width + 1 :] != self._key:
            self._turn_to(values[width + 1 :])
        log_e = self._stepper.step(values, width)
        self._rows.append(values)
        return log_e

    def _turn_to(self, key: tuple[Any, ...]) -> None:
        position = self._positions[key]
        if position not in self._played:
            before = self._state.records[self._rule_name].take(np.array([position]))[0]
            if not _core.steps_settled(before[None])[
                0
            ]:  # Its record does not know the time up to which it was restarted.
                raise KeyError(key)
            self._played[position] = before, before.copy(), deque(maxlen=DEPTH)
        self._put_back()
        self._key = None
        _, record, self._rows = self._played[position]
        self._stepper.load(record)
        self._key = key

    def _put_back(self) -> None:
        if self._key is not None:
            self._played[self._positions[self._key]][1][:] = self._stepper.state()

    def state(self) -> State:
        """The state with all the rows that have been played."""
        self._put_back()
        played = sorted((position, *rest) for position, rest in self._played.items())
        if not played:
            return self._state
        positions, before, after = (np.array(column) for column in list(zip(*played, strict=True))[:3])
        latest = [(position, row[self._width], row[0]) for position, _, _, rows in played for row in rows]
        owners, times, outcomes = (
            np.array([row[at] for row in latest], kind) for at, kind in enumerate(("i8", "i8", "f8"))
        )
        # Steps that are too old to be remembered are counted first.
        steps_played = (_core.steps_settled(after) - _core.steps_settled(before)).astype("u4")
        steps = self._state.recent.steps.copy()
        steps[positions] += np.maximum(steps_played, DEPTH) - DEPTH
        recent = replace(self._state.recent, steps=steps).after(len(steps), owners, times, outcomes)
        state = self._state.replaced(self._rule_name, positions, after)
        return replace(state, recent=recent)
