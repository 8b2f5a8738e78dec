"""One fleet of a ranking. Its one side is the evidence that some model is beaten."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._base.arrays import Array
from ..._update.ledger import Ledger, Survey
from ..contest import NO_RECORD, played_on
from .rule import RankRule

#: About how many numbers a date's sums have for each model at each horizon.
_WORDS = 6


@dataclass(frozen=True, kw_only=True)
class RankLedger(Ledger):
    record: Array
    counts: Array

    @classmethod
    def empty(cls, rule: RankRule) -> Self:
        return cls._begun(max(rule.steps), [-math.inf], record=NO_RECORD, counts=np.zeros(1, np.int64))

    @staticmethod
    def words_per_date(rule: RankRule) -> int:
        return _WORDS * len(rule.steps) * len(rule.names)

    @property
    def rows(self) -> int:
        return int(self.counts[0])

    def _bet(self, rule: RankRule, survey: Survey, times: Array, closing: int) -> tuple[Self, None]:
        record, standing, crossed_at, rows = played_on(rule, self.record, survey, times[times <= closing])
        return replace(
            self, record=record, standing=standing[0], crossed_at=crossed_at[:1], counts=np.array([rows])
        ), None
