"""A shortcut for a row that has an outcome and brings nothing new but its values.

It is played at once onto a copy of its series' evidence, and joins the window later, together with many others.
Any other row raises one of `MISFITS`, changes nothing, and goes through `update`.
"""

import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from .. import _core
from .._base.arrays import Array
from .._base.columns import censoring
from .plan import panel_columns
from .present import round_of
from .run import run_rows
from .state import State

MISFITS = KeyError, TypeError, ValueError, OverflowError, _core.BadRow
_EPOCH = datetime(1970, 1, 1)
#: The most rows that wait to join the window.
_MOST_ROWS = 1 << 16


def can_observe(state: State) -> bool:
    """Whether an `Observer` would give this state's next rows the same result as an update."""
    plan, mapping = state.plan, state.plan.mapping
    has_one_horizon = isinstance(mapping.horizon, int) and mapping.keys.origin is None
    needs_others = plan.job.is_pooled or (plan.job.request.missing == "zero" and bool(mapping.keys.series))
    is_simple = len(plan.horizons) == len(plan.rules) == len(state.parts) == 1 and state.spill is None
    return has_one_horizon and is_simple and not needs_others and _clock(plan.time_type) is not False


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
        plan, mapping = state.plan, state.plan.mapping
        (part,) = state.parts
        ((rule_name, rule),) = plan.rules.items()
        self._state = state
        columns, _ = panel_columns(plan.job, state.blank, mapping, plan.features, plan.labels)
        # With the group in the key, a row that has changed its group is of no known series.
        keys = pl.DataFrame([*part.series, *(one for one in part.fleet_keys(mapping) if one.name not in part.series)])
        #: What is read of each row: the columns of the panel, the time, any weight, and then the key.
        self._names = [
            *(one.column.name for one in columns),
            mapping.time,
            *filter(None, [mapping.weight]),
            *keys.columns,
        ]
        self._read = itemgetter(*self._names)
        self._width = len(columns)
        self._key_at = len(self._names) - keys.width
        # A weight is only checked here. Unlike `float`, `fabs` refuses text.
        coders = [*(one.code for one in columns), _clock(plan.time_type), math.fabs if mapping.weight else None]
        self._coders: list[tuple[int, Callable[[Any], Any]]] = [(at, one) for at, one in enumerate(coders) if one]

        batch = round_of(state, plan.threads).batch(part)
        self._records = batch.checkpoint(None, None, None).get(rule_name)
        # A series with no outcome since a restart has no record of the time up to which it has settled.
        is_ready = (batch.outcomes.back(0, len(part)) > part.standing["settled"].to_numpy()) & ~part.standing[
            "is_retired"
        ].to_numpy()
        is_ready[batch.positions[~batch.is_played]] = False
        self._positions = {key: at for at, key in enumerate(keys.iter_rows() if keys.width else [()]) if is_ready[at]}
        self._stepper = _core.Stepper(rule.core)
        self._key: Any = None
        #: By key: the record of each series that has been played.
        self._played: dict[Any, Array] = {}
        self._rows: list[tuple[Any, ...]] = []

    def observe(self, row: dict[str, Any]) -> float:
        given = values = self._read(row)
        if self._coders:
            coded = list(values)
            for at, coder in self._coders:
                coded[at] = coder(coded[at])
            values = tuple(coded)
        if values[self._key_at :] != self._key:
            self._turn_to(values[self._key_at :])
        if len(self._rows) == _MOST_ROWS:
            raise OverflowError
        log_e = self._stepper.step(values, self._width)
        self._rows.append(given)
        return log_e

    def _turn_to(self, key: tuple[Any, ...]) -> None:
        if key not in self._played:
            position = self._positions[key]
            assert self._records is not None
            self._played[key] = self._records.take(np.array([position]))[0]
        if self._key is not None:
            self._played[self._key] = self._stepper.state()
        self._key = None
        self._stepper.load(self._played[key])
        self._key = key

    def state(self) -> State:
        """The state with all the rows that have been played."""
        if not self._rows:
            return self._state
        values = dict(zip(self._names, zip(*self._rows, strict=True), strict=True))
        rows = pl.DataFrame([pl.Series(name, column, strict=False) for name, column in values.items()])
        if (censored := self._state.plan.mapping.censored) is not None:
            rows = rows.with_columns(censoring(rows[censored]))
        return run_rows(self._state.plan.job, self._state, rows)
