"""The tables of a confirmation."""

from itertools import pairwise

import numpy as np
import polars as pl

from ..._base.arrays import NEVER, Array
from ..._results.model import ColumnValues
from .job import ConfirmModel
from .rule import Predictives

DECISIONS = "confirmed", "refuted", "inconclusive"
CONFIRMED, REFUTED, INCONCLUSIVE = range(3)


def decisions(series: Array) -> Array:
    """The boundary that each of these reports crossed first, as a position in `DECISIONS`."""
    confirmed_at = series["crossed_at"]
    refuted_at = series["refuted_at"]
    is_confirmed_first = (confirmed_at != NEVER) & ((refuted_at == NEVER) | (confirmed_at <= refuted_at))
    return np.select([is_confirmed_first, refuted_at != NEVER], [CONFIRMED, REFUTED], INCONCLUSIVE)


def series_table(model: ConfirmModel) -> pl.DataFrame:
    series = model.in_order(model.reports["series"])
    columns = {
        "n": series["n"].astype(np.int64),
        "log_e": series["log_e"],
        "p_value": series["p_value"],
        "confirmed_at": model.plan.times(series["crossed_at"]),
        "refuted_at": model.plan.times(series["refuted_at"]),
        "decision": pl.Series(DECISIONS)[decisions(series)],
        "flagged": model.in_order(model.flagged),
    }
    return model.table(model.order, "series", columns)


def crossings_table(model: ConfirmModel) -> pl.DataFrame:
    series = model.in_order(model.reports["series"])
    columns = {
        "confirmed_at": model.plan.times(series["crossed_at"]),
        "log_e": series["log_e_at_confirmation"],
        "largest_step": series["largest_step"],
    }
    return model.table(model.order, "series", columns).drop_nulls("confirmed_at")


def components_table(model: ConfirmModel) -> pl.DataFrame:
    predictives = model.plan.job.predictives
    components = model.in_order(model.reports["components"])
    coefficients = model.in_order(model.reports["estimates"]["coefficient"])
    estimates = []
    for start, end in pairwise(np.cumsum([0, *predictives.learned])):
        if start < end:
            own = pl.Series(np.ascontiguousarray(coefficients[:, start:end]))
        else:
            own = pl.repeat(None, len(model), eager=True)
        estimates.append(own.cast(pl.List(pl.Float64)))
    series, component = np.indices(components.shape).reshape(2, -1)
    columns = {
        "correction": _names(predictives)[component],
        "weight": np.array([weight for weight, _ in predictives.components])[component],
        "log_e": components["log_e"],
        "estimate": pl.concat(estimates)[component * len(model) + series],
    }
    return model.table(model.order, "components", columns)


def causes_of_changes(model: ConfirmModel, series: Array) -> ColumnValues:
    """The correction behind the latest alarm in each of these reports."""
    names = _names(model.plan.job.predictives)
    return {"correction": names[series["cause"] % len(names)]}


def _names(predictives: Predictives) -> pl.Series:
    return pl.Series([str(correction) for _, correction in predictives.components])
