"""One fleet of an audit. The core places its bets: see `src/audit/fleet`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._base.arrays import NEVER, Array
from ..._core import Fleet
from ..._update.ledger import Ledger, Survey
from .rule import AuditRule

#: Closed dates for which advice is kept, for rows that come late.
_GRACE = 32


@dataclass(frozen=True, kw_only=True)
class AuditLedger(Ledger):
    #: The core's state, in bytes. It is empty until the first update.
    record: Array
    #: How many rows have taken part.
    counts: Array

    @classmethod
    def empty(cls, rule: AuditRule) -> Self:
        kept = max(rule.steps) + _GRACE * bool(rule.width)
        log_e = Fleet.after(rule.core, np.full(kept, NEVER)).standing()[0]
        return cls._begun(kept, [log_e], record=np.empty(0, np.uint8), counts=np.zeros(1, np.int64))

    @staticmethod
    def words_per_date(rule: AuditRule) -> int:
        """Only pooling holds any: its running sums and its advice."""
        if not rule.width:
            return 0
        return len(rule.steps) * len(rule.levels) * (5 * rule.cells + rule.width * (4 + rule.width))

    @classmethod
    def upgraded(cls, rule: AuditRule, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        return {**arrays, **_fields_of(Fleet.from_format_2(rule.core, arrays))}

    @property
    def rows(self) -> int:
        return int(self.counts[0])

    def opened(self, rule: AuditRule) -> Fleet:
        """A copy of the fleet that the core can work on."""
        return Fleet(rule.core, self.record) if len(self.record) else Fleet.after(rule.core, self.times)

    def is_alarming(self, rule: AuditRule) -> bool:
        return self.opened(rule).is_off_on_average()

    def changes(self, rule: AuditRule) -> Mapping[str, Any] | None:
        return self.opened(rule).changes()

    def _bet(self, rule: AuditRule, survey: Survey, times: Array, closing: int) -> tuple[Self, Array | None]:
        fleet = self.opened(rule)
        advice = fleet.update(survey.sums, survey.fleet, times, closing)
        return replace(self, **_fields_of(fleet)), advice if rule.width else None


def _fields_of(fleet: Fleet) -> dict[str, Any]:
    log_e, log_peak, crossed_at, rows = fleet.standing()
    return {
        "record": fleet.record(),
        "standing": np.array([log_e, log_peak]),
        "crossed_at": np.array([crossed_at]),
        "counts": np.array([rows]),
    }
