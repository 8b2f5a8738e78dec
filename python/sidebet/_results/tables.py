"""The tables that every job has."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from .._base.arrays import Array
from .model import AnyModel, ColumnValues

TOO_SHORT = "too little data"


def unjudged_table(model: AnyModel) -> pl.DataFrame:
    series = model.in_order(model.reports["series"])
    status = model.in_order(np.select([model.void, model.stale, model.too_short], [0, 1, 2], 3))
    columns = {
        "status": pl.Series(["void", "stale", TOO_SHORT, None])[status],
        "n": series["n"].astype(np.int64),
        "last_outcome": model.plan.times(series["last"]),
    }
    return model.table(model.order, "series", columns).drop_nulls("status")


#: Gives the columns that name the bet behind the latest alarm of each of a model's reports on some series.
Causes = Callable[[Any, Array], ColumnValues]


def changes_table(model: AnyModel, causes: Causes) -> pl.DataFrame:
    every = model.in_order(np.arange(len(model)))
    has_alarmed = model.reports["series"]["alarms"] > 0
    chosen = every[has_alarmed[every]]
    series = model.reports["series"][chosen]
    times = {name: model.plan.times(series[name]) for name in ("first_alarm", "last_alarm", "began")}
    return model.table(
        chosen, "series", {"alarms": series["alarms"].astype(np.int64), **times, **causes(model, series)}
    )
