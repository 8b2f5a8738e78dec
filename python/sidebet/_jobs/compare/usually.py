"""Whether one of the two has the lower total loss in most periods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._core import FleetContest
from ..._results.fleets import FleetResults
from .job import CompareModel

ROLES = "challenger", "champion"
#: The parts of a report, and the sides of a ledger.
PARTS = "usually_challenger", "usually_champion"
_SIDES = 2, 3


def usual_winners(model: CompareModel) -> Array:
    """For the challenger and then the champion: the series in which e-BH selects it."""
    return np.array([model.rule.flagged(model.reports[part]) for part in PARTS])


def usually_by_series(model: CompareModel, gains: Array) -> dict[str, Any]:
    """Its columns of the table `series`, given by how much the challenger's loss is lower in each."""
    reports = [model.in_order(model.reports[part]) for part in PARTS]
    is_shown = np.array([model.in_order(own) for own in usual_winners(model)])
    times = [model.plan.times(own["crossed_at"]) for own in reports]
    return _columns(reports[0]["periods"], reports[0]["wins"], verdicts(is_shown, gains), times)


def usually_by_fleet(model: CompareModel, gains: Array) -> dict[str, Any]:
    fleets = FleetResults(model)
    evidence: list[Mapping[str, Any]] = [fleets.evidence(*pair) for pair in zip(_SIDES, PARTS, strict=True)]
    periods, wins, _ = periods_by_fleet(model).T
    is_shown = np.array([own["flagged"] for own in evidence])
    return _columns(periods, wins, verdicts(is_shown, gains), [own["rejected_at"] for own in evidence])


def periods_by_fleet(model: CompareModel) -> Array:
    """A row for each fleet: its periods, those that the challenger won, and those that the champion won."""
    if len(model) == 1:
        challenger, champion = (model.reports[part] for part in PARTS)
        return np.column_stack([challenger["periods"], challenger["wins"], champion["wins"]]).astype(np.int64)
    rows = []
    for ledger in FleetResults(model).ledgers.values():
        fleet = FleetContest(model.rule.core, ledger.contest)
        rows.append([fleet.periods, fleet.wins(1, 0), fleet.wins(0, 1)])
    return np.array(rows, np.int64).reshape(-1, 3)


def verdicts(is_shown: Array, gains: Array) -> Array:
    """The position of each winner among the `ROLES`, or 2. Its total loss must be the lower too."""
    return np.select([is_shown[0] & (gains > 0), is_shown[1] & (gains < 0)], [0, 1], 2)


def _columns(periods: Array, wins: Array, winners: Array, times: list[pl.Series]) -> dict[str, Any]:
    winner = pl.Series(winners)
    earliest = pl.DataFrame(dict(zip(ROLES, times, strict=True))).min_horizontal()
    since = pl.when(winner == 0).then(times[0]).when(winner == 1).then(times[1]).otherwise(earliest)
    return {
        "periods": periods.astype(np.int64),
        "periods_won": wins.astype(np.int64),
        "usually": pl.Series([*ROLES, None])[winners],
        "usually_at": pl.select(since).to_series(),
    }
