"""The monitor that users hold. It keeps a state, and hands it to the functions that make the next one."""

import os
from collections.abc import Sized
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np
import polars as pl

from .._base.columns import is_present
from .._base.files import at_home
from .._base.fork import refuse_if_forked
from .._core import InputError
from .._read.piece import Tabular
from .._results.alarms import ACKNOWLEDGED, OPEN, alarms_of
from .._results.data import AnyData, ResultData
from .._schema.keys import retyped
from .._schema.mapping import ColumnMap
from .._store.folder import Saved, save_folder
from .._update.job import AnyJob
from .._update.observer import MISFITS, Observer, can_observe
from .._update.restart import Chosen, restarted
from .._update.run import run_flush, run_update
from .._update.state import State
from .result import AnyResult

T = TypeVar("T", bound=AnyResult)


class Feed(NamedTuple):
    """How far a monitor's rows have got."""

    mapping: ColumnMap
    #: How many outcomes there have been, counting each series and time once.
    outcomes: int
    #: The time of the latest. It is a column with one value, which is null if there has been none.
    latest: pl.Series


class Monitor(Generic[T]):
    JOB: ClassVar[type[AnyJob]]
    RESULT: ClassVar[type[AnyResult]]

    def __init__(self, **options: Any) -> None:
        self._start(Saved(self.JOB.of(self.JOB.OPTIONS(**options)), None, set()))

    @classmethod
    def resumed(cls, saved: Saved) -> Self:
        """A monitor that goes on from what was saved. Use `sidebet.load`."""
        monitor = cls.__new__(cls)
        monitor._start(saved)
        return monitor

    def _start(self, saved: Saved) -> None:
        self._job = saved.job
        self._lineage = saved.lineage
        #: An observer holds the state while rows come one at a time.
        self._held: State | Observer | None = saved.state
        #: The data of the latest result, until the evidence changes.
        self._data: AnyData | None = None

    @property
    def _state(self) -> State | None:
        refuse_if_forked()
        if isinstance(self._held, Observer):
            self._held = self._held.state()
            self._data = None
        return self._held

    @property
    def _begun(self) -> State:
        if (state := self._state) is None:
            raise InputError("the monitor has had no rows yet")
        return state

    def _result_data(self) -> AnyData:
        state = self._begun
        if self._data is None:
            self._data = ResultData(state.played())
        return self._data

    def update(self, data: Tabular = None, actuals: Tabular = None, context: Tabular = None) -> None:
        """Play a batch of forecasts, of `actuals` for those waiting, or of both. If it raises, nothing changes.

        Rows later than their series' last outcome wait here until it has a later one. Rows no later than a
        time already settled are counted and change nothing.
        """
        self._data = None
        self._held = run_update(self._job, self._state, data, actuals, context)

    def flush(self) -> None:
        """Stop waiting for late outcomes, and play every row that `wait=` is holding."""
        if (state := self._state) is not None:
            self._data = None
            self._held = run_flush(self._job, state)

    def observe(self, /, **row: Any) -> Any:
        """Play one row, given as column names and values, and return its series' `log_e`.

        If models have columns of their own, it returns a dict by model.
        """
        held = self._held
        if type(held) is Observer:
            try:
                return held.observe(row)
            except MISFITS:
                pass
        return self._observe_as_table(row)

    def _observe_as_table(self, row: dict[str, Any]) -> Any:
        for name, value in row.items():
            is_huge = isinstance(value, int) and value.bit_length() > 63
            if is_huge or (isinstance(value, Sized) and not isinstance(value, str | bytes)):
                raise InputError(f"observe takes one plain value for {name!r}, got {value!r}; update takes many rows")
        frame = pl.DataFrame({name: [value] for name, value in row.items()})
        self.update(frame)
        state = self._begun
        position = state.find(pl.DataFrame([retyped(frame[key.name], key) for key in state.series]))
        log_e = {
            name: float(state.reports_by(name, position, rule)["series"]["log_e"][0])
            for name, rule in state.plan.rules.items()
        }
        if can_observe(state):
            self._held = Observer(state)
        return log_e if len(log_e) > 1 else log_e.popitem()[1]

    def result(self) -> T:
        """Where things stand. Later updates do not change a result."""
        return cast(T, self.RESULT(self._result_data()))

    @property
    def feed(self) -> Feed | None:
        """How far its rows have got, or None if it has had none."""
        if (state := self._state) is None:
            return None
        mapping = state.plan.mapping
        held = state.waiting.filter(is_present(state.waiting[mapping.outcome]))
        outcomes = int(state.recent.steps.sum()) + held.select(*mapping.keys.series, mapping.time).n_unique()
        settled = state.plan.times(np.array([state.recent.times.max()]), mapping.time)
        return Feed(mapping, outcomes, settled.append(held[mapping.time]).top_k(1))

    def announce(self) -> pl.DataFrame:
        """The alarms that stand: a row per series and `alarm` ("flagged" or "change"), with `status` and `alarm_at`.

        The status is "new" the first time that this returns an alarm, and then "open" until it is acknowledged.
        """
        alarms = alarms_of(self._result_data(), self._begun.alarms)
        self._held = replace(self._begun, alarms=alarms.announced)
        return alarms.standing

    def acknowledge(self, ids: Any = None, *, model: str | None = None) -> int:
        """Mark the announced alarms of these series, or of all, as dealt with. Return how many were open."""
        state = self._begun
        is_chosen = Chosen.of(state, ids, model).alarms & (pl.col("status") == OPEN)
        status = pl.when(is_chosen).then(pl.lit(ACKNOWLEDGED)).otherwise("status")
        self._held = replace(state, alarms=state.alarms.with_columns(status=status))
        return state.alarms.filter(is_chosen).height

    def restart(self, ids: Any = None, *, model: str | None = None, forget: bool = False) -> int:
        """Begin a new test of these series, or of all, after their model has changed. Return how many they are.

        Their evidence, alarms and waiting forecasts are dropped. Each new test may err with probability `alpha` again.
        A fleet begins again if all its series do. With `forget`, rows no later than those settled are taken again,
        which is the way back from a mistyped date.
        """
        chosen = Chosen.of(self._begun, ids, model)
        self._held = restarted(self._begun, chosen, forget=forget)
        self._data = None
        return len(chosen.positions)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the state to a folder, which afterwards holds either all of it or what it held before.

        It refuses to replace a state that this monitor did not come from, unless told to `overwrite` it.
        """
        self._held = save_folder(at_home(path), Saved(self._job, self._state, self._lineage), overwrite=overwrite)


AnyMonitor = Monitor[Any]
