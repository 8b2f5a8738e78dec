"""The fleets of a job, and the steps by which an update closes their dates.

An update finds the `dates_in` its rows, makes a `FleetCalendar` of them, has a `Surveyor` add up each date's rows, and
then closes the calendar. Only the first and third steps touch rows, and their results add up across partitions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Self

import numpy as np
import polars as pl

from ..._base.arrays import NEVER, Array
from ..._base.columns import is_present, label_texts
from ..._base.engine import Calendar, Engine, LeftOut, Panel, Rule
from ..._base.progress import report_progress
from ..._core import InputError, Sums, repeats_times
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
_DATES = pl.Schema({"fleet": pl.UInt32, "time": pl.Int64, "has_outcome": pl.Boolean})


def groups_of(table: Table, mapping: ColumnMap) -> pl.Series | None:
    """The group of each series, if there are groups."""
    if mapping.group is None:
        return None
    column = table.frame[mapping.group]
    groups = column[table.first_rows]
    if mapping.group not in mapping.series:
        label_texts(column.clear())
        if (differs := column.ne_missing(groups[table.spread(np.arange(len(table)))])).any():
            place = table.keys.place(table.frame, differs.arg_true()[0])
            raise InputError(f"a series must stay in one group, but {mapping.group!r} changes for {place}")
    return groups


def fleet_keys(table: Table, mapping: ColumnMap) -> pl.DataFrame:
    """The model and group of each series. It has no columns if all are one fleet."""
    columns = [None if mapping.model is None else table.series[mapping.model], groups_of(table, mapping)]
    return pl.DataFrame([column for column in columns if column is not None])


def dates_in(plan: AnyPlan, table: Table, members: Array) -> pl.DataFrame | None:
    """Each `fleet` and `time`, and whether some row `has_outcome`. It gives None if they are plainly too many."""
    if _is_too_large(plan, int(np.diff(table.offsets).max(initial=0)) // len(plan.schedule.steps)):
        return None
    has_outcome = is_present(table.columns[0].column)
    ticks = table.ticks
    if has_outcome.all():
        # A series adds no date if it has the times and the fleet of the one before it.
        series = np.flatnonzero(~repeats_times(table.times_only(ticks)) | (members != np.roll(members, 1)))
        offsets, positions = table.rows_of(series)
        fleets = np.repeat(members[series], np.diff(offsets).astype(np.intp))
        rows = pl.DataFrame({"fleet": fleets, "time": ticks[positions]})
        return rows.unique().with_columns(has_outcome=True).cast(_DATES)
    rows = pl.DataFrame({"fleet": table.spread(members), "time": ticks, "has_outcome": has_outcome})
    return rows.group_by("fleet", "time").agg(pl.any("has_outcome")).cast(_DATES)


def all_dates(by_part: Sequence[pl.DataFrame | None]) -> pl.DataFrame | None:
    frames = [dates for dates in by_part if dates is not None]
    return pl.concat([_DATES.to_frame(), *frames]) if len(frames) == len(by_part) else None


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

    def members(self, keys: pl.DataFrame, series: int) -> Array:
        """The number of the fleet of each of this many series, given keys that it has."""
        return self.admit(keys)[1] if keys.width else np.zeros(series, "u4")

    def calendar(self, plan: AnyPlan, dates: pl.DataFrame | None, last: int, cutoffs: Array | None) -> FleetCalendar:
        """A fleet's dates close up to its latest outcome, but not beyond the time `last` or any cutoff."""
        count = max(self.keys.height, 1)
        if self.ledgers is None or dates is None or count > _MOST_FLEETS:
            return self._off(plan)
        has_outcome = pl.any("has_outcome") | (plan.job.request.missing == "zero")
        dates = dates.filter(pl.col("time") <= last).group_by("fleet", "time").agg(has_outcome).sort("fleet", "time")
        starts = np.searchsorted(dates["fleet"].to_numpy(), np.arange(count + 1))
        if _is_too_large(plan, dates.height + count * max(plan.steps)):
            return self._off(plan)
        ledgers = self._completed(plan, count)
        columns = [dates[name].to_numpy() for name in ("time", "has_outcome")]
        calendars = []
        closing = []
        for number, ledger in enumerate(next(iter(ledgers.values()))):
            times, has_outcomes = (column[starts[number] : starts[number + 1]] for column in columns)
            until = max(times[has_outcomes].max(initial=NEVER), ledger.open_times.max(initial=NEVER))
            until = until if cutoffs is None else min(until, cutoffs[number])
            new = np.union1d(ledger.open_times, times[(ledger.times[-1] < times) & (times <= until)])
            calendars.append(np.concatenate([ledger.times, new]))
            closing.append(new[new <= until].max(initial=ledger.times[-1]))
        offsets = np.cumsum([0, *map(len, calendars)], dtype=np.uintp)
        fleets = replace(self, ledgers=ledgers)
        return FleetCalendar(fleets, offsets, np.concatenate(calendars), np.array(closing))

    def _completed(self, plan: AnyPlan, count: int) -> dict[str | None, tuple[Ledger, ...]]:
        """A ledger for every rule and each of this many fleets. A new rule takes up the dates where the others are."""
        known = self.ledgers or {}
        dated = next(iter(known.values()), ())
        ledgers = {}
        for name, rule in plan.rules.items():
            own = known.get(name) or tuple(ledger.afresh(rule) for ledger in dated)
            ledgers[name] = (*own, *([plan.ledger.empty(rule)] * (count - len(own)) if count > len(own) else ()))
        return ledgers

    def restarted(self, plan: AnyPlan, rule_names: list[str | None], numbers: Array, *, forget: bool) -> Self:
        """With no evidence about these fleets under these rules. Their dates stay closed, unless they `forget`."""

        def fresh(rule_name: str | None, old: Ledger) -> Ledger:
            return old.empty(plan.rules[rule_name]) if forget else old.afresh(plan.rules[rule_name])

        ledgers = self.ledgers and {
            rule_name: tuple(
                fresh(rule_name, one) if rule_name in rule_names and at in numbers else one
                for at, one in enumerate(own)
            )
            for rule_name, own in self.ledgers.items()
        }
        return replace(self, ledgers=ledgers)

    def _off(self, plan: AnyPlan) -> FleetCalendar:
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
        self.calendar = calendar
        self._lock = Lock()
        self.date_sums: DateSums = {rule_name: Sums() for rule_name in plan.rules}

    def survey(
        self, rule_name: str | None, engine: Engine, panel: Panel, members: Array, records: Array | None
    ) -> None:
        """Add the rows of a panel, whose series are in these fleets and have these records if they have any."""
        if not self.calendar.is_on:
            return
        rule = self._plan.rules[rule_name]
        state = None if records is None else records.reshape(-1)
        sums = rule.core.survey(engine, self.calendar.attached(panel, members, rule_name), state)
        self.add({rule_name: sums})

    def survey_table(self, engine: Engine, table: Table, members: Array) -> None:
        """Add the rows of a table whose series have no records, by every rule."""
        for series, start, panel in table.slabs() if self.calendar.is_on else ():
            report_progress("Surveying the fleet", series.start / len(table))
            for name in self._plan.rules:
                with table.placing_faults(start):
                    self.survey(name, engine, panel, members[series], None)

    def survey_and_bet(
        self,
        rule_name: str | None,
        engine: Engine,
        panel: Panel,
        members: Array,
        records: Array | None,
        reports: Array | None,
    ) -> LeftOut:
        """Like `survey` and then `Rule.update`. One pass does both if the job allows it and no row can be pending."""
        rule: Rule = self._plan.rules[rule_name]
        outcomes = panel.columns[0].values
        if not (self.calendar.is_on and self._plan.job.can_survey_as_it_bets) or np.isnan(outcomes).any():
            self.survey(rule_name, engine, panel, members, records)
            return rule.update(engine, panel, records, reports)
        attached = self.calendar.attached(panel, members, rule_name)
        left_out, sums = rule.update_and_survey(engine, attached, records, reports)
        self.add({rule_name: sums})
        return left_out

    def close(self) -> FleetCalendar:
        return self.calendar.close(self._plan, self.date_sums)

    def add(self, date_sums: DateSums) -> None:
        """Move other sums into its own."""
        with self._lock:
            for rule_name, sums in date_sums.items():
                self.date_sums[rule_name].absorb(sums)
