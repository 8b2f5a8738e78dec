"""Plots of an audit's hit rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._base.arrays import Array
from .._base.words import percent, shorten
from .plots import GREY, INK, RED, Plot, new_plot

_MOST_CONDITIONS = 32
_MOST_OF_A_FEATURE = 12
_MOST_TICKS = 24


def hit_rates_plot(conditions: pl.DataFrame, level: float, title: str, where: str) -> Plot:
    """A bar for each condition, given its `feature`, `condition`, `n`, `below`, `at_most`, `low` and `high`.

    The row whose condition is null is for all rows.
    """
    rows = _most_telling(conditions, level)
    with new_plot(1.2 + 0.24 * max(rows.height, 2)) as figure:
        axes = figure.add_subplot()
        names = []
        for position, row in enumerate(rows.iter_rows(named=True)):
            colour = GREY if row["low"] <= level <= row["high"] else RED
            axes.plot([row["low"], row["high"]], [position] * 2, color=colour, alpha=0.3, lw=6, solid_capstyle="butt")
            # Ties make the rate a range.
            axes.plot([row["below"] / row["n"], row["at_most"] / row["n"]], [position] * 2, "o-", color=colour, ms=4)
            names.append("all rows" if row["condition"] is None else f"{row['feature']}: {row['condition']}")
        axes.set_yticks(range(rows.height), [shorten(name, 26) for name in names])
        axes.axvline(level, color=INK, linewidth=1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_title(title, wrap=True)
        axes.set(
            xlabel=f"Share of outcomes {where}\n(it should be {100 * level:g}%)",
            xlim=(-0.01, 1.01),
            ylim=(max(rows.height, 1) - 0.4, -0.6),
        )
    return figure


def _most_telling(table: pl.DataFrame, level: float) -> pl.DataFrame:
    """As many conditions as fit, the furthest off first, in their usual order."""
    excess = pl.max_horizontal(pl.col("below") - level * pl.col("n"), level * pl.col("n") - pl.col("at_most"), 0)
    return (
        table.with_row_index()
        .sort(pl.col("condition").is_not_null(), -(excess**2) / pl.col("n"))
        .filter(pl.int_range(pl.len()).over("feature") < _MOST_OF_A_FEATURE)
        .head(_MOST_CONDITIONS)
        .sort("index")
    )


def overview_plot(rates: Array, rejected: Array, levels: Sequence[float], horizons: Sequence[int]) -> Plot:
    """Two grids by horizon and quantile: the hit rates, and the shares of series that were rejected."""
    gaps = rates - np.array(levels)
    most = max(0.1, np.abs(np.nan_to_num(gaps)).max())
    with new_plot(2.2 + 0.56 * min(len(horizons), 10)) as figure:
        upper, lower = figure.subplots(2)
        _grid(upper, gaps, rates, levels, horizons, cmap="RdBu", vmin=-most, vmax=most)
        upper.set_title("Share of outcomes covered, by level and horizon: red is too few, and blue too many")
        _grid(lower, rejected, rejected, levels, horizons, cmap="Oranges", vmin=0, vmax=1)
        lower.set_title("Share of series rejected, by level and horizon")
    return figure


def _grid(
    axes: Axes, shades: Array, values: Array, levels: Sequence[float], horizons: Sequence[int], **scale: Any
) -> None:
    image = axes.imshow(shades, aspect="auto", interpolation="none", **scale)
    for put, labels, most in (axes.set_xticks, levels, _MOST_TICKS), (axes.set_yticks, horizons, _MOST_TICKS // 2):
        positions = range(0, len(labels), -(-len(labels) // most))
        put(positions, [f"{labels[at]:g}" for at in positions], fontsize=8)
    axes.set(xlabel="Level", ylabel="Horizon")
    if len(levels) > _MOST_TICKS or len(horizons) > 10:
        axes.figure.colorbar(image, ax=axes, format=PercentFormatter(1, decimals=0))
        return
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            is_dark = abs(shades[row, column]) > 0.6 * scale["vmax"]
            text = percent(value, levels[column] if len(levels) < 15 and scale["vmin"] else 0.5)
            axes.text(column, row, text, ha="center", va="center", size=8, color="white" if is_dark else INK)
