"""An audit in a few lines that a planner can read."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from ..._base.arrays import NEVER
from ..._base.columns import to_floats
from ..._base.outputs import MEAN, quantiles_among
from ..._base.words import aligned, first_few, how_far, percent
from ..._core import BLANK
from ..._panel.pairs import PAIR
from ..._results.model import FEW_ROWS
from ..._results.sentences import SKIPPING_ASSUMES, TAILS_ASSUMED, headline, on_a_median_of, staleness, summary_of
from .fleet import fleet_verdict
from .fleet_changes import fleet_change_lines
from .job import AuditData, AuditModel
from .scorecard import HEADINGS, by_loss, scorecard_lines, side_by_side
from .wording import extent_in_words, fault_in_words, leads_of, other_causes, plain_name, size_in_words, unproven_lines

_MOST_LEADS = 6
_FEW_LEADS = 3
#: Rows looked at to see whether outcomes are whole numbers.
_SAMPLE = 10_000
#: Ties are mentioned if they are over this share of the forecasts.
_NOTICEABLE = 0.01
#: Series that looked wrong are not put down to chance if they are this many times as many as it would give.
_BEYOND_CHANCE = 2
#: A quantile this near to 0 or 1 may be a value at risk.
_TAIL = 0.1


def audit_summary(data: AuditData) -> str:
    if len(data.models) == 1:
        return summary_of(data, [audit_title(data)], _verdict, audit_advice(data))
    models = by_loss(data.models)
    table = aligned([list(HEADINGS), *side_by_side(models)])
    return summary_of(data, [audit_title(data), *table], partial(_verdict, is_brief=True), audit_advice(data), models)


def audit_title(data: AuditData) -> str:
    mapping = data.mapping
    outcome = first_few(mapping.variables) or mapping.outcome
    rule = next(iter(data.plan.rules.values()))
    names = first_few([plain_name(feature.name, rule) for feature in rule.features if feature.kind != PAIR])
    features = f"features: {names}" if names else "no features"
    features += ", and their pairs" * any(feature.kind == PAIR for feature in data.plan.features)
    return f"Audit of {outcome}, {how_far(data.plan.horizons, mapping.lag)}, {features}"


def _verdict(model: AuditModel, *, is_brief: bool = False) -> Iterator[str]:
    """It is brief if it is one of several, below a table of their scores."""
    if model.flagged.any():
        yield f"{headline(model)} (false discovery rate at most {100 * model.rule.alpha:g}%)."
    else:
        yield f"{headline(model)}."
    if not is_brief:
        yield from scorecard_lines(model)
    leads = leads_of(model, _FEW_LEADS if is_brief else _MOST_LEADS)
    for lead in leads:
        extent = f", {extent_in_words(lead, model)}" if len(model) > 1 else ""
        yield f"  {fault_in_words(lead, model.rule)}: {size_in_words(lead, model.rule)}{extent}"
    yield from other_causes(leads, model.rule)
    yield from unproven_lines(model)
    yield from fleet_verdict(model)
    yield from fleet_change_lines(model)
    yield from the_rest(model, is_brief=is_brief and bool(leads))


def the_rest(model: AuditModel, *, is_brief: bool = False) -> Iterator[str]:
    """What can be said of the series that are not flagged. If it is brief, only of those that could not be judged."""
    series = model.reports["series"]
    has_crossed = ~model.flagged & (series["crossed_at"] != NEVER)
    if has_crossed.any() and not is_brief:
        count = f"{has_crossed.sum():,} more" if model.flagged.any() else f"{has_crossed.sum():,}"
        alpha = f"{100 * model.rule.alpha:g}%"
        if has_crossed.sum() > _BEYOND_CHANCE * (1 + model.rule.alpha * (~model.flagged).sum()):
            chance = f"Chance would give {alpha} of series at most."
            yield f"{count} were rejected at some time, too weakly to be flagged. {chance}"
        else:
            yield f"{count} looked wrong at some time, as up to {alpha} of series with right forecasts will by chance."
    rows = series["n"][~model.flagged & ~has_crossed]
    if len(rows) and not is_brief:
        yield f"No evidence against {on_a_median_of(rows)}."
    if few := (rows < FEW_ROWS).sum():
        yield f"Too little data to judge {few:,} {'series' if is_brief else 'of them'} (under {FEW_ROWS} rows)."
    yield from staleness(model)
    tests = model.reports["tests"][:, :, : model.rule.counted]
    ties = int(tests["at_most"].sum() - tests["below"].sum())
    seen = int(tests["n"].sum())
    if ties > _NOTICEABLE * seen:
        yield f"{percent(ties / seen)} of forecasts tied with the outcome seen. A tie is never held against a forecast."


def audit_advice(data: AuditData) -> Iterator[str]:
    """The notes on the options and the features."""
    request = data.plan.job.request
    for feature_index, name in enumerate(data.plan.labels, 1):
        if name in request.inputs and not any(_has_values(model, feature_index) for model in data.models):
            yield f"The feature {name} had no usable value in any row audited."
    if request.skips_missing:
        yield SKIPPING_ASSUMES
    if any(claim.kind == MEAN for model in data.models for claim in model.rule.claims):
        yield TAILS_ASSUMED
    frame = data.history.sample()
    has_numbers = not data.mapping.classes and not data.mapping.has_events
    if has_numbers and not frame.is_empty():
        sample = frame.gather_every(1 + frame.height // _SAMPLE)
        yield from _about_signs(data, sample)
        yield from _about_counts(data, sample)


def _has_values(model: AuditModel, feature_index: int) -> bool:
    features = model.reports["features"]
    own = features[..., feature_index]
    is_all_blank = (own["condition"] == BLANK) & (own["n"] == features["n"][..., 0])
    return bool(((own["n"] > 0) & ~is_all_blank).any())


def _about_signs(data: AuditData, sample: pl.DataFrame) -> Iterator[str]:
    """A value at risk is often given as a positive loss, beside returns that are negative in that tail."""
    outcomes = to_floats(sample[data.mapping.outcome], "the outcome")
    for outputs in data.mapping.models.values():
        for level, name in quantiles_among(outputs).items():
            forecasts = to_floats(sample[name], "a forecast")
            is_seen = ~np.isnan(outcomes) & ~np.isnan(forecasts)
            if min(level, 1 - level) > _TAIL or is_seen.sum() < FEW_ROWS:
                continue
            as_given, mirrored = (abs((outcomes < sign * forecasts)[is_seen].mean() - level) for sign in (1, -1))
            if as_given > 1 - 3 * _TAIL and mirrored < _TAIL:
                yield (
                    f"{name} seems to have the wrong sign for level {level:g}. If it is a value at risk, give it the "
                    "sign that the outcomes have in that tail."
                )
                return


def _about_counts(data: AuditData, sample: pl.DataFrame) -> Iterator[str]:
    """What a sample of the rows says of the options for whole outcomes."""
    options = data.plan.job.options
    mapping = data.mapping
    outcomes = to_floats(sample[mapping.outcome], "the outcome")
    is_seen = ~np.isnan(outcomes)
    is_whole = np.floor(outcomes) == outcomes
    are_counts = np.array_equal(is_whole, is_seen)
    counted = {name for outputs in mapping.models.values() for name in quantiles_among(outputs).values()}
    if options.resolution is None and counted:
        forecasts = np.array([to_floats(sample[name], "a forecast") for name in counted])
        is_forgiven = is_whole & (outcomes - 0.5 <= forecasts) & (forecasts <= outcomes + 0.5) & (forecasts != outcomes)
        if is_forgiven.mean() > _NOTICEABLE:
            yield "A whole outcome within 0.5 of its forecast counts as a tie. To compare exactly, pass resolution=0."
    lacks_outcomes = any(model.reports["series"]["missing_outcome"].any() for model in data.models)
    if options.missing == "tie" and lacks_outcomes and are_counts and 1 in outcomes and 0 not in outcomes:
        yield "Outcomes are counts that are never 0. If a missing one means that nothing happened, pass missing='zero'."
