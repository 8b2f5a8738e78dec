"""Plots of what quantiles and intervals covered, beside what they promised."""

from collections.abc import Mapping, Sequence

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .._base.words import shorten
from .plots import BLUE, GREY, INK, RED, Plot, moments_of, new_plot

#: Lines with more points than this have no markers.
_MOST_MARKED = 30


def coverage_plot(lines: Mapping[str, Sequence[float]], horizons: Sequence[int], name: str, level: float) -> Plot:
    """A line for each model, given the share of outcomes that one of its forecasts covered at each horizon."""
    with new_plot(3.0 + 0.1 * len(lines)) as figure:
        axes = figure.add_subplot()
        style = "o-" if len(horizons) <= _MOST_MARKED else "-"
        for model, shares in lines.items():
            axes.plot(horizons, shares, style, ms=3, lw=1.3, label=shorten(model, 22))
        axes.axhline(level, color=INK, linestyle="--", linewidth=1, label="promised")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        axes.set(title=f"Coverage of {shorten(name, 24)}, by horizon", xlabel="Horizon", ylabel="Outcomes covered")
        _legend_below(axes, 2)
    return figure


def calibration_plot(lines: Mapping[str, tuple[Sequence[float], Sequence[float]]]) -> Plot:
    """A line for each model, given the levels of its forecasts and the shares of outcomes that they covered."""
    with new_plot(3.0 + 0.1 * len(lines)) as figure:
        axes = figure.add_subplot()
        for model, (levels, shares) in lines.items():
            axes.plot(levels, shares, "o-", ms=3, lw=1.3, label=shorten(model, 22))
        axes.plot([0, 1], [0, 1], color=INK, linestyle="--", linewidth=1, label="promised")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter(PercentFormatter(1))
        axes.set(title="Outcomes covered, by level promised", xlabel="Level promised", ylabel="Outcomes covered")
        _legend_below(axes, 2)
    return figure


def forecasts_plot(panels: Sequence[tuple[str, pl.DataFrame]], forecast: str, outcome: str) -> Plot:
    """A panel for each series, given its name and its `time`, `lower`, `upper`, `outcome` and `is_miss`.

    A single quantile has the same two bounds.
    """
    with new_plot(0.5 + 1.8 * len(panels)) as figure:
        for position, (name, rows) in enumerate(panels):
            axes = figure.add_subplot(len(panels), 1, position + 1)
            times, is_miss = moments_of(rows["time"]), rows["is_miss"].to_numpy()
            lower, upper, outcomes = (rows[column].to_numpy() for column in ("lower", "upper", "outcome"))
            axes.fill_between(times, lower, upper, color=BLUE, alpha=0.3, lw=1, label=shorten(forecast, 22))
            axes.plot(times[~is_miss], outcomes[~is_miss], ".", color=GREY, ms=3, label="outcome")
            axes.plot(times[is_miss], outcomes[is_miss], "x", color=RED, ms=4, label="miss")
            title = shorten(f"{is_miss.sum():,} of {rows.height:,} missed: {name}", 45)
            axes.set(title=title, ylabel=shorten(outcome, 18))
            axes.tick_params(labelsize=8)
        _legend_below(axes, 3)
    return figure


def _legend_below(axes: Axes, columns: int) -> None:
    # Matplotlib would leave out a label that begins with an underscore, unless it is given so.
    artists = [*axes.collections, *axes.lines]
    labels = [str(artist.get_label()) for artist in artists]
    axes.figure.legend(artists, labels, loc="outside lower center", ncols=columns, fontsize=8.5)
