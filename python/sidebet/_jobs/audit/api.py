"""The ways in: one batch, or a monitor."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..._read.piece import Tabular
from ..._results.data import ResultData
from ..._update.run import run_once
from ...features import Feature
from ...skeptics import Skeptic
from ..monitor import Monitor
from .job import AuditJob, AuditOptions
from .result import AuditResult


def audit(
    forecasts: Tabular,
    actuals: Tabular = None,
    context: Tabular = None,
    *,
    outcome: str | None = None,
    time: str | None = None,
    series: str | Sequence[str] | None = None,
    model: str | None = None,
    horizon: int | str | None = None,
    origin: str | None = None,
    runs: bool = False,
    lag: int | None = None,
    quantiles: Mapping[float, str] | Sequence[float] | None = None,
    models: Mapping[str, Mapping[float, str]] | Sequence[str] | None = None,
    intervals: Mapping[float, Sequence[str]] | None = None,
    level: float | None = None,
    samples: str | Sequence[str] | None = None,
    probability: str | Sequence[str] | Mapping[Any, str] | None = None,
    mean: str | Sequence[str] | None = None,
    shortfall: Mapping[float, str] | None = None,
    side: str | None = None,
    features: Sequence[str | Feature] | None = None,
    interactions: bool = False,
    skeptic: Skeptic | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.0,
    resolution: float | None = None,
    missing: str = "tie",
    censored: str | None = None,
    exclude: str | None = None,
    group: str | None = None,
    pool: bool = False,
    weight: str | None = None,
    run_length: float | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    threads: int | None = None,
) -> AuditResult:
    """Bet against forecasts and report where they are wrong.

    A series with right forecasts is ever rejected with probability at most `alpha`, however often you look.
    Columns that you do not name are recognised by the names that forecasting tools give them (see
    `docs/inputs.md`), and the result's `mapping` shows how.

    Args:
        forecasts: A Polars, pandas or Arrow table, a path, folder or glob, or a list of those.
        actuals: Outcomes by series and time, if `forecasts` does not have them.
        context: Features by series, time or both, if `forecasts` does not have them.
        outcome: The column of outcomes.
        time: The column saying when each outcome occurs: dates, times or whole numbers.
        series: The column or columns that identify a series. `[]` says that there is only one.
        model: The column that says which model made each row.
        horizon: How many of its series' times ahead each forecast looks, or a column of them.
        origin: The column with the time of the last outcome that the forecaster knew. An audit needs this,
            `horizon` or `runs`.
        runs: Each frame or file is one forecast run, made just before its first time.
        lag: How many steps after its time an outcome is known in its final form. Bets treat every horizon as that
            much longer. The default is 0, and at least 1 for a hub.
        quantiles: The forecast column of each level, such as `{0.1: "q10", 0.9: "q90"}`. A list of levels
            chooses among those recognised, or says which to take from samples.
        models: Instead of `quantiles`, one such mapping for each named model. A list of names chooses among
            the models recognised.
        intervals: The bounds of intervals, such as `{0.8: ("lower", "upper")}`. Each is judged by its coverage.
        level: The coverage, such as 0.8, of a recognised interval whose columns do not say it.
        samples: Columns of independent draws, or one column of lists of them.
        probability: The column with the probability that the outcome is 1, or one for each label, such as
            `{"cat": "p_cat", "dog": "p_dog"}`. A list of columns has a model in each.
        mean: The column of a point forecast that should be unbiased. A list of columns has a model in each.
        shortfall: The column of expected shortfall beyond each of some `quantiles`, such as `{0.975: "es"}`. Under 0.5
            it is the lower tail.
        side: "too low" or "too high", to bet on that fault only. For an interval, it is that of the coverage.
        features: Columns known at the origin, and built-ins from `sidebet.features`. `[]` is the marginal
            audit. The default is the previous hit, the forecast's level and, for dates, the weekday.
        interactions: Also bet on each pair of numbers and flags among the features, of which there may be 12.
        skeptic: One of `sidebet.skeptics`. The default is `Portfolio()`.
        alpha: The error rate for each series, and the false discovery rate of `flagged`.
        tolerance: How far a hit rate or a probability may be off without being wrong. For a mean or a shortfall it
            is a share of the forecast.
        resolution: The step between possible outcomes, such as 12 for goods sold by the dozen. Forecasts between
            two steps are rounded in their own favour. 0 compares exactly. By default a whole outcome ties with any
            forecast within 0.5 of it.
        missing: "tie" settles a missing outcome against the bettor. "skip" leaves it out, which is valid
            only if outcomes go missing at random. "zero" takes it as 0, up to the last time of any outcome.
        censored: A boolean column that is true where the real outcome was at least the recorded one, as when a
            shelf sold out.
        exclude: A boolean column of rows to leave out. It must not depend on the outcome.
        encoding: That of a text file, if it is not told rightly from its bytes.
        date_format: The spelling of dates in text, such as "%d/%m/%Y", if they can be read in two ways.
        decimal: "." or ",", if the numbers of a text file can be read in two ways.
        group: A column, constant within a series and known in advance, that divides the series into fleets.
        pool: Let each series also bet with what its fleet has learned. That finds shared faults much sooner, and
            assumes that the forecaster knew the whole fleet's past.
        weight: A column, such as volume or cost, whose mean in each series weighs the size of its findings.
        run_length: Also run a change detector, with at least this many steps between false alarms on average.
        threads: The most threads that the core uses. The default is one per core.

    Raises:
        InputError: If the data or options cannot be used. The message names the place.

    >>> import sidebet as sb
    >>> sales = sb.simulate.retail(series=10)
    >>> options = dict(outcome="sales", series="store", time="date", horizon=1, features=["promo"])
    >>> sb.audit(sales, quantiles={0.9: "blind_q0.9"}, **options).series["driver"].unique().to_list()
    ['promo']
    """
    options = AuditOptions(
        outcome=outcome,
        time=time,
        series=series,
        model=model,
        horizon=horizon,
        origin=origin,
        runs=runs,
        lag=lag,
        quantiles=quantiles,
        models=models,
        intervals=intervals,
        level=level,
        samples=samples,
        probability=probability,
        mean=mean,
        shortfall=shortfall,
        side=side,
        features=features,
        interactions=interactions,
        skeptic=skeptic,
        alpha=alpha,
        tolerance=tolerance,
        resolution=resolution,
        missing=missing,
        censored=censored,
        exclude=exclude,
        group=group,
        pool=pool,
        weight=weight,
        run_length=run_length,
        encoding=encoding,
        date_format=date_format,
        decimal=decimal,
        threads=threads,
    )
    return AuditResult(ResultData(run_once(AuditJob.of(options), forecasts, actuals, context)))


class AuditMonitor(Monitor[AuditResult]):
    """An audit that takes its rows as they come. However they are split, it gives the result of one batch.

    It has the options of `audit`, and a few more. `window=` says how many steps back rows may still arrive or change.
    `horizons=[...]` declares horizons that are yet to come. `keep_paths=[...]` names the series whose rows are kept for
    `paths`. See `docs/monitor.md`.
    """

    JOB = AuditJob
    RESULT = AuditResult
