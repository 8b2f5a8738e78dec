"""The lines that the summaries of all jobs share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.words import join_lines, plural
from .._schema.outcomes_later import UNKNOWN_OUTCOME
from .._update.window.reasons import LATE, NEW_HORIZON, RESTATED
from .data import AnyData
from .model import STALE_STEPS, AnyModel

TAILS_ASSUMED = "Tests of means assume that no row varies much more than the rows before it in its series."
SKIPPING_ASSUMES = "Missing outcomes are skipped, which assumes that they are missing at random."
CURE_FOR_LATENESS = "Pass a longer window=, or feed the final data to a new monitor."


def summary_of(
    data: AnyData,
    heading: Sequence[str],
    verdict: Callable[[Any], Iterable[str]],
    advice: Iterable[str],
    models: Sequence[AnyModel] | None = None,
) -> str:
    """A whole summary. `verdict` gives the lines about one model, and `models` their order if it is not the usual."""
    lines = list(heading)
    for model in data.models if models is None else models:
        if model.name is not None:
            lines.append("")
        lines += verdict(model)
        lines += change_lines(model)
    skipped = [f"{plural(rows, 'row')}: {reason}" for reason, rows in data.skipped.items()]
    lines += _section("Notes", [*skipped, *cures(data), *data.row_counts.lines(), *advice])
    if not data.mapping.is_named:
        lines += _section("Read as", str(data.mapping).splitlines())
    return join_lines(lines)


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def headline(model: AnyModel) -> str:
    name = "" if model.name is None else f"{model.name}: "
    return f"{name}{model.flagged.sum():,} of {len(model):,} series flagged"


def on_a_median_of(rows: Array) -> str:
    """Say how many series these are and how much data they have, given the rows of each."""
    return f"{len(rows):,} series, on a median of {plural(int(np.median(rows)), 'row')}"


def staleness(model: AnyModel) -> Iterator[str]:
    if count := model.stale.sum():
        yield f"{count:,} series went stale: outcomes stopped over {STALE_STEPS} steps before the latest."
    if count := model.void.sum():
        yield f"The evidence against {count:,} series is void: it may be due to outcomes that came or changed too late."


def cures(data: AnyData) -> Iterator[str]:
    """What to do about the rows that a monitor could not use."""
    skipped = data.skipped
    if LATE in skipped or RESTATED in skipped:
        yield f"Some rows came or changed after they had left the window. {CURE_FOR_LATENESS}"
    if NEW_HORIZON in skipped:
        yield "To test the new horizons, restart every series."
    if data.mapping.outcome == UNKNOWN_OUTCOME:
        yield "There has been no outcome yet."


def change_lines(model: AnyModel) -> Iterator[str]:
    run_length = model.plan.job.options.run_length
    if run_length is None:
        return
    alarms = model.reports["series"]["alarms"]
    steps = int(model.reports["series"]["steps"].sum())
    yield (
        f"Change detector: {plural(int(alarms.sum()), 'alarm')} in {np.count_nonzero(alarms):,} series. Chance "
        f"alone explains up to {steps / run_length:,.1f} on average, one in {run_length:,.0f} steps. That is "
        "its only guarantee: alpha does not apply."
    )
