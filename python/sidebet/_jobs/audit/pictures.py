"""What the plots of an audit show. `_render` draws them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.arrays import NEVER, rate
from ..._base.checks import level
from ..._core import InputError
from ..._results.paths import Paths, named_series, traced
from .findings import findings_of, hits_by_condition
from .job import AuditModel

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
) -> "Plot":
    from ..._render.hit_plots import hit_rates_plot

    if ids is None:
        series = np.flatnonzero(model.flagged) if model.flagged.any() else np.arange(len(model))
    else:
        series = named_series([model], ids)[0][1]
    if not len(series):
        raise InputError("ids names no series")
    horizon, quantile = _chosen_test(model, horizon, None if quantile is None else level(quantile))
    conditions = hits_by_condition(model, series, model.plan.horizons.index(horizon), model.rule.levels.index(quantile))
    used = int(conditions["series"].to_numpy().max(initial=0))
    among = f"{used:,} of {len(model):,} series" if len(model) > 1 else "the one series"
    return hit_rates_plot(conditions, quantile, f"Quantile {quantile:g} at horizon {horizon}, in {among}")


def _chosen_test(model: AuditModel, horizon: int | None, quantile: float | None) -> tuple[int, float]:
    """The test of the largest finding at the horizon and quantile given, or else the first horizon and middle level."""
    known: dict[str, Sequence[Any]] = {"horizon": model.plan.horizons, "quantile": model.rule.levels}
    given = {name: value for name, value in (("horizon", horizon), ("quantile", quantile)) if value is not None}
    for name, value in given.items():
        if value not in known[name]:
            raise InputError(f"{name} must be one of {known[name]}, got {value!r}")
    test = {"horizon": known["horizon"][0], "quantile": known["quantile"][len(known["quantile"]) // 2], **given}
    for largest in findings_of(model).filter(True, **given).head(1).to_dicts():
        test = largest
    return test["horizon"], test["quantile"]


def plot_of_overview(model: AuditModel) -> "Plot":
    from ..._render.hit_plots import overview_plot

    tests = model.reports["tests"]
    rows, below, at_most = (tests[name].sum(0, dtype=np.int64) for name in ("n", "below", "at_most"))
    # A rate that ties leave open is shown at its nearest to the level.
    rates = np.clip(model.rule.levels, rate(below, rows), rate(at_most, rows))
    return overview_plot(rates, (tests["crossed_at"] != NEVER).mean(0), model.rule.levels, model.plan.horizons)
