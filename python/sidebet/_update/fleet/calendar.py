"""The fleets of an audit or a comparison, and the steps by which an update closes their dates.

An update finds the `dates_in` its rows, makes a `FleetCalendar` of them, has a `Surveyor` add up each date's rows, and
then closes the calendar. Only the first and third steps touch rows, and their results add up across partitions.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Self

import numpy as np
import polars as pl

from ..._base.arrays import NEVER, Array
from ..._base.columns import is_present, label_texts
from ..._base.engine import Calendar, Engine, Panel
from ..._core import InputError, Sums
from ..._panel.table import Table
from ..._schema.keys import retyped
from ..._schema.mapping import ColumnMap
from ..ledger import Ledger, Survey
from ..plan import AnyPlan

#: The most numbers that one update may hold by date, and the most fleets.
_MOST_WORDS = 3 << 25
#: What a date takes in any case. That allows the core's limit of 2²⁴ dates.
_WORDS_PER_DATE = 6
_MOST_FLEETS = 10_000
TOO_LARGE = "the fleet's dates, groups, horizons, quantiles and conditions are too many for a verdict"
#: By the name of each rule: the sums over the rows of each date of a calendar.
DateSums = dict[str | None, Sums]
#: The columns that `dates_in` gives.
DATES = pl.Schema({"fleet": pl.UInt32, "time": pl.Int64, "some": pl.Boolean, "all": pl.Boolean, "news": pl.Boolean})


def fleet_keys(table: Table, mapping: ColumnMap) -> pl.DataFrame:
    """The model and group of each series. It has no columns if all are one fleet."""
    names = [name for name in (mapping.model, mapping.group) if name]
    if not names:
        return pl.DataFrame()
    keys = table.frame[names][table.first_rows]
    if mapping.group and mapping.group not in mapping.series:
        column = table.frame[mapping.group]
        label_texts(column.clear())
        if (differs := column.ne_missing(keys[mapping.group][table.spread(np.arange(len(table)))])).any():
            place = table.keys.place(table.frame, differs.arg_true()[0])
            raise InputError(f"a series must stay in one group, but {mapping.group!r} changes for {place}")
    return keys


def dates_in(plan: AnyPlan, table: Table, members: Array, is_news: Array | None = None) -> pl.DataFrame | None:
    """Each `fleet` and `time`, whether `some` row has its outcome, and whether `all` do. None if plainly too many.

    `news` is whether it has a row that `is_news`: one not seen before, of a series that has been.
    """
    if _is_too_large(plan, int(np.diff(table.offsets).max()) // len(plan.schedule.steps)):
        return None
    is_known = is_present(table.columns[0].column).to_numpy()
    rows = pl.DataFrame({"time": table.ticks})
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


def _is_too_large(plan: AnyPlan, dates: int) -> bool:
    words = sum(plan.ledger.words_per_date(rule) for rule in plan.rules.values())
    return dates * (_WORDS_PER_DATE + words) > _MOST_WORDS


@dataclass(frozen=True)
class Fleets:
    #: The model and group of each. It has no columns if there is just one.
    keys: pl.DataFrame = field(default_factory=pl.DataFrame)
    #: By the name of each rule in the plan, for each fleet. None once they have grown too large.
    ledgers: Mapping[str | None, tuple[Ledger, ...]] | None = field(default_factory=dict)

    def admit(self, keys: pl.DataFrame) -> tuple[Self, Array]:
        """Add any fleets that are new among these keys. Also return the number of each key's fleet."""
        if not keys.width:
            return self, np.zeros(1, "u4")
        keys = pl.DataFrame([retyped(keys[one.name], one) for one in self.keys]) if self.keys.width else keys
        known = pl.concat([self.keys if self.keys.width else keys.clear(), keys]).unique(maintain_order=True)
        found = keys.join(
            known.with_row_index("(fleet)"), keys.columns, "left", nulls_equal=True, maintain_order="left"
        )
        return replace(self, keys=known), found["(fleet)"].to_numpy()

    def calendar(self, plan: AnyPlan, dates: pl.DataFrame | None, wait: int) -> "FleetCalendar":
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
            rule_name: [*(old := self.ledgers.get(rule_name, ())), *[plan.ledger.empty(rule)] * (count - len(old))]
            for rule_name, rule in plan.rules.items()
        }
        columns = [dates[name].to_numpy() for name in ("time", "some", "all", "news")]
        calendars = []
        closing = []
        for number, ledger in enumerate(next(iter(ledgers.values()))):
            times, some, whole, news = (column[starts[number] : starts[number + 1]] for column in columns)
            if (times[news] <= ledger.times[-1]).any():
                for rule_name, own in ledgers.items():
                    own[number] = own[number].forfeited(plan.rules[rule_name])
            latest = max(times[some].max(initial=NEVER), ledger.open_times.max(initial=NEVER))
            new = np.union1d(ledger.open_times, times[(ledger.times[-1] < times) & (times <= latest)])
            waiting = np.flatnonzero(np.isin(new, times[~whole]) & (np.arange(len(new)) >= len(new) - wait))
            calendars.append(np.concatenate([ledger.times, new]))
            closing.append(calendars[-1][len(ledger.times) - 1 + waiting.min(initial=len(new))])
        offsets = np.cumsum([0, *map(len, calendars)], dtype=np.uintp)
        fleets = replace(self, ledgers={rule_name: tuple(own) for rule_name, own in ledgers.items()})
        return FleetCalendar(fleets, offsets, np.concatenate(calendars), np.array(closing))

    def restarted(self, plan: AnyPlan, rule_names: list[str | None], numbers: Array, *, forget: bool) -> Self:
        """With no evidence about these fleets under these rules. Their dates stay closed, unless they `forget`."""

        def fresh(rule_name: str | None, old: Ledger) -> Ledger:
            new = old.empty(plan.rules[rule_name])
            return new if forget else replace(new, times=old.times, open_times=old.open_times)

        ledgers = self.ledgers and {
            rule_name: tuple(
                fresh(rule_name, one) if rule_name in rule_names and at in numbers else one
                for at, one in enumerate(own)
            )
            for rule_name, own in self.ledgers.items()
        }
        return replace(self, ledgers=ledgers)

    def _off(self, plan: AnyPlan) -> "FleetCalendar":
        if plan.job.is_pooled:
            raise InputError(f"{TOO_LARGE}, which pool=True needs; take fewer at a time")
        return FleetCalendar(
            replace(self, ledgers=None), np.zeros(1, np.uintp), np.empty(0, np.int64), np.empty(0, np.int64)
        )


@dataclass(frozen=True)
class FleetCalendar:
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

    def advising(self, panel: Panel, members: Array, rule_name: str | None) -> Panel:
        """A panel with the advice for its series, if the calendar has been closed and has any."""
        return self.attached(panel, members, rule_name) if rule_name in self.advice else panel

    def attached(self, panel: Panel, members: Array, rule_name: str | None) -> Panel:
        advice = self.advice.get(rule_name, np.empty(0, "f4"))
        return panel._replace(
            calendar=Calendar(np.ascontiguousarray(members), self.offsets, self.times, self.closing, advice)
        )

    def close(self, plan: AnyPlan, date_sums: DateSums) -> Self:
        """Bet on the dates that have closed. The result has the fleets as they then stand, and their advice."""
        if self.fleets.ledgers is None:
            return self
        ledgers = {}
        advice = {}
        for rule_name, before in self.fleets.ledgers.items():
            after = []
            for number, ledger in enumerate(before):
                times = self.times[int(self.offsets[number]) + len(ledger.times) : int(self.offsets[number + 1])]
                survey = Survey(date_sums[rule_name], number)
                after.append(ledger.after(plan.rules[rule_name], survey, times, self.closing[number]))
            ledgers[rule_name] = tuple(ledger for ledger, _ in after)
            if plan.job.is_pooled:
                advice[rule_name] = np.concatenate([one for _, one in after if one is not None])
        return replace(self, fleets=replace(self.fleets, ledgers=ledgers), advice=advice)


class Surveyor:
    """Adds up the rows of each date of a calendar, from any number of threads."""

    def __init__(self, plan: AnyPlan, calendar: FleetCalendar) -> None:
        self._plan = plan
        self._calendar = calendar
        self._lock = Lock()
        self.date_sums: DateSums = {rule_name: Sums() for rule_name in plan.rules}

    def survey(
        self, rule_name: str | None, engine: Engine, panel: Panel, members: Array, records: Array | None
    ) -> None:
        """Add the rows of a panel, whose series are in these fleets and have these records if they have any."""
        if not self._calendar.is_on:
            return
        rule = self._plan.rules[rule_name]
        state = None if records is None else records.reshape(-1)
        sums = rule.core.survey(engine, self._calendar.attached(panel, members, rule_name), state)
        with self._lock:
            self.date_sums[rule_name].absorb(sums)
