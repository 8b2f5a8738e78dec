"""What the plots of coverage show: by horizon, by level, and row by row for single series."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.outputs import QUANTILE
from ..._core import InputError
from .job import AuditModel
from .scorecard import Score, counted_scores, leading_coverage

if TYPE_CHECKING:
    from ..._render.plots import Plot

#: No more colours than this can be told apart.
_MOST_LINES = 10
_MOST_PANELS = 12
#: A plot of forecasts has this many times at most.
_MOST_TIMES = 120


def plot_of_coverage(models: Sequence[AuditModel]) -> Plot:
    """The leading forecast of the first model, and that of the same level of each other."""
    from ..._render.coverage_plots import coverage_plot

    lead = leading_coverage(models[0])
    horizons = models[0].plan.horizons

    def covered(model: AuditModel, position: int) -> float:
        scores = counted_scores(model, slice(position, position + 1))
        return next(
            (one.observed for one in scores if (one.kind, one.expected) == (lead.kind, lead.expected)), math.nan
        )

    lines = {_called(one): [covered(one, at) for at in range(len(horizons))] for one in models[:_MOST_LINES]}
    name = f"quantile {lead.expected:g}" if lead.kind == QUANTILE else lead.forecast
    return coverage_plot(lines, horizons, name, lead.expected)


def plot_of_calibration(models: Sequence[AuditModel]) -> Plot:
    """The quantiles of each model, or its intervals if it has none."""
    from ..._render.coverage_plots import calibration_plot

    lines = {}
    for model in models[:_MOST_LINES]:
        scores = counted_scores(model)
        scores = [score for score in scores if score.kind == QUANTILE] or scores
        lines[_called(model)] = [score.expected for score in scores], [score.observed for score in scores]
    return calibration_plot(lines)


def _called(model: AuditModel) -> str:
    return "seen" if model.name is None else model.name


def plot_of_forecasts(model: AuditModel, series: Array) -> Plot:
    from ..._render.coverage_plots import forecasts_plot

    if not 1 <= len(series) <= _MOST_PANELS:
        raise InputError(f"a plot of forecasts takes 1 to {_MOST_PANELS} series, got {len(series):,}")
    lead = leading_coverage(model)
    panels = [(model.label(one), _worst_stretch(_latest_forecasts(model, one, lead), lead)) for one in series]
    return forecasts_plot(panels, lead.forecast.removeprefix("the "), model.plan.mapping.outcome)


def _bounds(model: AuditModel, lead: Score) -> tuple[int, int]:
    """The columns of a panel that have a forecast's lower and upper bounds. For a quantile they are the same."""
    rule = model.rule
    if lead.forecast in rule.names:
        claim = rule.claims[rule.names.index(lead.forecast)]
        return claim.column if claim.second is None else claim.second, claim.column
    lower, upper = (rule.quantiles.index(round((1 + sign * lead.expected) / 2, 12)) for sign in (-1, 1))
    return rule.claims[lower].column, rule.claims[upper].column


def _latest_forecasts(model: AuditModel, series: int, lead: Score) -> pl.DataFrame:
    """For each `time` that was audited: the `outcome`, and the `lower` and `upper` bounds that were issued last."""
    panel = model.rows(np.array([series]))
    positions = dict(zip(["outcome", "lower", "upper"], [0, *_bounds(model, lead)], strict=True))
    rows = pl.DataFrame({name: panel.columns[at].values for name, at in positions.items()}).cast(pl.Float64)
    rows = rows.with_columns(
        time=model.plan.times(np.asarray(panel.time, np.int64)),
        horizon=0 if panel.horizon is None else panel.horizon,
        is_excluded=False if model.rule.exclude is None else panel.columns[model.rule.exclude].values == 1,
    )
    rows = rows if panel.order is None else rows[panel.order]
    rows = rows.filter(~pl.col("is_excluded"), pl.all_horizontal(pl.col(*positions).is_finite()))
    rows = rows.sort("time", "horizon").unique("time", keep="first", maintain_order=True)

    outcome, resolution = pl.col("outcome"), model.plan.job.options.resolution
    slack = (outcome == outcome.floor()) * 0.5 if resolution is None else resolution
    is_below, is_above = outcome < pl.col("lower") - slack, outcome > pl.col("upper") + slack
    if lead.kind == QUANTILE:
        return rows.with_columns(is_miss=is_below if lead.expected < 0.5 else is_above)
    return rows.with_columns(is_miss=is_below | is_above)


def _worst_stretch(rows: pl.DataFrame, lead: Score) -> pl.DataFrame:
    """As many rows as fit, where the share of misses is furthest from what was promised."""
    if rows.height <= _MOST_TIMES:
        return rows
    promised = min(lead.expected, 1 - lead.expected) if lead.kind == QUANTILE else 1 - lead.expected
    gaps = (rows["is_miss"].cast(pl.Float64).rolling_mean(_MOST_TIMES) - promised).abs()
    return rows.head(int(gaps.arg_max() or 0) + 1).tail(_MOST_TIMES)
