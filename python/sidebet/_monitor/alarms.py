"""Which alarms are new, which have been announced, and which someone has acknowledged."""

from typing import Any

import numpy as np
import polars as pl

from .._results import Result
from .state import ALARMS

NEW, OPEN, ACKNOWLEDGED = "new", "open", "acknowledged"
_KEY = "position", "slot", "alarm"


def announce(result: Result[Any, Any], announced: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The alarms that stand, as users see them, and all those announced once these have been.

    A flag is new once, however often it comes and goes. A change is new again if it recurs once acknowledged.
    """
    shown, kept = [], [announced]
    for part in result._parts:
        series = part.reports["series"]
        kinds = [("flagged", part.flagged, "crossed_at")]
        kinds += [] if result._plan.options.run_length is None else [("change", series["alarms"], "last_alarm")]
        for alarm, counts, times in kinds:
            chosen = np.flatnonzero(counts)
            now = pl.DataFrame({"position": part.positions[chosen], "count": counts[chosen]})
            now = now.with_columns(slot=pl.lit(part.slot, pl.String), alarm=pl.lit(alarm)).cast({"count": pl.Int64})
            now = now.join(announced, _KEY, "left", nulls_equal=True, maintain_order="left", suffix="_before")
            is_new = pl.col("status").is_null() | (
                (pl.col("status") == ACKNOWLEDGED) & (pl.col("count") > pl.col("count_before"))
            )
            now = now.with_columns(status=pl.when(is_new).then(pl.lit(NEW)).otherwise("status"))
            columns = {
                "alarm": now["alarm"],
                "status": now["status"],
                "alarm_at": result._times("", series[times][chosen]),
            }
            shown.append(result._frame(part, chosen, "series", columns))
            kept.append(now.with_columns(pl.col("status").replace(NEW, OPEN)).select(ALARMS.names()).cast(ALARMS))
    order = pl.col("status").replace_strict({NEW: 0, OPEN: 1, ACKNOWLEDGED: 2}, return_dtype=pl.Int8)
    return pl.concat(shown).sort(order, maintain_order=True), pl.concat(kept).unique(
        _KEY, keep="last", maintain_order=True
    )


def among(positions: np.ndarray[Any, Any], slots: list[str | None]) -> pl.Expr:
    """Whether an announced alarm is of these series and models."""
    return pl.col("position").is_in(pl.Series(positions).implode()) & pl.col("slot").is_in(slots, nulls_equal=True)
