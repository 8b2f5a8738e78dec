"""An audit in a few lines that a planner can read."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .._engine import NEVER, Array
from .._results import plural
from .rule import MARGINAL, effect

if TYPE_CHECKING:
    from .result import AuditResult

#: A series with fewer rows than this could show only the grossest fault.
_FEW_ROWS = 30
_MOST_LEADS = 6
#: Lines that may differ only in their quantile.
_MOST_ALIKE = 2
#: Rows looked at to see whether outcomes are whole numbers.
_SAMPLE = 10_000


def summarise(result: "AuditResult") -> str:
    plan = result._plan
    horizons = list(plan.schedule.steps)
    features = list(plan.labels)
    names = ", ".join(features[:8]) + (", ..." if len(features) > 8 else "")
    ahead = f"horizon {horizons[0]}" if len(horizons) == 1 else f"{len(horizons)} horizons"
    lines = [f"Audit of {plan.options.outcome}, {ahead}, " + (f"features: {names}" if names else "no features")]
    for model in plan.rules:
        lines += [*([] if model is None else [""]), *_verdict(result, model)]
    return "\n".join([*lines, *result._notes(_advice(result))])


def _percent(share: float, level: float = 0.5) -> str:
    """With a decimal near the ends, where whole percents would hide the difference."""
    return f"{100 * share:.{0 if 0.05 <= level <= 0.95 else 1}f}%"


def _verdict(result: "AuditResult", model: str | None) -> Iterator[str]:
    rule, reports = result._plan.rules[model], result._reports[model]
    series = reports["series"]
    flagged, total = rule.flagged(series), len(series)
    alpha = f"{100 * rule.alpha:g}%"
    headline = ("" if model is None else f"{model}: ") + f"{flagged.sum():,} of {total:,} series flagged"
    if flagged.any():
        yield f"{headline} (false discovery rate at most {alpha})."
        yield from (f"  {lead}" for lead in _leads(result, model, reports[flagged], total))
    else:
        yield f"{headline}."
    crossed = ~flagged & (series["crossed_at"] != NEVER)
    if crossed.any():
        count = f"{crossed.sum():,}" + (" more" if flagged.any() else "")
        yield f"{count} crossed the boundary at some time, as up to {alpha} of series with right forecasts do."
    rows = series["n"][~flagged & ~crossed]
    if len(rows):
        yield f"No evidence against {len(rows):,} series, on a median of {plural(int(np.median(rows)), 'row')}."
    if few := (rows < _FEW_ROWS).sum():
        yield f"Too little data to judge {few:,} of them (under {_FEW_ROWS} rows)."
    tests = reports["tests"]
    ties, bets = int(tests["at_most"].sum() - tests["below"].sum()), int(tests["n"].sum())
    if ties > 0.01 * bets:
        yield f"{_percent(ties / bets)} of forecasts tied with the outcome. A tie is never held against a forecast."


def _leads(result: "AuditResult", model: str | None, reports: Array, total: int) -> Iterator[str]:
    """The commonest faults among flagged series. Each test speaks through the feature with the most evidence."""
    plan, rule = result._plan, result._plan.rules[model]
    directions = reports["features"]["log_e"].argmax(-1)
    best = np.take_along_axis(reports["features"], directions[..., None], -1)[..., 0]
    strongest = best["log_e"].max((1, 2), keepdims=True)
    where = np.nonzero(best["log_e"] >= np.minimum(strongest, -math.log(rule.alpha)))
    best, levels = best[where], np.array(rule.levels)[where[2]]
    # A condition that always holds, such as Saturday in weekly data, explains nothing.
    directions = np.where(best["n"] == reports["tests"]["n"][where], 0, directions[where])
    faults = pl.DataFrame(
        {
            "series": where[0],
            "level": levels,
            "feature": pl.Series(rule.directions)[directions],
            "condition": result._conditions(directions, np.where(directions, best["condition"], np.nan)),
            "sign": np.sign(np.nan_to_num(effect(best, levels))),
            **{name: best[name].astype("f8") for name in ("log_e", "n", "below", "at_most")},
        }
    )
    fault = "feature", "condition", "sign"
    leads = (
        faults.filter(pl.col("sign") != 0)
        .group_by("level", *fault, maintain_order=True)
        .agg(pl.col("series").n_unique(), pl.col("log_e", "n", "below", "at_most").sum())
        .sort("series", "log_e", descending=True, maintain_order=True)
        .filter(pl.int_range(pl.len()).over(fault) < _MOST_ALIKE)
    )
    for lead in leads.head(_MOST_LEADS).iter_rows(named=True):
        yield f"{_sentence(plan.options.models[model][lead['level']], lead)}, in {lead['series']:,} of {total:,} series"


def _sentence(forecast: str, lead: dict[str, Any]) -> str:
    level, high = lead["level"], lead["sign"] > 0
    when, there = (
        ("", "") if lead["feature"] == MARGINAL else (f" when {lead['feature']} is {lead['condition']}", " there")
    )
    share = lead["below" if high else "at_most"] / lead["n"]
    if share in (0, 1):
        size = f"it lies {'above' if high else 'below'} every outcome seen{there}"
    else:
        size = f"it {'exceeds' if high else 'covers'} {_percent(share, level)} of outcomes{there}, not {100 * level:g}%"
    return f"{forecast} is too {'high' if high else 'low'}{when}: {size}"


def _advice(result: "AuditResult") -> Iterator[str]:
    options = result._plan.options
    for direction, name in enumerate(result._plan.labels, 1):
        counts = [reports["features"]["n"] for reports in result._reports.values()]
        if name in options.feature_columns and not any(rows[..., direction].any() for rows in counts):
            yield f"The feature {name} had no usable value in any row audited."
    if options.betting.missing == "skip":
        yield "Missing outcomes are skipped, which assumes that they are missing at random."
    if result._table is not None and options.betting.resolution is None:
        frame = result._table.frame
        sample = frame.gather_every(1 + frame.height // _SAMPLE)

        def has_fractions(name: str) -> bool:
            values = sample[name].cast(pl.Float64).to_numpy()
            return bool((np.floor(values) < values).any())

        if not has_fractions(options.outcome) and any(map(has_fractions, options.own)):
            yield "Outcomes are whole numbers and forecasts are not. To forgive the fractions, pass resolution=1."
