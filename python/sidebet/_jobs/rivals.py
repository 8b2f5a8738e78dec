"""What comparisons and rankings share: both set the losses of models against each other, period by period."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from .._base.checks import by_level, choice, column_name
from .._base.outputs import LOWER, UPPER, Output, with_bounds_as_quantiles
from .._base.words import how_far, percent
from .._core import InputError
from .._results.model import AnyModel
from .._schema.layouts.forecasts import ForecastRequest
from .._schema.request import ColumnRequest
from .._schema.rivals import RivalsRequest
from .quantile_options import QuantileOptions, quantile_request

PINBALL = "pinball"
#: What summaries call each variant of `Loss` in the crate.
LOSSES = {PINBALL: "pinball loss", "brier": "Brier score", "squared": "squared error"}
#: Means and probabilities are read as if they were quantiles of this level.
NO_LEVEL = 0.5
#: Periods go by one of these names if their mean length in days is within 15% of it.
_PERIODS = {"days": 1, "weeks": 7}


@dataclass(frozen=True, kw_only=True)
class RivalOptions(QuantileOptions):
    quantile: float | None = None
    quantiles: Sequence[float] | None = None
    level: float | None = None
    loss: str = PINBALL

    def levels_asked_for(self, noun: str, *, has_columns: bool) -> list[float] | None:
        """Check these options too. `has_columns` says whether each model is named as one column."""
        if self.run_length is not None:
            raise InputError(f"{noun} has no change detector, so it takes no run_length")
        if self.quantile is not None and self.quantiles is not None:
            raise InputError("pass quantile= or quantiles=, not both")
        if isinstance(self.quantiles, Mapping):
            raise InputError("quantiles lists levels here; name the columns where you name the models")
        levels = ForecastRequest(quantiles=self.quantiles if self.quantile is None else [self.quantile]).chosen_levels()
        if choice("loss", self.loss, tuple(LOSSES)) == PINBALL:
            return levels
        if levels is not None or not has_columns:
            example = "models=['ets', 'arima'], or champion='ets' and challenger='arima'"
            raise InputError(f"with loss={self.loss!r}, the models must each name a column, at no level: {example}")
        return [NO_LEVEL]


def ends_as_quantiles(role: str, rival: Any) -> dict[float, Any]:
    """A rival's forecasts by level. A pair is an interval, whose score is in proportion to the loss of its two ends."""
    outputs: dict[Any, Any] = {}
    for level, given in by_level(role, rival).items():
        if isinstance(given, tuple | list) and len(given) == 2:
            outputs[Output(LOWER, level)], outputs[Output(UPPER, level)] = given
        else:
            outputs[level] = given
    return with_bounds_as_quantiles(outputs)


def rivals_request(
    options: RivalOptions,
    rivals: Sequence[str] | Mapping[str, Any] | None,
    levels: list[float] | None,
    reserved: Collection[str],
) -> ColumnRequest:
    """Ask for the models of these names, or with these columns by level, or else for all that the table has."""
    names = None
    columns: dict[str | None, Mapping[float, str]] = {}
    if isinstance(rivals, Mapping):
        columns = {name: _named_columns(name, rival) for name, rival in rivals.items()}
    elif rivals is not None:
        if levels is not None and len(levels) == 1:
            columns = {name: {levels[0]: name} for name in rivals}
        names = rivals if options.loss == PINBALL else None
    forecasts = RivalsRequest(
        models=names,
        quantiles=levels,
        level=options.level,
        columns=columns,
        model=options.model,
        takes_all=rivals is None,
    )
    is_named = options.outcome is not None and options.time is not None and bool(columns)
    return replace(quantile_request(options, forecasts, is_named=is_named, reserved=reserved), has_rivals=True)


def _named_columns(role: str, rival: object) -> dict[float, str]:
    return {level: column_name(f"{role}[{level}]", name) for level, name in ends_as_quantiles(role, rival).items()}


def reasons_of(*, skips_missing: bool) -> dict[str, str]:
    """What the table `skipped` calls each count of rows in a report."""
    return {
        "excluded": "excluded",
        "missing_forecast": "missing forecast",
        "missing_outcome": "missing outcome" if skips_missing else "missing outcome, counted against both",
        "censored": "censored outcome, counted against the lower forecast",
    }


def judged_on(model: AnyModel) -> str:
    """Such as "in pinball loss on sales, quantile 0.9, horizon 1, no lag"."""
    mapping, levels = model.plan.mapping, model.rule.levels
    at = f"{len(levels)} quantiles, " if len(levels) > 1 else f"quantile {levels[0]:g}, " if levels[0] else ""
    return f"in {LOSSES[model.rule.loss]} on {mapping.outcome}, {at}{how_far(model.plan.horizons, mapping.lag)}"


def name_of_periods(model: AnyModel, periods: int) -> str:
    """What to call this many periods that span all the model's times."""
    series = model.reports["series"][model.reports["series"]["steps"] > 0]
    if periods < 2 or model.plan.time_type not in (pl.Date, pl.Datetime):
        return "periods"
    first, last = model.plan.times(np.array([series["first"].min(), series["last"].max()]))
    days = (last - first).total_seconds() / 86_400 / periods
    return next((name for name, length in _PERIODS.items() if abs(days / length - 1) < 0.15), "periods")


def share_in_words(share: float) -> str:
    """With a decimal if it is small."""
    return percent(share, min(share, 0.5))


def advice_on_missing(model: AnyModel) -> list[str]:
    if not model.reports["series"]["missing_outcome"].any():
        return []
    if model.plan.job.request.skips_missing:
        return ["Missing outcomes are skipped, so the verdict is about the outcomes that were recorded."]
    return [
        "A missing outcome counts against both forecasters, which hides a small difference. If outcomes "
        "go missing at random, pass missing='skip'."
    ]
