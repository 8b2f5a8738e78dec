"""What a monitor remembers between updates. It is never changed in place, so an update is all or nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from .._core import InputError
from .._engine import Array, Machine, Panel, Rule
from .._fleet import Fleets, Traits
from .._gaps import Gaps
from .._output import scratch
from .._plan import ByModel, Plan
from .._receipt import Receipt
from .._tables import Schedule, Table
from .recent import Recent
from .records import MOST_IN_MEMORY, Records, in_parallel

ALARMS = pl.Schema(
    {"position": pl.Int64, "slot": pl.String, "alarm": pl.String, "count": pl.Int64, "status": pl.String}
)
_POSITION = "(position)"


@cache
def _homeless() -> Path:
    """Where large states go before they are first saved."""
    return scratch(State)[0]


@dataclass(frozen=True, kw_only=True)
class State:
    plan: Plan[Any, Any]
    #: The key of each series, in the order in which they appeared. Everything else is by position in it.
    series: pl.DataFrame
    recent: Recent
    #: By the name of each rule in the plan.
    records: Mapping[str | None, Records]
    #: The rows that have not settled.
    waiting: pl.DataFrame
    #: The settled rows of the series in `keep_paths`.
    history: pl.DataFrame
    #: Of the last update, but with the rows left out by all.
    receipt: Receipt
    #: Those that have been announced.
    alarms: pl.DataFrame = field(default_factory=ALARMS.to_frame)
    fleet: Fleets = field(default_factory=Fleets)
    trait: Traits
    gaps: Gaps = field(default_factory=Gaps)
    #: The folder that it was loaded from or saved to.
    home: Path | None = None

    @classmethod
    def empty(cls, plan: Plan[Any, Any], frame: pl.DataFrame, home: Path | None) -> Self:
        """With no series yet, for rows like these."""
        return cls(
            plan=plan,
            series=frame[list(plan.mapping.keys.series)].clear(),
            recent=Recent.empty(),
            records={slot: Records.of(rule) for slot, rule in plan.rules.items()},
            waiting=frame.clear(),
            history=frame.clear(),
            receipt=Receipt(),
            trait=Traits.from_frame(pl.DataFrame(), 0),
            home=home,
        )

    def __len__(self) -> int:
        return len(self.recent.steps)

    def find(self, keys: pl.DataFrame) -> Array:
        """The position of each key, or -1."""
        if not self.series.width:
            return np.full(max(keys.height, 1), len(self) - 1)
        if keys.equals(self.series):
            return np.arange(len(self))
        found = keys.join(self.series.with_row_index(_POSITION), self.series.columns, "left", maintain_order="left")
        return found[_POSITION].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)

    def owners(self, rows: pl.DataFrame) -> Array:
        """The position of each row's series."""
        return np.broadcast_to(self.find(rows[self.series.columns]), rows.height)

    def matching(self, frame: pl.DataFrame, on: list[str]) -> tuple[Array, pl.DataFrame]:
        """A frame's rows once for each series that agrees with them in these keys, and the positions of those."""
        series = self.series[on].with_row_index(_POSITION) if on else pl.DataFrame({_POSITION: np.arange(len(self))})
        joined = frame.join(series, on) if on else frame.join(series, how="cross")
        return joined[_POSITION].cast(pl.Int64).to_numpy(), joined.drop(_POSITION)

    def changed(self, slot: str | None, positions: Array, work: Callable[[slice, Array], None]) -> Self:
        """See `Records.changed`."""
        series = max(len(self), int(positions.max(initial=-1)) + 1)
        is_large = 4 * series * sum(records.words for records in self.records.values()) > MOST_IN_MEMORY
        spill = (self.home or _homeless()) if is_large else None
        records = self.records[slot].changed(positions, work, spill, self.plan.options.threads)
        return replace(self, records={**self.records, slot: records})

    def replaced(self, slot: str | None, positions: Array, records: Array) -> Self:
        return self.changed(slot, positions, lambda chosen, own: np.copyto(own, records[chosen]))

    def reports(self) -> ByModel:
        return {slot: self._reports(self.records[slot], rule) for slot, rule in self.plan.rules.items()}

    def _reports(self, records: Records, rule: Rule) -> Array:
        reports, machine = np.empty(len(self), rule.report), self.machine(len(records.buckets))

        def recall(number: int) -> None:
            own = reports[number * records.capacity :][: records.capacity]
            rule.recall(machine, records.read(records.buckets[number]), own)

        in_parallel(recall, range(len(records.buckets)), self.plan.options.threads, "Reporting")
        return reports

    def machine(self, buckets: int) -> Machine:
        """Several buckets take a thread each."""
        return Machine.using(1 if buckets > 1 else self.plan.options.threads)

    # What follows makes it the `History` of a result.

    @cached_property
    def _kept(self) -> tuple[Table | None, dict[int, int]]:
        """The history as a table, and the number in it of each series that it has."""
        if self.history.is_empty():
            return None, {}
        plan = replace(self.plan, schedule=Schedule(self.plan.schedule.steps))
        table = Plan.of(plan.options, plan.mapping, Table.of(self.history, plan.mapping.keys), plan)[1]
        return table, {position: number for number, position in enumerate(self.find(table.series).tolist())}

    def has_rows(self, series: Array) -> Array:
        return np.isin(series, list(self._kept[1]))

    def rows(self, slot: str | None, series: Array) -> Panel:
        table, numbers = self._kept
        if table is None or not self.has_rows(series).all():
            raise InputError(
                "there is no history to replay: only a table in memory has one, and a monitor's series in keep_paths="
            )
        return table.take(np.array([numbers[position] for position in series.tolist()], np.int64))

    def again(self, slot: str | None, series: Array, rule: Rule) -> Array:
        reports = np.empty(len(series), rule.report)
        rule.recall(self.machine(1), self.records[slot].take(series), reports)
        return reports

    def fleets(self) -> Fleets:
        return self.fleet

    def traits(self) -> Traits:
        return self.trait

    def sample(self) -> pl.DataFrame:
        return self.history
