"""One fleet of a comparison. The core plays it as a series whose rows are the sums of each date.

Its sides are the challenger's and the champion's in expected loss, and then the same two in periods won.
A date's sums have the layout given in `src/compare/survey.rs`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._base.arrays import NEVER, Array
from ..._base.engine import Column, Engine, Panel
from ..._update.ledger import Ledger, Survey
from ..contest import NO_RECORD, played_on
from .rule import CompareRule

_PLACES = 2.0 ** (8 * np.arange(32) - 150)
_WORDS = 1 + 4 * len(_PLACES)


@dataclass(frozen=True, kw_only=True)
class CompareLedger(Ledger):
    record: Array
    counts: Array
    #: The sums so far of the first few open dates.
    open_sums: Array
    #: What late rows had taken from the log evidence of each side, in a state of format 2.
    forfeits: Array
    #: The record of its bets on periods.
    contest: Array

    @classmethod
    def empty(cls, rule: CompareRule) -> Self:
        record, report = np.zeros(rule.of_fleet.core.state_words(), "u4"), np.empty(1, rule.of_fleet.report)
        rule.of_fleet.recall(Engine.using(1), record, report)
        start = [float(report[side]["log_e"][0]) for side in ("series", "champion")]
        open_sums = np.empty((0, cls.words_per_date(rule)), np.int64)
        own = {"record": record, "counts": np.zeros(1, "i8"), "open_sums": open_sums, "forfeits": np.zeros(2)}
        return cls._begun(max(rule.steps), [*start, -math.inf, -math.inf], **own, contest=NO_RECORD)

    @staticmethod
    def words_per_date(rule: CompareRule) -> int:
        return len(rule.steps) * _WORDS

    @classmethod
    def upgraded(cls, rule: CompareRule, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        blank = cls.empty(rule)
        return {
            **arrays,
            "record": rule.of_fleet.core.upgrade(version, arrays["record"]),
            "standing": np.concatenate([arrays["standing"], blank.standing[4:]]),
            "crossed_at": np.concatenate([arrays["crossed_at"], blank.crossed_at[2:]]),
            "contest": blank.contest,
        }

    @property
    def rows(self) -> int:
        return int(self.counts[0])

    def _bet(self, rule: CompareRule, survey: Survey, times: Array, closing: int) -> tuple[Self, None]:
        date_sums = survey.sums.take_table(survey.fleet, times, len(rule.steps), _WORDS)
        date_sums = date_sums.reshape(len(times), self.words_per_date(rule))
        date_sums[np.searchsorted(times, self.open_times[: len(self.open_sums)])] += self.open_sums
        closed = int(np.searchsorted(times, closing, "right"))
        ledger, paths = self._played(rule, times[:closed], date_sums[:closed])

        standing = self.standing.reshape(-1, 2).copy()
        crossed_at = self.crossed_at.copy()
        for side, path in enumerate(paths if paths.size else ()):
            standing[side] = path[-1], np.nanmax(path, initial=standing[side, 1])
            crossings = times[:closed][path >= -math.log(rule.alpha)]
            if crossed_at[side] == NEVER and len(crossings):
                crossed_at[side] = crossings[0]
        contest = played_on(rule, self.contest, survey, times[:closed])
        standing[2:] = contest.standing
        crossed_at[2:] = contest.crossed_at
        ledger = replace(ledger, standing=standing.ravel(), crossed_at=crossed_at, contest=contest.record)
        return replace(ledger, open_sums=date_sums[closed:].copy()), None

    def _played(self, rule: CompareRule, times: Array, date_sums: Array) -> tuple[Self, Array]:
        """The ledger with its record played on over some dates, and each side's log evidence after each."""
        date_sums = date_sums.reshape(-1, len(rule.steps), _WORDS)
        dates, streams = np.nonzero(date_sums[..., 0])
        # Added in turn, so that any split of the dates gives the same bits.
        margins = (date_sums[dates, streams, 1:].reshape(-1, 4, len(_PLACES)) * _PLACES).cumsum(2)[..., -1]
        columns = [Column(np.zeros(len(dates))), *(Column(column.copy()) for column in margins.T)]
        panel = Panel(np.array([0, len(dates)], np.uintp), columns, None, times[dates], streams.astype("u2"))
        record = self.record.copy()
        _, played, log_e = rule.of_fleet.trace(panel, "series", "champion", state=record)
        # A date with no rows leaves the evidence as it was.
        paths = np.vstack([self.standing[:4:2], log_e.reshape(-1, 2) - self.forfeits])
        after = replace(self, record=record, counts=self.counts + date_sums[..., 0].sum())
        return after, paths[np.searchsorted(played, times, "right")].T
