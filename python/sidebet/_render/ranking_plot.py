"""The plot of a leaderboard."""

from collections.abc import Sequence

import numpy as np

from .._base.arrays import Array
from .._base.words import shorten
from .plots import BLUE, GREY, INK, Plot, new_plot

#: Bars are cut off here, so that one wild model does not hide the others.
_LONGEST = 5.0


def ranking_plot(names: Sequence[str], relative_losses: Array, is_contender: Array) -> Plot:
    """A bar for each model, the best first."""
    with new_plot(1.4 + 0.26 * len(names)) as figure:
        axes = figure.add_subplot()
        for label, colour, is_shown in ("contender", BLUE, is_contender), ("beaten", GREY, ~is_contender):
            positions = np.flatnonzero(is_shown & np.isfinite(relative_losses))
            if len(positions):
                bars = axes.barh(positions, relative_losses[positions].clip(0, _LONGEST), color=colour, label=label)
                axes.bar_label(bars, [f"{loss:,.2f}" for loss in relative_losses[positions]], padding=2, size=8.5)
        axes.axvline(1, color=INK, linewidth=0.8)
        axes.set_yticks(range(len(names)), [shorten(name, 20) for name in names])
        axes.margins(x=0.18)
        axes.set(title="Loss, relative to the best", xlabel="Times the lowest loss", ylim=(len(names) - 0.4, -0.6))
        if axes.containers:
            figure.legend(loc="outside lower center", ncols=2, fontsize=8.5)
    return figure
