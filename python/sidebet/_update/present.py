"""Where a monitor stands now: its window, played over its checkpoint. The state is left as it is."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.engine import Panel, Rule
from .._core import InputError
from .._panel.table import Table
from .fleet.calendar import FleetCalendar, Fleets, all_dates
from .fleet.traits import Traits
from .held import HeldParts
from .ledger import Ledger
from .plan import Plan
from .played import Played
from .round import Reported, Round
from .state import State
from .update import play
from .window.types import stacked

#: About the most that one outcome adds to the log of a series' evidence, and that all of a period add to a fleet's.
_SWAY_OF_AN_OUTCOME = 3.0
SWAY_OF_A_PERIOD = 10.0
#: One late outcome is a mishap. Only more can be a habit that goes with the outcome.
MISHAPS = 1


def round_of(state: State, threads: int | None, held_back: int = 0) -> Round:
    """What plays the whole window, but for each series' last `held_back` outcomes."""
    plan = state.plan
    keys = Fleets(state.fleets.keys)
    return Round(
        job=plan.job,
        mapping=plan.mapping,
        plan=plan,
        fleets=keys,
        clock=state.clock,
        threads=threads,
        held_back=held_back,
    )


def present(state: State, held_back: int = 0) -> Played:
    """A report on every series."""
    plan = state.plan
    parts = HeldParts.of(plan.mapping, state.parts, plan.threads)
    round_ = round_of(state, parts.threads, held_back)
    dates = all_dates(list(parts.run("Looking", round_.dates))) if plan.has_fleets else None
    reports = {name: np.empty(len(state), rule.report) for name, rule in plan.rules.items()}

    def gather(answers: Iterator[Reported]) -> list[Reported]:
        rest = []
        start = 0
        for answer in answers:
            for name, own in answer.reports.items():
                reports[name][start : start + len(own)] = own
            start += answer.standing.height
            rest.append(answer._replace(reports={}))
        return rest

    fleets = state.fleets if state.is_fixed else Fleets(state.fleets.keys)
    bets, answers = play(parts, round_, fleets, dates, round_.report, gather)
    standing = stacked([answer.standing for answer in answers])
    traits = Traits(
        members=state.members,
        sums=standing["weights", "weighted_rows"].to_numpy()[:, : 0 if plan.mapping.weight is None else None],
        is_retired=standing["is_retired"].to_numpy(),
        is_void={
            name: _voided(own, standing["late"].to_numpy(), plan.job.options.alpha) for name, own in reports.items()
        },
    )
    fleets = _without_void_evidence(
        bets.fleets, state.members, standing["late_for_fleet"].to_numpy(), plan.job.options.alpha
    )
    history = Present(state, round_, bets.advice, fleets, traits, stacked([answer.history for answer in answers]))
    row_counts = state.row_counts.adding(sum((answer.counts for answer in answers), Counter()))
    return Played(plan, state.series, reports, row_counts, history)


def _is_void(log_peak: Array, late: Array, sway_of_each: float, alpha: float) -> Array:
    """Whether a rejection could be owed to outcomes that came or changed too late to be used."""
    sway = sway_of_each * np.maximum(late - MISHAPS, 0)
    return np.asarray((log_peak >= -math.log(alpha)) & (log_peak - sway < -math.log(alpha)))


def _voided(reports: Array, late: Array, alpha: float) -> Array:
    """Take the evidence out of the reports in which it is void, and return which those are."""
    is_void = np.zeros(len(reports), bool)
    chosen = np.flatnonzero(late)
    for name in reports.dtype.names or () if len(chosen) else ():
        evidence = reports[name]
        if evidence.ndim == 1 and "p_value" in (evidence.dtype.names or ()):
            # A p-value of 0 has lost the peak, which is at least the evidence now.
            own = evidence[chosen]
            p_value = np.maximum(own["p_value"], 1e-300)
            log_peak = np.maximum(-np.log(p_value), own["log_e"])
            void = chosen[_is_void(log_peak, late[chosen], _SWAY_OF_AN_OUTCOME, alpha)]
            for field, value in ("log_e", 0), ("p_value", 1), ("crossed_at", NEVER):
                evidence[field][void] = value
            is_void[void] = True
    return is_void


def _without_void_evidence(fleets: Fleets, members: Array, late: Array, alpha: float) -> Fleets:
    if not fleets.ledgers or not late.any():
        return fleets
    count = max(map(len, fleets.ledgers.values()))
    late_periods = np.bincount(members, late, count) / np.maximum(np.bincount(members, minlength=count), 1)

    def checked(ledger: Ledger, periods: Array) -> Ledger:
        standing = ledger.standing.reshape(-1, 2)
        is_void = _is_void(standing[:, 1], periods, SWAY_OF_A_PERIOD, alpha)
        kept = np.where(is_void[:, None], 0, standing).ravel()
        return replace(
            ledger, standing=kept, crossed_at=np.where(is_void, NEVER, ledger.crossed_at), is_void=bool(is_void.any())
        )

    ledgers: Mapping[str | None, tuple[Ledger, ...]] = {
        name: tuple(map(checked, own, late_periods, strict=True)) for name, own in fleets.ledgers.items()
    }
    return replace(fleets, ledgers=ledgers)


@dataclass(frozen=True)
class Present:
    """The `History` of a monitor's result."""

    state: State
    round: Round
    advice: FleetCalendar | None
    fleets: Fleets
    traits: Traits
    #: The rows of the series in `keep_paths`.
    kept: pl.DataFrame

    @cached_property
    def _table(self) -> tuple[Table | None, dict[int, int]]:
        """The kept rows as a table, and the number in it of each series that it has."""
        if self.kept.is_empty():
            return None, {}
        plan = self.state.plan
        rows = self.kept.with_columns(**{name: None for name in plan.mapping.forecasts if name not in self.kept})
        table = Plan.of(plan.job, plan.mapping, Table.of(rows, plan.mapping.keys), plan)[1]
        return table, {position: number for number, position in enumerate(self.state.find(table.series).tolist())}

    def has_rows(self, series: Array) -> Array:
        return np.isin(series, list(self._table[1]))

    def rows(self, rule_name: str | None, series: Array) -> Panel:
        table, numbers = self._table
        if table is None or not self.has_rows(series).all():
            raise InputError(
                "there is no history to replay: only a table in memory has one, and a monitor's series in keep_paths="
            )
        return table.take(np.array([numbers[position] for position in series.tolist()], np.int64))

    def reports_by(self, rule_name: str | None, series: Array, rule: Rule) -> Array:
        is_wanted = np.isin(np.arange(len(self.state)), series)
        reports = [
            self.round.batch(part).reports(rule_name, rule, own, self.advice)
            for part, own in self.state.by_part(is_wanted)
            if own.any()
        ]
        return np.concatenate(reports, dtype=rule.report)[np.searchsorted(np.flatnonzero(is_wanted), series)]

    def sample(self) -> pl.DataFrame:
        return self.kept
