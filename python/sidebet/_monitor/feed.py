"""The quick way for a row that needs no table: it has an outcome, and brings nothing new but its values.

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
from .._engine import Array
from .recent import DEPTH
from .state import State

MISFITS = KeyError, TypeError, ValueError, OverflowError, _core.BadRow
_EPOCH = datetime(1970, 1, 1)


def suits(state: State) -> bool:
    plan, mapping = state.plan, state.plan.mapping
    is_plain = isinstance(mapping.horizon, int) and mapping.keys.origin is None and len(plan.schedule.steps) == 1
    is_played_at_once = (
        not plan.options.wait and not plan.options.keep_paths and not plan.is_pooled and not mapping.weight
    )
    if plan.options.missing == "zero" and state.waiting.height:  # Any outcome may settle another series' forecasts.
        return False
    return is_plain and is_played_at_once and len(plan.rules) == 1 and _clock(plan.time_type) is not False


def _clock(dtype: pl.DataType) -> Any:
    """How a time becomes ticks: None if it is so already, and False if only a table can say."""
    if dtype == pl.Date:
        return lambda day: date.toordinal(day if type(day) is date else None) - _EPOCH.toordinal()  # type: ignore[arg-type]
    if dtype == pl.Datetime("us") and getattr(dtype, "time_zone", None) is None:
        return lambda time: (time - _EPOCH) // timedelta(microseconds=1)
    return None if dtype == pl.Int64 else False


class Feed:
    def __init__(self, state: State) -> None:
        plan, self._state = state.plan, state
        ((self._slot, rule),) = plan.rules.items()
        sources = plan.options.sources(state.waiting.clear(), plan.mapping, plan.features, plan.labels)[0]
        names = state.series.columns
        self._read = itemgetter(*[*(source.column.name for source in sources), plan.mapping.time, *names])
        self._width = len(sources)
        coders = [*(source.code for source in sources), _clock(plan.time_type)]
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
            before = self._state.records[self._slot].take(np.array([position]))[0]
            if not before[0]:  # Its record does not know the time up to which it was restarted.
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
        """With all that it has played."""
        self._put_back()
        played = sorted((position, *rest) for position, rest in self._played.items())
        if not played:
            return self._state
        positions, before, after = (np.array(column) for column in list(zip(*played, strict=True))[:3])
        latest = [(position, row[self._width], row[0]) for position, _, _, rows in played for row in rows]
        owners, times, outcomes = (
            np.array([row[at] for row in latest], kind) for at, kind in enumerate(("i8", "i8", "f8"))
        )
        # A record opens with its count of steps. Those too old to be remembered are counted first.
        steps = self._state.recent.steps.copy()
        steps[positions] += np.maximum(after[:, 0] - before[:, 0], DEPTH) - DEPTH
        recent = replace(self._state.recent, steps=steps).after(len(steps), owners, times, outcomes)
        state = self._state.replaced(self._slot, positions, after)
        return replace(state, recent=recent)
