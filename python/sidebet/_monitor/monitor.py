"""What every monitor can do."""

import os
from collections import Counter
from collections.abc import Callable, Sequence, Sized
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl

from .. import _tables
from .._core import InputError
from .._engine import Array
from .._fork import refuse_if_forked
from .._gather import Gathered, gather, opened
from .._output import at_home
from .._plan import Options
from .._play import batch
from .._read import Input, Tabular
from .._receipt import Receipt
from .._results import Result
from .._zeros import last_outcome
from . import alarms, feed
from .state import State
from .update import carried, still_waiting, update

if TYPE_CHECKING:
    from .._parts import Parts

T = TypeVar("T", bound=Result[Any, Any])


class Monitor(Generic[T]):
    OPTIONS: ClassVar[type[Options]]
    RESULT: type[T]

    def __init__(self, **options: Any) -> None:
        self._start(self.OPTIONS(**options), None, set())

    def _start(self, options: Options, state: State | None, lineage: set[str]) -> Self:
        self._options, self._lineage = options, lineage
        #: A feed holds the state while rows are observed one at a time.
        self._held: State | feed.Feed | None = state
        self._latest: tuple[State, T] | None = None
        return self

    @property
    def _state(self) -> State | None:
        refuse_if_forked()
        if isinstance(self._held, feed.Feed):
            self._held = self._held.state()
        return self._held

    @property
    def _begun(self) -> State:
        if (state := self._state) is None:
            raise InputError("the monitor has had no rows yet")
        return state

    def update(self, data: Tabular = None, actuals: Tabular = None, context: Tabular = None) -> None:
        """Play a batch of forecasts, of `actuals` for those waiting, or of both. If it raises, nothing changes.

        Rows later than their series' last outcome wait here until it has a later one. Rows no later than a
        time already settled are counted and change nothing.
        """
        options, state, self._latest = self._options, self._state, None
        if data is None and (state is None or actuals is None):
            raise InputError("pass forecasts, or actuals for forecasts that were passed before")
        if data is not None:
            data, actuals, context = tables = opened(options, data, actuals, context)
            if (parts := self._parts_of(tables)) is not None:
                return self._update_in_parts(parts)
        before = None if state is None else (state.plan.mapping, state.series)
        self._held = update(state, options, gather(options, data, actuals, context, before), wait=options.wait)
        return None

    def _parts_of(self, tables: Sequence[Input | None]) -> "Parts | None":
        """The tables in parts, if they are files too large for memory."""
        if tables[0] is None or not tables[0].pieces[0].is_scanned:
            return None
        from .._parts import LocalParts

        return LocalParts.if_large(self._options, tables, None if self._state is None else self._state.plan.mapping)

    def _update_in_parts(self, parts: "Parts") -> None:
        from .._parts import update_in_parts

        self._latest = None
        with closing(parts):
            self._held = update_in_parts(self._state, self._options, parts, wait=self._options.wait)

    def _once(self, parts_for: "Callable[[Self], Parts]") -> T:
        """The result of a batch that comes in parts."""
        self._update_in_parts(parts_for(self))
        if self._state is None:
            raise InputError("the table has no rows")
        for name, (matched, _) in self._begun.receipt.joins.items():
            if not matched:
                raise InputError(
                    f"{name} has no value for any row; compare the keys {self._begun.plan.mapping.keys.of_outcomes}"
                )
        return self.result()

    @classmethod
    def _batch(cls, data: Tabular, actuals: Tabular, context: Tabular, options: dict[str, Any]) -> T:
        """One update of a new monitor. If the tables fit in memory, no state is kept."""
        monitor = cls(**options)
        tables = opened(monitor._options, data, actuals, context)
        if (parts := monitor._parts_of(tables)) is not None:
            return monitor._once(lambda _: parts)
        return batch(monitor.RESULT, monitor._options, gather(monitor._options, tables[0], tables[1], tables[2]))

    def flush(self) -> None:
        """Stop waiting for late outcomes, and play every row that `wait=` is holding."""
        if (state := self._state) is not None:
            mapping = state.plan.mapping
            last = last_outcome(mapping, state.waiting) if self._options.missing == "zero" else None
            nothing = Gathered(mapping, pl.DataFrame(), replace(state.receipt, left_out=Counter()), None, None, last)
            self._held = update(state, self._options, nothing, wait=0)

    def observe(self, /, **row: Any) -> Any:
        """Play one row, given as column names and values, and return its series' `log_e`.

        If models have columns of their own, it returns a dict by model.
        """
        held = self._held
        if type(held) is feed.Feed:
            try:
                return held.observe(row)
            except feed.MISFITS:
                pass
        return self._observe_as_table(row)

    def _observe_as_table(self, row: dict[str, Any]) -> Any:
        for name, value in row.items():
            is_huge = isinstance(value, int) and value.bit_length() > 63
            if is_huge or (isinstance(value, Sized) and not isinstance(value, str | bytes)):
                raise InputError(f"observe takes one plain value for {name!r}, got {value!r}; update takes many rows")
        self.update(frame := pl.DataFrame({name: [value] for name, value in row.items()}))
        state = self._begun
        position = state.find(pl.DataFrame([_tables.retyped(frame[key.name], key) for key in state.series]))
        found = {
            slot: float(state.again(slot, position, rule)["series"]["log_e"][0])
            for slot, rule in state.plan.rules.items()
        }
        if feed.suits(state):
            self._held = feed.Feed(state)
        return found if len(found) > 1 else found.popitem()[1]

    def result(self) -> T:
        """Where things stand. Later updates do not change a result."""
        state = self._begun
        if (
            self._latest is None
            or self._latest[0].records is not state.records
            or self._latest[0].receipt is not state.receipt
        ):
            self._latest = None
            self._latest = state, self.RESULT(state.plan, state.series, state.reports(), state.receipt, state)
        return self._latest[1]

    def announce(self) -> pl.DataFrame:
        """The alarms that stand: a row per series and `alarm` ("flagged" or "change"), with `status` and `alarm_at`.

        The status is "new" the first time that this returns an alarm, and then "open" until it is acknowledged.
        """
        shown, announced = alarms.announce(self.result(), self._begun.alarms)
        self._held = replace(self._begun, alarms=announced)
        return shown

    def acknowledge(self, ids: Any = None, *, model: str | None = None) -> int:
        """Mark the announced alarms of these series, or of all, as dealt with. Return how many were open."""
        state = self._begun
        is_chosen = alarms.among(*self._chosen(ids, model)) & (pl.col("status") == alarms.OPEN)
        status = pl.when(is_chosen).then(pl.lit(alarms.ACKNOWLEDGED)).otherwise("status")
        self._held = replace(state, alarms=state.alarms.with_columns(status=status))
        return state.alarms.filter(is_chosen).height

    def restart(self, ids: Any = None, *, model: str | None = None, forget: bool = False) -> int:
        """Begin a new test of these series, or of all, after their model has changed. Return how many they are.

        Their evidence, alarms and waiting forecasts are dropped. Each new test may err with probability `alpha` again.
        A fleet begins again if all its series do. With `forget`, rows no later than those settled are taken again,
        which is the way back from a mistyped date.
        """
        state, (positions, slots) = self._begun, self._chosen(ids, model)
        mapping, is_whole = state.plan.mapping, len(slots) == len(state.records)
        for slot in slots:
            state = state.changed(slot, positions, lambda _, records: records.fill(0))

        def without(rows: pl.DataFrame) -> pl.DataFrame:
            is_chosen = np.isin(state.owners(rows), positions)
            if is_whole:
                return rows.filter(~is_chosen)
            own = {name for slot in slots for name in mapping.models[slot].values()}
            return rows.with_columns(pl.when(pl.Series(~is_chosen)).then(name) for name in own)

        if forget and not is_whole:
            raise InputError("forget=True cannot go with one of several models that share their rows")
        waiting, left_out = without(state.waiting), carried(state)
        left_out["dropped by a restart"] += state.waiting.height - waiting.height
        left_out += still_waiting(waiting[mapping.outcome])
        self._held = replace(
            state,
            recent=state.recent.without(positions) if forget else state.recent,
            fleet=state.fleet.restarted(
                state.plan,
                slots,
                np.setdiff1d(state.trait.members, np.delete(state.trait.members, positions)),
                forget=forget,
            ),
            waiting=waiting,
            history=without(state.history),
            alarms=state.alarms.filter(~alarms.among(positions, slots)),
            receipt=Receipt(left_out, state.receipt.joins, state.receipt.notes),
        )
        return len(positions)

    def _chosen(self, ids: Any, model: str | None) -> tuple[Array, list[str | None]]:
        """The positions of some series, and the rules of a model."""
        state = self._begun
        mapping, slots, is_chosen = state.plan.mapping, list(state.records), np.ones(len(state), bool)
        if ids is not None:
            is_chosen = _tables.among(state.series[list(mapping.series)], ids, strict=True)
        if model is not None:
            names = (
                pl.Series(slots, dtype=pl.String)
                if mapping.model is None
                else state.series[mapping.model].cast(pl.String)
            )
            if not isinstance(model, str) or model not in names:
                raise InputError(f"model must be one of {names.unique().sort().to_list()}, got {model!r}")
            if mapping.model is None:
                slots = [model]
            else:
                is_chosen &= (names == model).to_numpy()
        return np.flatnonzero(is_chosen), slots

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the state to a folder, which afterwards holds either all of it or what it held before.

        It refuses to replace a state that this monitor did not come from, unless told to `overwrite` it.
        """
        from . import store

        self._held = store.save(at_home(path), self._options, self._state, self._lineage, overwrite=overwrite)
