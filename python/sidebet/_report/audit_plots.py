"""Plots of an audit's hit rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._audit import findings
from .._audit.result import AuditResult
from .._audit.rule import MARGINAL, AuditRule, effect
from .._checks import level
from .._core import InputError
from .._engine import NEVER, Array, rate
from .._part import Part
from .._words import percent, shorten
from .plots import GREY, INK, RED, Plot, plot

_MOST_CONDITIONS = 32
_MOST_OF_A_FEATURE = 12
_MOST_TICKS = 24


def hit_rates(result: AuditResult, ids: Any, quantile: float | None, horizon: int | None, model: str | None) -> Plot:
    part = result._part(model)
    if ids is not None:
        if not len(series := result._find(ids, [part])[0][1]):
            raise InputError("ids names no series")
    else:
        series = np.flatnonzero(part.flagged) if part.flagged.any() else np.arange(len(part))
    horizons, levels = list(result._plan.schedule.steps), part.rule.levels
    asked = {"horizon": horizon, "quantile": None if quantile is None else level(quantile)}
    given = {name: value for name, value in asked.items() if value is not None}
    known: dict[str, Sequence[float]] = {"horizon": horizons, "quantile": levels}
    for name, value in given.items():
        if value not in known[name]:
            raise InputError(f"{name} must be one of {known[name]}, got {value!r}")
    largest = result._findings(part).filter(True, **given).head(1).to_dicts()
    test = {"horizon": horizons[0], "quantile": levels[len(levels) // 2], **given, **(largest[0] if largest else {})}
    table = findings.hit_rates(result, part, series, horizons.index(test["horizon"]), levels.index(test["quantile"]))
    rows, target = _most_telling(table, test["quantile"]), test["quantile"]

    with plot(1.2 + 0.24 * max(rows.height, 2)) as figure:
        axes = figure.add_subplot()
        for position, row in enumerate(rows.iter_rows(named=True)):
            colour = GREY if row["low"] <= target <= row["high"] else RED
            axes.plot([row["low"], row["high"]], [position] * 2, color=colour, alpha=0.3, lw=6, solid_capstyle="butt")
            # Ties make the rate a range.
            axes.plot([row["below"] / row["n"], row["at_most"] / row["n"]], [position] * 2, "o-", color=colour, ms=4)
        names = [
            "all rows" if one == MARGINAL else f"{one}: {other}" for one, other in rows["feature", "condition"].rows()
        ]
        axes.set_yticks(range(rows.height), [shorten(name, 40) for name in names])
        axes.axvline(target, color=INK, linewidth=1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        used = int(table["series"].to_numpy().max(initial=0))
        among = f"{used:,} of {len(part):,} series" if len(part) > 1 else "the one series"
        axes.set(
            title=f"Quantile {target:g} at horizon {test['horizon']}, in {among}",
            xlabel=f"Share of outcomes below the forecast. It should be {100 * target:g}%.",
            xlim=(-0.01, 1.01),
            ylim=(max(rows.height, 1) - 0.4, -0.6),
        )
    return figure


def _most_telling(table: pl.DataFrame, target: float) -> pl.DataFrame:
    """As many conditions as fit, the furthest off first, in their usual order."""
    excess = pl.max_horizontal(pl.col("below") - target * pl.col("n"), target * pl.col("n") - pl.col("at_most"), 0)
    return (
        table.with_row_index()
        .sort(pl.col("feature") != MARGINAL, -(excess**2) / pl.col("n"))
        .filter(pl.int_range(pl.len()).over("feature") < _MOST_OF_A_FEATURE)
        .head(_MOST_CONDITIONS)
        .sort("index")
    )


def overview(result: AuditResult, part: Part[AuditRule]) -> Plot:
    tests, levels, horizons = part.reports["tests"], part.rule.levels, list(result._plan.schedule.steps)
    totals = {name: tests[name].sum(0, dtype=np.int64) for name in ("n", "below", "at_most")}
    gaps, rejected = effect(totals, np.array(levels)), (tests["crossed_at"] != NEVER).mean(0)
    most = max(0.1, np.abs(np.nan_to_num(gaps)).max())
    with plot(2.2 + 0.56 * min(len(horizons), 10)) as figure:
        upper, lower = figure.subplots(2)
        # A rate that ties leave open is shown at its nearest to the level.
        rates = np.clip(levels, rate(totals["below"], totals["n"]), rate(totals["at_most"], totals["n"]))
        _grid(upper, gaps, rates, levels, horizons, cmap="RdBu", vmin=-most, vmax=most)
        upper.set_title("Share of outcomes below the forecast: red where it is too low, blue where too high")
        _grid(lower, rejected, rejected, levels, horizons, cmap="Oranges", vmin=0, vmax=1)
        lower.set(title="Share of series in which that quantile was rejected", xlabel="quantile")
    return figure


def _grid(
    axes: Axes, shades: Array, values: Array, levels: Sequence[float], horizons: Sequence[int], **scale: Any
) -> None:
    image = axes.imshow(shades, aspect="auto", interpolation="none", **scale)
    for put, labels, most in (axes.set_xticks, levels, _MOST_TICKS), (axes.set_yticks, horizons, _MOST_TICKS // 2):
        positions = range(0, len(labels), -(-len(labels) // most))
        put(positions, [f"{labels[at]:g}" for at in positions], fontsize=8)
    axes.set_ylabel("horizon")
    if len(levels) > _MOST_TICKS or len(horizons) > 10:
        axes.figure.colorbar(image, ax=axes, format=PercentFormatter(1, decimals=0))
        return
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            is_dark = abs(shades[row, column]) > 0.6 * scale["vmax"]
            text = percent(value, levels[column] if len(levels) < 15 and scale["vmin"] else 0.5)
            axes.text(column, row, text, ha="center", va="center", size=8, color="white" if is_dark else INK)
