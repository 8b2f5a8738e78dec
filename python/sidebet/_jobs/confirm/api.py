"""The ways in: one batch, or a monitor."""

from collections.abc import Sequence

from ..._read.piece import Tabular
from ..._results.data import ResultData
from ..._update.run import run_once
from ...corrections import Correction
from ...sources import Source
from ..monitor import Monitor
from .job import ConfirmJob, ConfirmOptions
from .result import ConfirmResult


def confirm(
    data: Tabular,
    actuals: Tabular = None,
    context: Tabular = None,
    *,
    correction: Correction,
    time: str | None = None,
    outcome: str | None = None,
    source: Source | None = None,
    series: str | Sequence[str] | None = None,
    model: str | None = None,
    horizon: int | str | None = None,
    origin: str | None = None,
    runs: bool = False,
    lag: int | None = None,
    missing: str | None = None,
    reference: Tabular = None,
    seed: int = 0,
    alpha: float = 0.05,
    run_length: float | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    threads: int | None = None,
) -> ConfirmResult:
    """Test a correction chosen in advance against the predictive in use, as outcomes arrive.

    If the source is right, a series is ever confirmed with probability at most `alpha`. If the corrected
    predictive is right, it is ever refuted with probability at most `alpha`. With `BeyondTolerance`, the
    tolerated change takes the source's place.

    The tables, their keys and the options for files are those of `sidebet.audit`.

    Args:
        data: One row per series, horizon and time, in any order.
        actuals: Outcomes by series and time, if `data` does not have them.
        context: Inputs by series, time or both, if `data` does not have them.
        correction: One of `sidebet.corrections`.
        outcome: The column of outcomes. `corrections.Tilt` and `corrections.LogDensity` need none.
        source: One of `sidebet.sources`. `corrections.Tilt` needs none.
        horizon: As in `sidebet.audit`, but 1 if it is not given and the table has no origin. A column
            that looks like horizons or dates of issue is never overlooked: it raises.
        missing: "zero" takes a missing outcome as 0, up to the last time of any outcome. "skip" leaves its row out,
            which is valid only if outcomes go missing at random. The default skips too, unless the outcomes are
            counts that are never 0.
        reference: A table of earlier outcomes with the source's parameters. Bets are then on the ranks of residuals
            among its own, so the source need not be right: residuals need only be exchangeable with its.
        seed: Breaks ties among those ranks. Choose it before you look.
        alpha: The error rate of each boundary, and the false discovery rate of `flagged`.
        run_length: Also run a change detector, with at least this many steps between false alarms on average.
        threads: The most threads that the core uses. The default is one per core.

    Raises:
        InputError: If the data or options cannot be used. The message names the place.

    >>> import polars as pl
    >>> import sidebet as sb
    >>> data = pl.DataFrame({"t": range(7), "y": [1.2, 0.4, 1.9, 1.1, 0.8, 1.6, 0.3]})
    >>> options = dict(source=sb.sources.Normal(mean=0, sd=1), correction=sb.corrections.MeanShift(1))
    >>> sb.confirm(data, outcome="y", time="t", **options).series.select("decision", "confirmed_at").row(0)
    ('confirmed', 5)
    """
    options = ConfirmOptions(
        correction=correction,
        time=time,
        outcome=outcome,
        source=source,
        series=series,
        model=model,
        horizon=horizon,
        origin=origin,
        runs=runs,
        lag=lag,
        missing=missing,
        reference=reference,
        seed=seed,
        alpha=alpha,
        run_length=run_length,
        encoding=encoding,
        date_format=date_format,
        decimal=decimal,
        threads=threads,
    )
    return ConfirmResult(ResultData(run_once(ConfirmJob.of(options), data, actuals, context)))


class ConfirmMonitor(Monitor[ConfirmResult]):
    """A confirmation that takes its rows in batches or one by one, in order of time.

    It has the options of `confirm`, and three more. `horizons=[...]` declares horizons that the first batch may lack.
    `wait=2` holds rows until two later outcomes have passed a missing one. `keep_paths=[...]` names the series
    whose rows are kept for `paths`. See `docs/monitor.md`.
    The next input may be chosen from the evidence so far.
    """

    JOB = ConfirmJob
    RESULT = ConfirmResult
