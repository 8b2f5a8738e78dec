"""A fleet's bets on periods, for the ledger of a comparison or a ranking. The core places them: see `src/rank`."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.engine import Rule
from .._core import FleetContest
from .._update.ledger import Survey

#: The record of a fleet that has yet to have a date.
NO_RECORD = np.empty(0, np.uint8)


class Contest(NamedTuple):
    record: Array
    #: For each of two sides: the log of its evidence now and at its highest.
    standing: Array
    crossed_at: Array
    rows: int


def played_on(rule: Rule, record: Array, survey: Survey, dates: Array) -> Contest:
    """The contest with this record, after some more dates."""
    fleet = FleetContest(rule.core, record)
    fleet.update(survey.sums, survey.fleet, dates)
    log_e, log_peak, crossed_at = zip(*fleet.standing(), strict=True)
    return Contest(fleet.record(), np.column_stack([log_e, log_peak]), np.array(crossed_at), fleet.rows)
