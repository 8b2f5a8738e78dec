"""The ways in: one batch, or a monitor."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..._read.piece import Tabular
from ..._results.data import ResultData
from ..._update.run import run_once
from ..monitor import Monitor
from .job import RankJob, RankOptions
from .result import RankResult


def rank(
    data: Tabular,
    actuals: Tabular = None,
    context: Tabular = None,
    *,
    models: Sequence[str] | Mapping[str, Mapping[float, Any]] | None = None,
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
) -> RankResult:
    """Order any number of models by their loss, and say which are beaten beyond chance.

    A model is beaten if another has the lower loss in most periods, and in total, on the rows that both have. The
    chance that any model is ever wrongly called so is at most `alpha`. The other options are those of
    `sidebet.compare`.

    Args:
        models: The names of models in the table, or of columns if there is one `quantile` or another `loss`. Or it
            maps each name to its columns, as in `{"ets": {0.9: "ets_q90"}, ...}`. The default is all.

    Raises:
        InputError: If the data or options cannot be used. The message names the place.

    >>> import sidebet as sb
    >>> found = sb.rank(sb.simulate.retail(series=10), outcome="sales", horizon=1)
    >>> found.models.select("model", "contender").rows()
    [('oracle', True), ('blind', False)]
    """
    options = RankOptions(
        models=models,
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
    return RankResult(ResultData(run_once(RankJob.of(options), data, actuals, context)))


class RankMonitor(Monitor[RankResult]):
    """A ranking that takes its rows as they come, and new models with them. It alarms when a model is first beaten.

    It has the options of `rank`, and the `window`, `horizons` and `keep_paths` of `AuditMonitor`.
    """

    JOB = RankJob
    RESULT = RankResult
