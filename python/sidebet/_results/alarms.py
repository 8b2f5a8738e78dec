"""Which alarms are new, which have been announced, and which someone has acknowledged."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._update.state import ALARMS, CHANGE, FLAGGED, FLEET, FLEET_CHANGE, IS_OF_FLEET
from .data import AnyData
from .fleets import FleetResults
from .model import AnyModel, ColumnValues

NEW = "new"
OPEN = "open"
ACKNOWLEDGED = "acknowledged"
_KEY = "position", "rule_name", "alarm"


class Alarms(NamedTuple):
    #: Those that stand, as users see them.
    standing: pl.DataFrame
    #: All that have been announced once those have been, as a state keeps them.
    announced: pl.DataFrame


def alarms_of(data: AnyData, announced: pl.DataFrame) -> Alarms:
    """A flag is new once, however often it comes and goes. A change is new again if it recurs once acknowledged."""
    shown = []
    kept = [announced]
    for model in data.models:
        for alarm, positions, counts, times, named in (*_of_series(model), *_of_fleets(model)):
            now = pl.DataFrame({"position": positions.astype(np.int64), "count": counts.astype(np.int64)})
            now = now.with_columns(rule_name=pl.lit(model.rule_name, pl.String), alarm=pl.lit(alarm))
            now = _with_status(now, announced)
            shown.append(named({"alarm": now["alarm"], "status": now["status"], "alarm_at": data.plan.times(times)}))
            kept.append(now.with_columns(pl.col("status").replace(NEW, OPEN)).select(ALARMS.names()).cast(ALARMS))
    urgency = pl.col("status").replace_strict({NEW: 0, OPEN: 1, ACKNOWLEDGED: 2}, return_dtype=pl.Int8)
    standing = pl.concat(shown, how="diagonal_relaxed").sort(urgency, ~IS_OF_FLEET, maintain_order=True)
    return Alarms(standing, pl.concat(kept).unique(_KEY, keep="last", maintain_order=True))


class _Raised(NamedTuple):
    """The alarms of one kind and model."""

    alarm: str
    #: Those of the series in the state, or the numbers of the fleets.
    positions: Array
    counts: Array
    times: Array
    #: Puts what names them before some columns.
    named: Callable[[ColumnValues], pl.DataFrame]


def _of_series(model: AnyModel) -> Iterator[_Raised]:
    series = model.reports["series"]
    kinds = [(FLAGGED, model.flagged, series["crossed_at"])]
    if model.plan.job.options.run_length is not None:
        kinds.append((CHANGE, series["alarms"], series["last_alarm"]))
    for alarm, counts, times in kinds:
        chosen = np.flatnonzero(counts)
        yield _Raised(
            alarm, model.positions[chosen], counts[chosen], times[chosen], partial(model.table, chosen, "series")
        )


def _of_fleets(model: AnyModel) -> Iterator[_Raised]:
    fleets = FleetResults(model)
    changes = {number: ledger.changes(model.rule) for number, ledger in fleets.ledgers.items() if not ledger.is_void}
    kinds = {
        FLEET: [(number, 1, fleets.ledgers[number].crossed_at[0]) for number in fleets.alarming()],
        FLEET_CHANGE: [
            (number, own["alarms"], own["last_alarm"]) for number, own in changes.items() if own and own["alarms"]
        ],
    }
    for alarm, rows in kinds.items() if fleets.ledgers else ():
        numbers, counts, times = np.array(rows, np.int64).reshape(-1, 3).T
        yield _Raised(alarm, numbers, counts, times, partial(_naming_fleets, model, fleets, numbers))


def _naming_fleets(model: AnyModel, fleets: FleetResults, numbers: Array, columns: ColumnValues) -> pl.DataFrame:
    return model.named(fleets.with_group(pl.DataFrame({"fleet": numbers, **columns})))


def _with_status(alarms: pl.DataFrame, announced: pl.DataFrame) -> pl.DataFrame:
    joined = alarms.join(announced, _KEY, "left", nulls_equal=True, maintain_order="left", suffix="_before")
    status = pl.col("status")
    has_recurred = (status == ACKNOWLEDGED) & (pl.col("count") > pl.col("count_before"))
    return joined.with_columns(status=pl.when(status.is_null() | has_recurred).then(pl.lit(NEW)).otherwise(status))
