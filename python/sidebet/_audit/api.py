"""Audits of tables. A batch is one update of a monitor that keeps no state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from . import _core, _tables
from ._core import InputError
from ._engine import Array, Machine
from ._options import AuditOptions
from ._plan import Plan
from ._results import AuditResult, check_key_names
from ._state import State
from ._tables import Table
from .features import Feature
from .skeptics import Skeptic

Frame = pl.DataFrame | pl.LazyFrame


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
    check_key_names(options)
    frame, complaint = _gather(options, forecasts, actuals, context)
    if complaint or frame.is_empty():
        raise InputError(complaint or "forecasts has no rows")
    plan, table = Plan.of(options, frame, None)
    reports, left_out = _play(plan, table, None)
    return AuditResult(plan, table.series, reports, left_out, table)


class AuditMonitor:
    """An audit that takes its rows in batches, in order of time. Any split gives the same result.

    It has the options of `audit`, and `horizons=[...]` to declare horizons that the first batch may lack.
    """

    def __init__(self, **options: Any) -> None:
        self._options = AuditOptions.parse(**options)
        check_key_names(self._options)
        self._state = State()

    def update(self, forecasts: Frame, actuals: Frame | None = None, context: Frame | None = None) -> None:
        """Play a batch. If it raises, the monitor is as it was.

        Rows later than their series' last outcome wait here until it has a later one. Rows no later than a
        time already settled are counted and change nothing.
        """
        options, state = self._options, self._state
        frame, _ = _gather(options, forecasts, actuals, context)
        waiting = state.waiting
        if waiting is not None and actuals is not None:
            waiting, _ = _with_outcomes(options, waiting.drop(options.outcome), actuals)
        frame = state.admit(frame, waiting, options)
        if frame.is_empty():
            return
        plan, table = Plan.of(options, frame, state.plan)
        positions, records = state.check_out(plan, table)
        reports, left_out = _play(plan, table, records)
        state.commit(plan, table, positions, records, reports, left_out)

    def result(self) -> AuditResult:
        """Where the audit stands. Later updates do not change a result."""
        state = self._state
        if state.plan is None:
            raise InputError("the monitor has had no rows yet")
        return AuditResult(state.plan, state.series, state.reports, state.left_out, None)


def _gather(
    options: AuditOptions, forecasts: Frame, actuals: Frame | None, context: Frame | None
) -> tuple[pl.DataFrame, str | None]:
    """The columns in use as one frame, and a complaint if some table matched no row."""
    keys, forecasts = options.keys, _tables.as_frame("forecasts", forecasts)
    own = _tables.names_in(forecasts)
    offered = [] if context is None else _tables.names_in(_tables.as_frame("context", context))
    borrowed = [name for name in dict.fromkeys(options.context) if name in offered and name not in keys.columns]
    outcome = [options.outcome] if actuals is None else []
    for name in [*borrowed, *([] if outcome else [options.outcome])]:
        if name in own:
            raise InputError(f"column {name!r} is in forecasts and in another table; drop the one not to be used")
    wanted = [*keys.columns, *outcome, *options.forecasts, *options.context]
    frame, complaint = (_tables.pick("forecasts", forecasts, (name for name in wanted if name not in borrowed)), None)
    if context is not None:
        on = [name for name in (*keys.series, keys.time) if name in offered]
        if not on or not borrowed:
            lacking = f"any of the keys {[*keys.series, keys.time]}" if borrowed else "any column named in features="
            raise InputError(f"context does not have {lacking}; it has {offered[:20]}")
        frame, complaint = _tables.attach(frame, "context", context, on, borrowed, keys)
    if actuals is not None:
        frame, unmatched = _with_outcomes(options, frame, actuals)
        complaint = unmatched or complaint
    return frame, complaint


def _with_outcomes(options: AuditOptions, frame: pl.DataFrame, actuals: Frame) -> tuple[pl.DataFrame, str | None]:
    keys, table = options.keys, _tables.as_frame("actuals", actuals)
    return _tables.attach(frame, "actuals", table, [*keys.series, keys.time], [options.outcome], keys)


def _play(
    plan: Plan, table: Table, records: Mapping[str | None, Array] | None
) -> tuple[dict[str | None, Array], Array]:
    """Each model's reports, and how many rows were repeated, late and pending. Advances the records."""
    machine = Machine.using(plan.options.threads)
    reports = {model: np.empty(len(table), rule.report) for model, rule in plan.rules.items()}
    left_out = np.zeros(3, np.int64)
    for series, start, panel in table.slabs():
        for model, rule in plan.rules.items():
            try:
                counts = rule.update(
                    machine, panel, records[model][series] if records else None, reports[model][series]
                )
            except _core.Conflict as conflict:
                first, second, source = conflict.args
                raise table.conflict(start + first, start + second, source) from None
        left_out += counts
    return reports, left_out
