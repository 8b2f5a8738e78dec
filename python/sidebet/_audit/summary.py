"""An audit in a few lines that a planner can read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import BLANK
from .._engine import NEVER
from .._part import FEW_ROWS, Part
from .._tables import floats
from .._words import as_text, first_few, how_far, percent, plural
from . import findings, fleet
from .rule import AuditRule

if TYPE_CHECKING:
    from .result import AuditResult

_MOST_LEADS = 6
#: Rows looked at to see whether outcomes are whole numbers.
_SAMPLE = 10_000
#: Ties are mentioned if they are over this share of the forecasts.
_NOTICEABLE = 0.01


def summarise(result: "AuditResult") -> str:
    return as_text([title(result), *result._verdicts(), *result._notes(advice(result))])


def title(result: "AuditResult") -> str:
    plan = result._plan
    horizons, features = list(plan.schedule.steps), list(plan.labels)
    names = first_few(features)
    ahead = how_far(horizons, plan.mapping.lag)
    outcome = ", ".join(plan.mapping.variables[:8]) or plan.mapping.outcome
    return f"Audit of {outcome}, {ahead}, " + (f"features: {names}" if names else "no features")


def verdict(result: "AuditResult", part: Part[AuditRule]) -> Iterator[str]:
    yield part.headline + (
        f" (false discovery rate at most {100 * part.rule.alpha:g}%)." if part.flagged.any() else "."
    )
    leads = findings.leads(result._findings(part)).head(_MOST_LEADS).to_dicts()
    for lead in leads:
        fault, size = findings.sentence(lead, part.rule)
        yield f"  {fault}: {size}, {findings.extent(result, part, lead)}"
    yield from other_causes(leads)
    yield from fleet.verdict(result, part)
    yield from the_rest(part)


def other_causes(leads: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Right forecasts err in runs too, if they knew less than the audit was told."""
    if leads and findings.is_clustering(leads[0]):
        yield (
            "Misses come in runs. Right forecasts would do the same if the horizon is understated, if there is a gap "
            "before each run, or if outcomes are revised. In any of those cases, pass lag=."
        )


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
    if ties > _NOTICEABLE * bets:
        yield f"{percent(ties / bets)} of forecasts tied with the outcome seen. A tie is never held against a forecast."


def advice(result: "AuditResult") -> Iterator[str]:
    options = result._plan.options
    for direction, name in enumerate(result._plan.labels, 1):
        if name in options.inputs and not any(_has_values(part, direction) for part in result._parts):
            yield f"The feature {name} had no usable value in any row audited."
    if options.missing == "skip":
        yield "Missing outcomes are skipped, which assumes that they are missing at random."
    yield from _about_counts(result)


def _has_values(part: Part[AuditRule], direction: int) -> bool:
    features = part.reports["features"]
    own = features[..., direction]
    is_all_blank = (own["condition"] == BLANK) & (own["n"] == features["n"][..., 0])
    return bool(((own["n"] > 0) & ~is_all_blank).any())


def _about_counts(result: "AuditResult") -> Iterator[str]:
    """What a sample of the rows says of the options for whole outcomes."""
    options = result._plan.options
    mapping = result.mapping
    frame = result._history.sample()
    if frame.is_empty():
        return
    sample = frame.gather_every(1 + frame.height // _SAMPLE)
    outcomes = floats(sample[mapping.outcome], "the outcome")
    is_seen = ~np.isnan(outcomes)
    is_whole = np.floor(outcomes) == outcomes
    are_counts = np.array_equal(is_whole, is_seen)
    if options.resolution is None:
        forecasts = np.array([floats(sample[name], "a forecast") for name in mapping.forecasts])
        is_forgiven = is_whole & (outcomes - 0.5 <= forecasts) & (forecasts <= outcomes + 0.5) & (forecasts != outcomes)
        if is_forgiven.mean() > _NOTICEABLE:
            yield "A whole outcome within 0.5 of its forecast counts as a tie. To compare exactly, pass resolution=0."
    lacks_outcomes = any(part.reports["series"]["missing_outcome"].any() for part in result._parts)
    if options.missing == "tie" and lacks_outcomes and are_counts and 1 in outcomes and 0 not in outcomes:
        yield "Outcomes are counts that are never 0. If a missing one means that nothing happened, pass missing='zero'."
