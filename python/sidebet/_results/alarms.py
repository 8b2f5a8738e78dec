"""Which alarms are new, which have been announced, and which someone has acknowledged."""

from typing import NamedTuple

import numpy as np
import polars as pl

from .._update.state import ALARMS
from .data import AnyData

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
        series = model.reports["series"]
        kinds = [("flagged", model.flagged, series["crossed_at"])]
        if data.plan.job.options.run_length is not None:
            kinds.append(("change", series["alarms"], series["last_alarm"]))
        for alarm, counts, times in kinds:
            chosen = np.flatnonzero(counts)
            now = pl.DataFrame({"position": model.positions[chosen], "count": counts[chosen].astype(np.int64)})
            now = now.with_columns(rule_name=pl.lit(model.rule_name, pl.String), alarm=pl.lit(alarm))
            now = _with_status(now, announced)
            columns = {"alarm": now["alarm"], "status": now["status"], "alarm_at": data.plan.times(times[chosen])}
            shown.append(model.table(chosen, "series", columns))
            kept.append(now.with_columns(pl.col("status").replace(NEW, OPEN)).select(ALARMS.names()).cast(ALARMS))
    urgency = pl.col("status").replace_strict({NEW: 0, OPEN: 1, ACKNOWLEDGED: 2}, return_dtype=pl.Int8)
    standing = pl.concat(shown).sort(urgency, maintain_order=True)
    return Alarms(standing, pl.concat(kept).unique(_KEY, keep="last", maintain_order=True))


def _with_status(alarms: pl.DataFrame, announced: pl.DataFrame) -> pl.DataFrame:
    joined = alarms.join(announced, _KEY, "left", nulls_equal=True, maintain_order="left", suffix="_before")
    status = pl.col("status")
    has_recurred = (status == ACKNOWLEDGED) & (pl.col("count") > pl.col("count_before"))
    return joined.with_columns(status=pl.when(status.is_null() | has_recurred).then(pl.lit(NEW)).otherwise(status))
