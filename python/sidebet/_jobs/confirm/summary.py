"""A confirmation in a few lines."""

from collections.abc import Iterator

import numpy as np

from ..._base.arrays import NEVER, Array
from ..._base.words import how_far
from ..._results.sentences import SKIPPING_ASSUMES, headline, on_a_median_of, staleness, summary_of
from ...corrections import BeyondTolerance
from .job import ConfirmData, ConfirmModel
from .rule import Predictives
from .tables import CONFIRMED, INCONCLUSIVE, REFUTED, decisions

#: Outliers beyond this share of the rows used are more than stray readings.
_MOST_STRAYS = 0.2
_MOST_NAMED = 3


def confirm_summary(data: ConfirmData) -> str:
    return summary_of(data, [confirm_title(data)], confirm_verdict, confirm_advice(data))


def confirm_title(data: ConfirmData) -> str:
    predictives = data.plan.job.predictives
    count = len(predictives.components)
    correction = predictives.correction if count <= _MOST_NAMED else f"a mixture of {count} corrections"
    against = "" if predictives.source is None else f" against a {type(predictives.source).__name__} source"
    return f"Test of {correction}{against}, {how_far(data.plan.horizons, data.mapping.lag)}"


def confirm_verdict(model: ConfirmModel) -> Iterator[str]:
    series = model.reports["series"]
    decided = decisions(series)
    if len(model) > 1 or model.name is not None:
        yield f"{headline(model)} (false discovery rate at most {100 * model.rule.alpha:g}%)."
    if len(confirmed := series[decided == CONFIRMED]):
        yield from _about_confirmed(confirmed, model.plan.job.predictives)
    if len(refuted := series[decided == REFUTED]):
        yield f"Refuted in {len(refuted):,} series: the corrected predictive, taken as a whole, is wrong there."
        if later := (refuted["crossed_at"] != NEVER).sum():
            yield f"  {later:,} of them were confirmed later, so neither predictive is right there throughout."
    if far := np.count_nonzero(series["outliers"] > _MOST_STRAYS * (series["n"] + 1.0)):
        yield (
            f"In {far:,} series, many outcomes are far beyond anything that the source or the correction allows, "
            "and got no bet. If they are real, both are wrong. Check their unit, and for codes such as -999."
        )
    if len(rows := series["n"][decided == INCONCLUSIVE]):
        yield f"No evidence either way in {on_a_median_of(rows)}."
    yield from staleness(model)


def _about_confirmed(series: Array, predictives: Predictives) -> Iterator[str]:
    are_tolerant = {isinstance(correction, BeyondTolerance) for _, correction in predictives.components}
    rival = " or ".join("the tolerated change" if is_tolerant else "the source" for is_tolerant in sorted(are_tolerant))
    winner = "the correction" if len(predictives.components) == 1 else "the mixture as a whole"
    yield f"Confirmed in {len(series):,} series: {winner} predicts better than {rival}."
    yield "  That does not show that it is right, or name the cause: another kind of change can confirm it too."
    if sudden := (series["largest_step"] > series["log_e_at_confirmation"] / 2).sum():
        yield f"  In {sudden:,} of them one observation supplied most of the evidence. Check it for an outlier."
    if later := (series["refuted_at"] != NEVER).sum():
        yield f"  {later:,} of them were refuted later, so neither predictive is right there throughout."


def confirm_advice(data: ConfirmData) -> Iterator[str]:
    job = data.plan.job
    if any(model.reports["series"]["missing_outcome"].any() for model in data.models):
        yield SKIPPING_ASSUMES
    if any(job.predictives.learned):
        yield "A learned correction shows that the source is wrong. Test its estimate on fresh data before use."
    if job.options.reference is not None:
        yield (
            f"Residuals are ranked among {job.options.reference}, with ties broken by seed {job.options.seed}. A "
            "confirmation shows a change since then. Nothing is refuted."
        )
    elif not data.plan.rules[None].core.can_refute():
        yield "Refutation is off: it needs a fixed, positive tilt with an exact normaliser."
