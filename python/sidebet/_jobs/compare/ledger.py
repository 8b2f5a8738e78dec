"""One fleet of a comparison. The core plays it as a series whose rows are the sums of each date.

A date's sums have the layout given in `src/compare/survey.rs`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._base.arrays import Array
from ..._base.engine import Column, Engine, Panel
from ..._update.ledger import Ledger
from .rule import CompareRule

_PLACES = 2.0 ** (8 * np.arange(32) - 150)
_WORDS = 1 + 4 * len(_PLACES)


@dataclass(frozen=True, kw_only=True)
class CompareLedger(Ledger):
    record: Array
    counts: Array
    #: What lapses have taken from the log evidence of each side.
    forfeits: Array

    @classmethod
    def empty(cls, rule: CompareRule) -> Self:
        record, report = np.zeros(rule.of_fleet.core.state_words(), "u4"), np.empty(1, rule.of_fleet.report)
        rule.of_fleet.recall(Engine.using(1), record, report)
        start = [float(report[side]["log_e"][0]) for side in ("series", "champion")]
        return cls._begun(rule, max(rule.steps), start, record=record, counts=np.zeros(1, "i8"), forfeits=np.zeros(2))

    @staticmethod
    def words_per_date(rule: CompareRule) -> int:
        return len(rule.steps) * _WORDS

    @classmethod
    def upgraded(cls, rule: CompareRule, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        return {**arrays, "record": rule.of_fleet.core.upgrade(version, arrays["record"])}

    @property
    def rows(self) -> int:
        return int(self.counts[0])

    def forfeited(self, rule: CompareRule) -> Self:
        winnings = np.maximum(self.standing - self.empty(rule).standing, 0) * [1, 0, 1, 0]
        forfeits = self.forfeits + winnings[::2]
        return replace(self, standing=self.standing - winnings, forfeits=forfeits, setbacks=self.setbacks + 1)

    def _bet(self, rule: CompareRule, times: Array, date_sums: Array, still_open: int) -> tuple[Self, Array, None]:
        date_sums = date_sums.reshape(-1, len(rule.steps), _WORDS)
        dates, streams = np.nonzero(date_sums[..., 0])
        # Added in turn, so that any split of the dates gives the same bits.
        margins = (date_sums[dates, streams, 1:].reshape(-1, 4, len(_PLACES)) * _PLACES).cumsum(2)[..., -1]
        columns = [Column(np.zeros(len(dates))), *(Column(column.copy()) for column in margins.T)]
        panel = Panel(np.array([0, len(dates)], np.uintp), columns, None, times[dates], streams.astype("u2"))
        record = self.record.copy()
        _, played, log_e = rule.of_fleet.trace(panel, "series", "champion", state=record)
        # A date with no rows leaves the evidence as it was.
        paths = np.vstack([self.standing[::2], log_e.reshape(-1, 2) - self.forfeits])
        after = replace(self, record=record, counts=self.counts + date_sums[..., 0].sum())
        return after, paths[np.searchsorted(played, times, "right")].T, None
