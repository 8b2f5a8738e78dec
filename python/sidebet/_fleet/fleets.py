"""The fleets of an audit or a comparison, and the steps by which an update closes their dates.

Any way of running an update takes the same ones: find the `dates_in` its rows, make a `Docket` of them, survey every
series, and `close` the docket. Only the first and third touch rows, and their results add up across partitions.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, Self

import numpy as np
import polars as pl

from .. import _tables
from .._core import InputError
from .._engine import NEVER, Array, Calendar, Machine, Panel
from .._layouts import ColumnMap
from .._plan import Plan
from .._tables import Table
from .ledger import Ledger

#: The most numbers in the census of one update, and the most fleets.
_MOST_WORDS = 3 << 25
_MOST_FLEETS = 10_000
TOO_LARGE = "the fleet's dates, groups, horizons, quantiles and conditions are too many for a verdict"
Census = dict[str | None, Array]


def keys_in(table: Table, mapping: ColumnMap) -> pl.DataFrame:
    """The model and group of each series. It has no columns if all are one fleet."""
    names = [name for name in (mapping.model, mapping.group) if name]
    if not names:
        return pl.DataFrame()
    keys = table.frame[names][table.offsets[:-1] if table.order is None else table.order[table.offsets[:-1]]]
    if mapping.group and mapping.group not in mapping.series:
        column = table.frame[mapping.group]
        _tables.as_text(column.clear())
        if (differs := column.ne_missing(keys[mapping.group][table.spread(np.arange(len(table)))])).any():
            place = table.keys.place(table.frame, differs.arg_true()[0])
            raise InputError(f"a series must stay in one group, but {mapping.group!r} changes for {place}")
    return keys


def dates_in(plan: Plan[Any, Any], table: Table, members: Array, is_news: Array | None = None) -> pl.DataFrame | None:
    """Each `fleet` and `time`, whether `some` row has its outcome, and whether `all` do. None if plainly too many.

    `news` is whether it has a row that `is_news`: one not seen before, of a series that has been.
    """
    if _is_too_large(plan, int(np.diff(table.offsets).max()) // len(plan.schedule.steps)):
        return None
    is_known = _tables.known(table.sources[0].column).to_numpy()
    rows = pl.DataFrame({"time": _tables.ticks(table.frame[table.keys.time])})
    rows = rows.with_columns(fleet=pl.Series(table.spread(members)) if members.any() else pl.lit(0, pl.UInt32))
    if is_known.all() and is_news is None:
        dates = (
            rows.unique()
            if members.any()
            else rows.select(pl.col("time").unique(maintain_order=True), pl.first("fleet"))
        )
        return dates.cast({"time": pl.Int64}).with_columns(some=True, all=True, news=False)
    known = pl.col("known")
    return (
        rows.with_columns(known=is_known, news=False if is_news is None else is_news)
        .group_by("time", "fleet")
        .agg(some=known.any(), all=known.all(), news=pl.col("news").any())
        .cast({"time": pl.Int64})
    )


def _is_too_large(plan: Plan[Any, Any], dates: int) -> bool:
    return dates * (1 + sum(rule.ledger.census_words(rule) for rule in plan.rules.values())) > _MOST_WORDS


@dataclass(frozen=True)
class Fleets:
    #: The model and group of each. It has no columns if there is just one.
    keys: pl.DataFrame = field(default_factory=pl.DataFrame)
    #: By the name of each rule in the plan, for each fleet. None once they have grown too large.
    ledgers: Mapping[str | None, tuple[Ledger, ...]] | None = field(default_factory=dict)

    def admit(self, keys: pl.DataFrame) -> tuple[Self, Array]:
        """With any fleets that are new among these keys, and the number of each key's."""
        if not keys.width:
            return self, np.zeros(1, "u4")
        keys = pl.DataFrame([_tables.retyped(keys[one.name], one) for one in self.keys]) if self.keys.width else keys
        known = pl.concat([self.keys if self.keys.width else keys.clear(), keys]).unique(maintain_order=True)
        found = keys.join(
            known.with_row_index("(fleet)"), keys.columns, "left", nulls_equal=True, maintain_order="left"
        )
        return replace(self, keys=known), found["(fleet)"].to_numpy()

    def docket(self, plan: Plan[Any, Any], dates: pl.DataFrame | None, wait: int) -> "Docket":
        """A date closes once some series has an outcome of it or later. Among the last `wait`, it waits for all."""
        count = max(self.keys.height, 1)
        if self.ledgers is None or dates is None or count > _MOST_FLEETS:
            return self._off(plan)
        dates = (
            dates.group_by("fleet", "time").agg(pl.col("some", "news").any(), pl.col("all").all()).sort("fleet", "time")
        )
        starts = np.searchsorted(dates["fleet"].to_numpy(), np.arange(count + 1))
        if _is_too_large(plan, dates.height + count * max(plan.steps)):
            return self._off(plan)
        ledgers = {
            slot: [*(old := self.ledgers.get(slot, ())), *[rule.ledger.empty(rule)] * (count - len(old))]
            for slot, rule in plan.rules.items()
        }
        calendars, closing, columns = [], [], [dates[name].to_numpy() for name in ("time", "some", "all", "news")]
        for number, ledger in enumerate(next(iter(ledgers.values()))):
            times, some, whole, news = (column[starts[number] : starts[number + 1]] for column in columns)
            if (times[news] <= ledger.times[-1]).any():
                for slot, own in ledgers.items():
                    own[number] = own[number].lapsed(plan.rules[slot])
            latest = max(times[some].max(initial=NEVER), ledger.open_times.max(initial=NEVER))
            new = np.union1d(ledger.open_times, times[(ledger.times[-1] < times) & (times <= latest)])
            waiting = np.flatnonzero(np.isin(new, times[~whole]) & (np.arange(len(new)) >= len(new) - wait))
            calendars.append(np.concatenate([ledger.times, new]))
            closing.append(calendars[-1][len(ledger.times) - 1 + waiting.min(initial=len(new))])
        offsets = np.cumsum([0, *map(len, calendars)], dtype=np.uintp)
        fleets = replace(self, ledgers={slot: tuple(own) for slot, own in ledgers.items()})
        return Docket(fleets, offsets, np.concatenate(calendars), np.array(closing))

    def restarted(self, plan: Plan[Any, Any], slots: list[str | None], numbers: Array, *, forget: bool) -> Self:
        """With no evidence about these fleets under these rules. Their dates stay closed, unless they `forget`."""

        def fresh(slot: str | None, old: Ledger) -> Ledger:
            new = old.empty(plan.rules[slot])
            return (
                new
                if forget
                else replace(new, times=old.times, open_times=old.open_times, open_census=0 * old.open_census)
            )

        ledgers = self.ledgers and {
            slot: tuple(fresh(slot, one) if slot in slots and at in numbers else one for at, one in enumerate(own))
            for slot, own in self.ledgers.items()
        }
        return replace(self, ledgers=ledgers)

    def _off(self, plan: Plan[Any, Any]) -> "Docket":
        if plan.is_pooled:
            raise InputError(f"{TOO_LARGE}, which pool=True needs; take fewer at a time")
        return Docket(replace(self, ledgers=None), np.zeros(1, np.uintp), np.empty(0, np.int64), np.empty(0, np.int64))


@dataclass(frozen=True)
class Docket:
    """The dates of an update. See `Calendar` in the crate."""

    fleets: Fleets
    offsets: Array
    times: Array
    closing: Array
    #: By rule, once it has been closed.
    advice: Mapping[str | None, Array] = field(default_factory=dict)

    @property
    def is_on(self) -> bool:
        return self.fleets.ledgers is not None

    def advising(self, panel: Panel, members: Array, slot: str | None) -> Panel:
        return self.attached(panel, members, slot) if slot in self.advice else panel

    def attached(self, panel: Panel, members: Array, slot: str | None) -> Panel:
        advice = self.advice.get(slot, np.empty(0, "f4"))
        return panel._replace(
            calendar=Calendar(np.ascontiguousarray(members), self.offsets, self.times, self.closing, advice)
        )

    def close(self, plan: Plan[Any, Any], census: Census) -> Self:
        """With the fleets as they stand after it, and their advice."""
        if self.fleets.ledgers is None:
            return self
        ledgers, advice = {}, {}
        for slot, before in self.fleets.ledgers.items():
            ranges = (
                slice(int(self.offsets[at]) + len(one.times), int(self.offsets[at + 1]))
                for at, one in enumerate(before)
            )
            after = [
                ledger.after(plan.rules[slot], self.times[new], census[slot][new], closing)
                for ledger, new, closing in zip(before, ranges, self.closing, strict=True)
            ]
            ledgers[slot] = tuple(ledger for ledger, _ in after)
            if plan.is_pooled:
                advice[slot] = np.concatenate([one for _, one in after if one is not None])
        return replace(self, fleets=replace(self.fleets, ledgers=ledgers), advice=advice)


class Surveyor:
    """Adds up a census, from any number of threads."""

    def __init__(self, plan: Plan[Any, Any], docket: Docket) -> None:
        self._rules, self._docket, self._lock = plan.rules, docket, Lock()
        self.census: Census = {
            slot: np.zeros((len(docket.times), rule.ledger.census_words(rule)), np.int64)
            for slot, rule in plan.rules.items()
        }

    def survey(self, slot: str | None, machine: Machine, panel: Panel, members: Array, records: Array | None) -> None:
        if self._docket.is_on:
            rule, state = self._rules[slot], None if records is None else records.reshape(-1)
            slots, packed = rule.core.survey(machine, self._docket.attached(panel, members, slot), state)
            with self._lock:
                self.census[slot][slots] += rule.ledger.unpacked(rule, packed)
