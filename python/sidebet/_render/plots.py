"""The look of every plot, and the plot of evidence over time."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .._base.arrays import Array
from .._base.words import shorten
from .._results.paths import Paths

RED, BLUE, GREY, INK = "#c2410c", "#1d4ed8", "#6b7280", "#111827"
#: In inches: that of a plot, and that of one in a page, which must fit a phone.
WIDTH = 9.0
_WIDTH_IN_A_PAGE = 4.2
_STYLE: Any = {
    # A name such as "$x$" stays text.
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "sidebet",
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "date.converter": "concise",
    "legend.frameon": False,
}
_MOST_POINTS = 1000


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return self._saved(format="png", dpi=110)

    def svg(self) -> bytes:
        """The plot as a page shows it."""
        self.set_figwidth(_WIDTH_IN_A_PAGE)
        with warnings.catch_warnings():
            # The browser draws the text, and has more glyphs.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            return self._saved(format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))

    def _saved(self, **options: Any) -> bytes:
        with mpl.rc_context(_STYLE):
            self.savefig(buffer := io.BytesIO(), **options)
        return buffer.getvalue()


@contextmanager
def new_plot(height: float) -> Iterator[Plot]:
    with mpl.rc_context(_STYLE):
        yield Plot(figsize=(WIDTH, height), layout="constrained")


def paths_plot(panels: Sequence[tuple[str, Paths]], alpha: float) -> Plot:
    """A panel for each series, given its name and its paths."""
    columns = 1 if len(panels) <= 2 else 2
    rows = math.ceil(len(panels) / columns)
    boundary = -math.log10(alpha)
    with new_plot(0.5 + 1.8 * rows) as figure:
        for position, (name, paths) in enumerate(panels):
            axes = figure.add_subplot(rows, columns, position + 1)
            moments = moments_of(paths.times)
            for (label, log_e), colour in zip(paths.lines.items(), (RED, BLUE), strict=False):
                kept = _outline(log_e)
                axes.plot(moments[kept], log_e[kept] / math.log(10), color=colour, linewidth=1.3, label=label)
            axes.axhline(boundary, color=INK, linestyle="--", linewidth=0.9, label="threshold")
            if paths.has_lower_boundary:
                axes.axhline(-boundary, color=INK, linestyle="--", linewidth=0.9)
            axes.axhline(0, color=GREY, linewidth=0.4)
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.yaxis.set_major_formatter(lambda power, _: f"{10**power:g}" if abs(power) < 4 else f"1e{power:g}")
            axes.set(title=shorten(name, 45), ylabel="" if position % columns else "Evidence (e-value)")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, fontsize=8.5)
    return figure


def moments_of(times: pl.Series) -> Array:
    """Times as Matplotlib takes them: dates, local times or plain numbers."""
    if times.dtype == pl.Datetime:
        return times.dt.replace_time_zone(None).to_numpy()
    return (times if times.dtype == pl.Date else times.to_physical()).to_numpy()


def _outline(values: Array) -> Array:
    """The positions of few enough points to draw, with every peak and trough that would show."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    size = -(-2 * len(values) // _MOST_POINTS)
    blocks = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    starts = np.arange(len(blocks)) * size
    return np.unique([0, len(values) - 1, *(starts + blocks.argmin(1)), *(starts + blocks.argmax(1))])
