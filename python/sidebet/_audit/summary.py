"""An audit in a few lines that a planner can read."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._engine import NEVER
from .._part import FEW_ROWS, Part
from .._tables import has_fractions
from .._words import first_few, how_far, percent, plural
from . import findings, fleet
from .rule import AuditRule

if TYPE_CHECKING:
    from .result import AuditResult

_MOST_LEADS = 6
#: Rows looked at to see whether outcomes are whole numbers.
_SAMPLE = 10_000


def summarise(result: "AuditResult") -> str:
    return "\n".join([title(result), *result._verdicts(), *result._notes(advice(result))])


def title(result: "AuditResult") -> str:
    plan = result._plan
    horizons, features = list(plan.schedule.steps), list(plan.labels)
    names = first_few(features)
    ahead = how_far(horizons)
    outcome = ", ".join(plan.mapping.variables[:8]) or plan.mapping.outcome
    return f"Audit of {outcome}, {ahead}, " + (f"features: {names}" if names else "no features")


def verdict(result: "AuditResult", part: Part[AuditRule]) -> Iterator[str]:
    yield part.headline + (
        f" (false discovery rate at most {100 * part.rule.alpha:g}%)." if part.flagged.any() else "."
    )
    for lead in findings.leads(result._findings(part)).head(_MOST_LEADS).iter_rows(named=True):
        fault, size = findings.sentence(lead, part.rule)
        yield f"  {fault}: {size}, {findings.extent(result, part, lead)}"
    yield from fleet.verdict(result, part)
    yield from the_rest(part)


def the_rest(part: Part[AuditRule]) -> Iterator[str]:
    """What can be said of the series that are not flagged."""
    reports, series, flagged, alpha = part.reports, part.reports["series"], part.flagged, f"{100 * part.rule.alpha:g}%"
    crossed = ~flagged & (series["crossed_at"] != NEVER)
    if crossed.any():
        count = f"{crossed.sum():,}" + (" more" if flagged.any() else "")
        yield f"{count} crossed the boundary at some time. Chance alone explains that for up to {alpha} of all series."
    rows = series["n"][~flagged & ~crossed]
    if len(rows):
        yield f"No evidence against {len(rows):,} series, on a median of {plural(int(np.median(rows)), 'row')}."
    if few := (rows < FEW_ROWS).sum():
        yield f"Too little data to judge {few:,} of them (under {FEW_ROWS} rows)."
    yield from part.staleness()
    tests = reports["tests"]
    ties, bets = int(tests["at_most"].sum() - tests["below"].sum()), int(tests["n"].sum())
    if ties > 0.01 * bets:
        yield f"{percent(ties / bets)} of forecasts tied with the outcome. A tie is never held against a forecast."


def advice(result: "AuditResult") -> Iterator[str]:
    options, mapping = result._plan.options, result._plan.mapping
    for direction, name in enumerate(result._plan.labels, 1):
        counts = (part.reports["features"]["n"][..., direction] for part in result._parts)
        if name in options.inputs and not any(rows.any() for rows in counts):
            yield f"The feature {name} had no usable value in any row audited."
    if options.missing == "skip":
        yield "Missing outcomes are skipped, which assumes that they are missing at random."
    if (frame := result._history.sample()).height and options.resolution is None:
        sample = frame.gather_every(1 + frame.height // _SAMPLE)

        if not has_fractions(sample[mapping.outcome]) and any(map(has_fractions, sample[mapping.forecasts])):
            yield "Outcomes are whole numbers and forecasts are not. To forgive the fractions, pass resolution=1."
