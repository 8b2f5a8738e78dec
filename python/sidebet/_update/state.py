"""What a monitor remembers between updates. It is never changed in place, so an update is all or nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._base.engine import Engine, Panel, Rule
from .._base.files import scratch
from .._base.threads import in_parallel
from .._core import InputError
from .._panel.gaps import Gaps
from .._panel.table import Table
from .._schema.row_counts import RowCounts
from .fleet.calendar import Fleets
from .fleet.traits import Traits
from .plan import AnyPlan, Plan
from .played import Played
from .recent import Recent
from .records import Records, is_too_large_for_memory

ALARMS = pl.Schema(
    {"position": pl.Int64, "rule_name": pl.String, "alarm": pl.String, "count": pl.Int64, "status": pl.String}
)
_POSITION = "(position)"


@cache
def _homeless() -> Path:
    """Where large states go before they are first saved."""
    return scratch(State)[0]


@dataclass(frozen=True, kw_only=True)
class State:
    """Everything that a monitor has learned from its rows so far."""

    plan: AnyPlan
    #: The key of each series, in the order in which they appeared. Everything else is by position in it.
    series: pl.DataFrame
    recent: Recent
    #: By the name of each rule in the plan.
    records: Mapping[str | None, Records]
    #: The rows that have not settled.
    waiting: pl.DataFrame
    #: The settled rows of the series in `keep_paths`.
    history: pl.DataFrame
    #: The joins and notes of the last update, and the rows left out by all.
    row_counts: RowCounts
    #: The alarms that have been announced.
    alarms: pl.DataFrame = field(default_factory=ALARMS.to_frame)
    fleets: Fleets = field(default_factory=Fleets)
    traits: Traits
    gaps: Gaps = field(default_factory=Gaps)
    #: The folder that it was loaded from or saved to.
    home: Path | None = None

    @classmethod
    def empty(cls, plan: AnyPlan, frame: pl.DataFrame, home: Path | None) -> Self:
        """With no series yet, for rows like these."""
        return cls(
            plan=plan,
            series=frame[list(plan.mapping.keys.series)].clear(),
            recent=Recent.empty(),
            records={rule_name: Records.of(rule) for rule_name, rule in plan.rules.items()},
            waiting=frame.clear(),
            history=frame.clear(),
            row_counts=RowCounts(),
            traits=Traits.plain(0),
            home=home,
        )

    @property
    def has_settled(self) -> bool:
        """Whether any row has been played. Until then the plan may change."""
        return bool(self.recent.steps.any())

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

    def changed(self, rule_name: str | None, positions: Array, work: Callable[[slice, Array], None]) -> Self:
        """Let `work` change the records of some series under one rule. See `Records.changed`."""
        series = max(len(self), int(positions.max(initial=-1)) + 1)
        is_large = is_too_large_for_memory(series, self.records.values())
        spill = (self.home or _homeless()) if is_large else None
        records = self.records[rule_name].changed(positions, work, spill, self.plan.threads)
        return replace(self, records={**self.records, rule_name: records})

    def replaced(self, rule_name: str | None, positions: Array, records: Array) -> Self:
        return self.changed(rule_name, positions, lambda chosen, own: np.copyto(own, records[chosen]))

    def played(self) -> Played:
        """Where things stand, with a report on every series."""
        reports = {name: self._reports(self.records[name], rule) for name, rule in self.plan.rules.items()}
        return Played(self.plan, self.series, reports, self.row_counts, self)

    def _reports(self, records: Records, rule: Rule) -> Array:
        reports = np.empty(len(self), rule.report)
        engine = self.engine(len(records.buckets))

        def recall(number: int) -> None:
            own = reports[number * records.capacity :][: records.capacity]
            rule.recall(engine, records.read(records.buckets[number]), own)

        in_parallel(recall, range(len(records.buckets)), self.plan.threads, "Reporting")
        return reports

    def engine(self, buckets: int) -> Engine:
        """Several buckets take a thread each."""
        return Engine.using(1 if buckets > 1 else self.plan.threads)

    # What follows makes it the `History` of a result.

    @cached_property
    def _kept(self) -> tuple[Table | None, dict[int, int]]:
        """The history as a table, and the number in it of each series that it has."""
        if self.history.is_empty():
            return None, {}
        plan = self.plan.with_origins(None)
        table = Plan.of(plan.job, plan.mapping, Table.of(self.history, plan.mapping.keys), plan)[1]
        return table, {position: number for number, position in enumerate(self.find(table.series).tolist())}

    def has_rows(self, series: Array) -> Array:
        return np.isin(series, list(self._kept[1]))

    def rows(self, rule_name: str | None, series: Array) -> Panel:
        table, numbers = self._kept
        if table is None or not self.has_rows(series).all():
            raise InputError(
                "there is no history to replay: only a table in memory has one, and a monitor's series in keep_paths="
            )
        return table.take(np.array([numbers[position] for position in series.tolist()], np.int64))

    def reports_by(self, rule_name: str | None, series: Array, rule: Rule) -> Array:
        reports = np.empty(len(series), rule.report)
        rule.recall(self.engine(1), self.records[rule_name].take(series), reports)
        return reports

    def sample(self) -> pl.DataFrame:
        return self.history
