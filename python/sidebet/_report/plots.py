"""The look of every plot, and the plot of evidence over time."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .._core import InputError
from .._engine import Array
from .._part import Part
from .._results import Result
from .._words import shorten

RED, BLUE, GREY, INK = "#c2410c", "#1d4ed8", "#6b7280", "#111827"
WIDTH = 9.0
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
_MOST_PANELS = 24
_DEFAULT_PANELS = 4
_MOST_POINTS = 1000
#: A series is plotted unasked only if replaying it takes at most this many words of reports.
_MOST_WORK = 1 << 28


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return self._saved(format="png", dpi=110)

    def svg(self) -> bytes:
        with warnings.catch_warnings():
            # The browser draws the text, and has more glyphs.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            return self._saved(format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))

    def _saved(self, **options: Any) -> bytes:
        with mpl.rc_context(_STYLE):
            self.savefig(buffer := io.BytesIO(), **options)
        return buffer.getvalue()


@contextmanager
def plot(height: float) -> Iterator[Plot]:
    with mpl.rc_context(_STYLE):
        yield Plot(figsize=(WIDTH, height), layout="constrained")


def worth_plotting(result: Result[Any, Any], part: Part[Any]) -> Array:
    """The series with the most evidence among those that can be replayed in a moment."""
    steps, words = part.reports["series"]["steps"], part.rule.report.itemsize // 8
    chosen = [at for at in result._replayable(part, _DEFAULT_PANELS) if 0 < int(steps[at]) * words <= _MOST_WORK]
    return np.array(chosen, np.int64)


def paths(result: Result[Any, Any], part: Part[Any], chosen: Array | None) -> Plot:
    chosen = part.strongest(_DEFAULT_PANELS) if chosen is None else chosen
    if not 1 <= len(chosen) <= _MOST_PANELS:
        raise InputError(f"a plot of paths takes 1 to {_MOST_PANELS} series, got {len(chosen):,}")
    columns, boundary = min(len(chosen), 2), -math.log10(part.rule.alpha)
    rows = -(-len(chosen) // columns)
    with plot(0.5 + 2.2 * rows) as figure:
        for position, series in enumerate(chosen, 1):
            axes = figure.add_subplot(rows, columns, position)
            times, lines = result._lines(part, series)
            is_dated = times.dtype.base_type().__name__ in ("Date", "Datetime")
            local = times.dt.replace_time_zone(None) if getattr(times.dtype, "time_zone", None) else times
            moments = (local if is_dated else times.to_physical()).to_numpy()
            for (name, log_e), colour in zip(lines.items(), (RED, BLUE), strict=False):
                kept = _outline(log_e)
                axes.plot(moments[kept], log_e[kept] / math.log(10), color=colour, linewidth=1.3, label=name)
            axes.axhline(boundary, color=INK, linestyle="--", linewidth=0.9, label="boundary")
            if result._has_lower_boundary:
                axes.axhline(-boundary, color=INK, linestyle="--", linewidth=0.9)
            axes.axhline(0, color=GREY, linewidth=0.4)
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.yaxis.set_major_formatter(lambda power, _: f"{10**power:g}" if abs(power) < 4 else f"1e{power:g}")
            axes.set(
                title=shorten(part.label(series), 50), ylabel="e-value" if position % columns == 1 % columns else ""
            )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def _outline(values: Array) -> Array:
    """The positions of few enough points to draw, with every peak and trough that would show."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    size = -(-2 * len(values) // _MOST_POINTS)
    blocks = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    starts = np.arange(len(blocks)) * size
    return np.unique([0, len(values) - 1, *(starts + blocks.argmin(1)), *(starts + blocks.argmax(1))])
