"""What the plots of an audit show. `_render` draws them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ..._base.arrays import NEVER, rate
from ..._base.checks import level
from ..._core import InputError
from ..._results.paths import Paths, named_series, traced
from .findings.of_series import hits_by_condition
from .findings.table import faults_by_claim
from .job import AuditModel
from .scorecard import NO_HIT_RATES
from .wording import plain_name

if TYPE_CHECKING:
    from ..._render.plots import Plot


def audit_paths(model: AuditModel, series: int) -> Paths:
    """The evidence with all features, beside that with none."""
    times, log_e = traced(model, series, "series")
    if not model.rule.features:
        return Paths(times, {"marginal": log_e[:, 0]})
    # The mean of the tests' marginal wealth is an e-process too.
    _, _, by_test = model.rule.trace(model.rows(np.array([series])), "features", where=(..., 0))
    tests = len(model.rule.steps) * len(model.rule.levels)
    marginal = np.logaddexp.reduce(by_test.reshape(-1, tests), axis=1) - np.log(tests)
    return Paths(times, {"with features": log_e[:, 0], "marginal": marginal})


def plot_of_hit_rates(
    model: AuditModel, ids: Any = None, quantile: float | None = None, horizon: int | None = None
) -> Plot:
    from ..._render.hit_plots import hit_rates_plot

    if ids is None:
        series = np.flatnonzero(model.flagged) if model.flagged.any() else np.arange(len(model))
    else:
        series = named_series([model], ids)[0][1]
    if not len(series):
        raise InputError("ids names no series")
    horizon, claim = _chosen_test(model, horizon, None if quantile is None else level(quantile))
    conditions = hits_by_condition(model, series, model.plan.horizons.index(horizon), claim)
    used = int(conditions["series"].to_numpy().max(initial=0))
    among = f"{used:,} of {len(model):,} series" if len(model) > 1 else "the one series"
    rule = model.rule
    conditions = conditions.with_columns(
        feature=pl.Series([plain_name(name, rule) for name in conditions["feature"]], dtype=pl.String)
    )
    is_interval = rule.quantiles[claim] is None
    name = rule.names[claim].capitalize() if is_interval else f"Quantile {rule.levels[claim]:g}"
    where = "within the interval" if is_interval else "below the forecast"
    return hit_rates_plot(conditions, rule.levels[claim], f"{name} at horizon {horizon}, in {among}", where)


def _chosen_test(model: AuditModel, horizon: int | None, quantile: float | None) -> tuple[int, int]:
    """The horizon and claim of the largest finding among those asked for, or else the first and the middle one."""
    rule = model.rule
    levels = _counted_levels(model)
    for name, value, known in ("horizon", horizon, model.plan.horizons), ("quantile", quantile, levels):
        if value is not None and value not in known:
            raise InputError(f"{name} must be one of {known}, got {value!r}")
    claims = range(rule.counted) if quantile is None else [levels.index(quantile)]
    for largest in faults_by_claim(model).filter(pl.col("level_index").is_in(list(claims))).head(1).to_dicts():
        return model.plan.horizons[largest["horizon_index"]] if horizon is None else horizon, largest["level_index"]
    return model.plan.horizons[0] if horizon is None else horizon, claims[len(claims) // 2]


def _counted_levels(model: AuditModel) -> list[float]:
    if not model.rule.counted:
        raise InputError(NO_HIT_RATES)
    return model.rule.levels[: model.rule.counted]


def plot_of_overview(model: AuditModel) -> Plot:
    from ..._render.hit_plots import overview_plot

    levels = _counted_levels(model)
    tests = model.reports["tests"][:, :, : len(levels)]
    rows, below, at_most = (tests[name].sum(0, dtype=np.int64) for name in ("n", "below", "at_most"))
    # A rate that ties leave open is shown at its nearest to the level.
    rates = np.clip(levels, rate(below, rows), rate(at_most, rows))
    return overview_plot(rates, (tests["crossed_at"] != NEVER).mean(0), levels, model.plan.horizons)
