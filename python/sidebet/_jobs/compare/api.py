"""The ways in: one batch, or a monitor."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..._read.piece import Tabular
from ..._results.data import ResultData
from ..._update.run import run_once
from ..monitor import Monitor
from ..repair.repair import Repair
from .job import CompareJob, CompareOptions
from .result import CompareResult


def compare(
    data: Tabular,
    actuals: Tabular = None,
    context: Tabular = None,
    *,
    challenger: str | Mapping[float, Any] | Repair,
    champion: str | Mapping[float, Any] | None = None,
    quantile: float | None = None,
    quantiles: Sequence[float] | None = None,
    level: float | None = None,
    loss: str = "pinball",
    outcome: str | None = None,
    time: str | None = None,
    series: str | Sequence[str] | None = None,
    model: str | None = None,
    horizon: int | str | None = None,
    origin: str | None = None,
    runs: bool = False,
    lag: int | None = None,
    alpha: float = 0.05,
    missing: str | None = None,
    censored: str | None = None,
    exclude: str | None = None,
    group: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    threads: int | None = None,
) -> CompareResult:
    """Test which of two forecasters has had the lower expected loss, and which is better in most periods.

    Both verdicts are about the forecasts issued so far. In each series and each direction, the chance of ever giving
    one to a forecaster that is no better is at most `alpha`. The tables, their keys and the options not listed here
    are those of `sidebet.audit`.

    Args:
        challenger: The new forecaster: a column if there is one `quantile`, a column for each level such as
            `{0.1: "new_q10", 0.9: "new_q90"}`, or the name of a model in the table. Or it is a repair from
            `AuditResult.propose`, which knows its champion and the table's columns. For an interval, give its
            bounds: `{0.8: ("new_low", "new_high")}`.
        champion: The forecaster in use, in the same form.
        quantile: The one level to compare.
        quantiles: The levels to compare. The default is all that both have. Their losses are averaged.
        loss: "pinball" for quantiles and intervals, "brier" for probabilities of an event, or "squared" for means.
        missing: "tie" takes a missing outcome to be the worst for whichever forecaster is bet on. "skip" compares
            the two on the outcomes that were recorded, and "zero" takes it as 0. The default is "tie", or "zero" for a
            repair that was fitted so.
        censored: A boolean column that is true where the real outcome was at least the recorded one. The worst of
            those outcomes is then taken, for whichever forecaster is bet on.

    Raises:
        InputError: If the data or options cannot be used. The message names the place.

    >>> import sidebet as sb
    >>> sales = sb.simulate.retail(series=10)
    >>> found = sb.compare(sales, outcome="sales", horizon=1, champion="blind", challenger="oracle")
    >>> found.series["preferred"].unique().to_list()
    ['challenger']
    """
    options = CompareOptions(
        challenger=challenger,
        champion=champion,
        quantile=quantile,
        quantiles=quantiles,
        level=level,
        loss=loss,
        outcome=outcome,
        time=time,
        series=series,
        model=model,
        horizon=horizon,
        origin=origin,
        runs=runs,
        lag=lag,
        alpha=alpha,
        missing=missing,
        censored=censored,
        exclude=exclude,
        group=group,
        encoding=encoding,
        date_format=date_format,
        decimal=decimal,
        threads=threads,
    )
    return CompareResult(ResultData(run_once(CompareJob.of(options), data, actuals, context)))


class CompareMonitor(Monitor[CompareResult]):
    """A comparison that takes its rows as they come.

    It has the options of `compare`, and the `window`, `horizons` and `keep_paths` of `AuditMonitor`.
    """

    JOB = CompareJob
    RESULT = CompareResult
