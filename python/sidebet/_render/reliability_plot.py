"""The reliability diagram."""

from collections.abc import Mapping

import polars as pl
from matplotlib.ticker import PercentFormatter

from .._base.words import shorten
from .plots import GREY, Plot, new_plot


def reliability_plot(curves: Mapping[str, pl.DataFrame], *, are_probabilities: bool) -> Plot:
    """A line for each forecast, given the mean `forecast` and `outcome` of each of its bins."""
    with new_plot(3.4) as figure:
        axes = figure.add_subplot()
        lines = [axes.plot(bins["forecast"], bins["outcome"], "o-", ms=4)[0] for bins in curves.values()]
        low, high = axes.get_xlim()
        axes.plot([low, high], [low, high], "--", color=GREY, linewidth=1)
        axes.legend(lines, [shorten(name, 40) for name in curves])
        axes.set(
            title="Above the dashed line, forecasts are too low",
            xlabel="Probability given" if are_probabilities else "Forecast",
            ylabel="Share that came true" if are_probabilities else "Mean outcome",
            xlim=(low, high),
        )
        if are_probabilities:
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_formatter(PercentFormatter(1))
    return figure
