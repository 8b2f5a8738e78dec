"""The ways in: one batch, or a monitor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._play import Frame, Monitor, batch
from ..features import Feature
from ..skeptics import Skeptic
from .options import AuditOptions
from .result import AuditResult
from .rule import AuditRule


def audit(
    forecasts: Frame,
    actuals: Frame | None = None,
    context: Frame | None = None,
    *,
    outcome: str,
    time: str,
    quantiles: Mapping[float, str] | None = None,
    models: Mapping[str, Mapping[float, str]] | None = None,
    series: str | Sequence[str] | None = None,
    horizon: int | str | None = None,
    origin: str | None = None,
    features: Sequence[str | Feature] | None = None,
    skeptic: Skeptic | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.0,
    resolution: float | None = None,
    missing: str = "tie",
    exclude: str | None = None,
    threads: int | None = None,
) -> AuditResult:
    """Bet against quantile forecasts and report where they are wrong.

    A series with right forecasts is ever rejected with probability at most `alpha`, however often you look.

    Args:
        forecasts: One row per series, horizon and time, in any order.
        actuals: Outcomes by series and time, if `forecasts` does not have them.
        context: Features by series, time or both, if `forecasts` does not have them.
        outcome: The column of outcomes.
        time: The column saying when each outcome occurs: dates, times or whole numbers.
        quantiles: The forecast column of each level, such as `{0.1: "q10", 0.9: "q90"}`.
        models: Instead of `quantiles`, one such mapping for each named model.
        series: The column or columns that identify a series. Omit it for a single series.
        horizon: How many of its series' times ahead each forecast looks, or a column of them.
        origin: The column with the time of the last outcome that the forecaster knew. Give this,
            `horizon` or both.
        features: Columns known at the origin, and built-ins from `sidebet.features`. `[]` is the marginal
            audit. The default is the previous hit, the forecast's level and, for dates, the weekday.
        skeptic: One of `sidebet.skeptics`. The default is `Portfolio()`.
        alpha: The error rate for each series, and the false discovery rate of `flagged`.
        tolerance: How far a hit rate may be from its level without being wrong.
        resolution: The step between possible outcomes, such as 1 for counts. Forecasts between two steps
            are rounded in their own favour.
        missing: "tie" settles a missing outcome against the bettor. "skip" leaves it out, which is valid
            only if outcomes go missing at random.
        exclude: A boolean column of rows to leave out. It must not depend on the outcome.
        threads: The most threads that the core uses. The default is one per core.

    Raises:
        InputError: If the data or options cannot be used. The message names the place.

    >>> import sidebet as sb
    >>> sales = sb.simulate.retail(series=10)
    >>> options = dict(outcome="sales", series="store", time="date", horizon=1, features=["promo"])
    >>> sb.audit(sales, quantiles={0.9: "blind_q0.9"}, **options).series["driver"].unique().to_list()
    ['promo']
    """
    options = AuditOptions.parse(
        outcome=outcome,
        time=time,
        quantiles=quantiles,
        models=models,
        series=series,
        horizon=horizon,
        origin=origin,
        features=features,
        skeptic=skeptic,
        alpha=alpha,
        tolerance=tolerance,
        resolution=resolution,
        missing=missing,
        exclude=exclude,
        threads=threads,
    )
    return batch(AuditResult, options, forecasts, actuals, context)


class AuditMonitor(Monitor[AuditResult]):
    """An audit that takes its rows in batches, in order of time. Any split gives the same result.

    It has the options of `audit`, and `horizons=[...]` to declare horizons that the first batch may lack.
    """

    def __init__(self, **options: Any) -> None:
        parsed = AuditOptions.parse(**options)
        # The core checks the numbers. Have it do so now, and not at the first update.
        AuditRule(replace(parsed.betting, skeptic=None), {0.5: 1}, [1], {}, None)
        super().__init__(AuditResult, parsed)
