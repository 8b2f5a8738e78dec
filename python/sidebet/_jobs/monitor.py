"""The monitor that users hold. It keeps a state, and hands it to the functions that make the next one."""

import os
from collections.abc import Sized
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import polars as pl

from .._base.files import at_home
from .._base.fork import refuse_if_forked
from .._core import InputError
from .._read.piece import Tabular
from .._results.alarms import ACKNOWLEDGED, OPEN, Alarms, alarms_of
from .._results.data import AnyData, ResultData
from .._results.feed import Feed, feed_of
from .._schema.keys import retyped
from .._schema.mapping import ColumnMap
from .._store.folder import Saved, save_folder
from .._update.job import AnyJob
from .._update.observer import MISFITS, Observer, can_observe
from .._update.present import present
from .._update.restart import Chosen, restarted, retired
from .._update.run import run_flush, run_update
from .._update.state import EarlyActuals, State
from .result import AnyResult


class Monitor[T: AnyResult]:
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
        self._held: State | EarlyActuals | Observer | None = saved.state
        #: The data of the latest result, until the evidence changes.
        self._data: AnyData | None = None
        #: Some such data, and the same without the outcomes that may yet be revised.
        self._sure_data: tuple[Any, Any] = None, None

    @property
    def _state(self) -> State | EarlyActuals | None:
        refuse_if_forked()
        if isinstance(self._held, Observer):
            self._held = self._held.state()
            self._data = None
        return self._held

    @property
    def _begun(self) -> State:
        state = self._state
        if not isinstance(state, State):
            raise InputError(f"the monitor has had no {'rows' if state is None else 'forecasts'} yet")
        return state

    def _result_data(self) -> AnyData:
        state = self._begun
        if self._data is None:
            self._data = ResultData(present(state))
        return self._data

    def update(self, data: Tabular = None, actuals: Tabular = None, context: Tabular = None) -> None:
        """Take a batch of forecasts, of `actuals`, or of both. If it raises, nothing changes.

        Within the window, rows may come in any order and the latest version of each wins. Older ones are counted.
        """
        self._hold(run_update(self._job, self._state, data, actuals, context))

    def _hold(self, state: State | EarlyActuals | None) -> None:
        self._data = None
        self._held = state

    def flush(self) -> None:
        """Take every outcome so far as final, so that alarms wait for no revision and later ones come too late."""
        if isinstance(state := self._state, State):
            self._hold(run_flush(self._job, state))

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
        reports = self._result_data().reports
        log_e = {name: float(own["series"]["log_e"][position[0]]) for name, own in reports.items()}
        if can_observe(state):
            self._held = Observer(state)
        return log_e if len(log_e) > 1 else log_e.popitem()[1]

    def result(self) -> T:
        """Where things stand. Later updates do not change a result."""
        return cast(T, self.RESULT(self._result_data()))

    @property
    def mapping(self) -> ColumnMap:
        """Which column plays which role."""
        return self._begun.plan.mapping

    @property
    def feed(self) -> Feed | None:
        """How far its rows have got, or None if it has had none."""
        state = self._state
        return feed_of(state, self._result_data()) if isinstance(state, State) else None

    def alarms(self) -> pl.DataFrame:
        """The alarms that stand: a row per series or fleet and `alarm`, with `status` and `alarm_at`.

        The status is "new" until an alarm has been announced, and then "open" until it is acknowledged. If the feed
        revises its latest outcomes, those are left out.
        """
        return self._alarms().standing

    def announce(self) -> pl.DataFrame:
        """Return the `alarms`, and mark the new ones as announced."""
        alarms = self._alarms()
        self._held = replace(self._begun, alarms=alarms.announced)
        return alarms.standing

    def _alarms(self) -> Alarms:
        state = self._begun
        data = self._result_data()
        if steps := state.clock.unsure_steps:
            if self._sure_data[0] is not data:
                self._sure_data = data, ResultData(present(state, held_back=steps))
            data = self._sure_data[1]
        return alarms_of(data, state.alarms)

    def acknowledge(self, ids: Any = None, *, model: str | None = None) -> int:
        """Mark the announced alarms of these series, or of all, as dealt with. Return how many were open."""
        state = self._begun
        is_chosen = Chosen.of(state, ids, model).alarms(state) & (pl.col("status") == OPEN)
        status = pl.when(is_chosen).then(pl.lit(ACKNOWLEDGED)).otherwise("status")
        self._held = replace(state, alarms=state.alarms.with_columns(status=status))
        return state.alarms.filter(is_chosen).height

    def restart(self, ids: Any = None, *, model: str | None = None, forget: bool = False) -> int:
        """Begin a new test of these series, or of all, after their model has changed. Return how many they are.

        Their evidence and alarms are dropped, and so are the forecasts issued before their last outcomes. Each new test
        may err with probability `alpha` again. A fleet begins again if all its series do. With `forget`, all their rows
        are dropped, and earlier ones are taken again.
        """
        chosen = Chosen.of(self._begun, ids, model)
        self._hold(restarted(self._begun, chosen, forget=forget))
        return int(chosen.is_chosen.sum())

    def retire(self, ids: Any = None, *, model: str | None = None) -> int:
        """End these series, or all. They keep their verdicts, but no more rows are expected or taken until a restart.

        Return how many they are.
        """
        chosen = Chosen.of(self._begun, ids, model)
        self._hold(retired(self._begun, chosen))
        return int(chosen.is_chosen.sum())

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the state to a folder, which afterwards holds either all of it or what it held before.

        It refuses to replace a state that this monitor did not come from, unless told to `overwrite` it.
        """
        self._held = save_folder(at_home(path), Saved(self._job, self._state, self._lineage), overwrite=overwrite)


AnyMonitor = Monitor[Any]
