"""A comparison in a few lines."""

import math
from collections.abc import Iterator

import numpy as np

from ..._base.words import first_few, how_far, rounded
from ..._results.fleets import FleetResults
from ..._results.sentences import TAILS_ASSUMED, on_a_median_of, staleness, summary_of
from .job import CompareData, CompareModel
from .rule import LOSSES, total_losses
from .tables import flagged_sides


def compare_summary(data: CompareData) -> str:
    (model,) = data.models
    return summary_of(data, [compare_title(model)], compare_verdict, compare_advice(model))


def rival_names(model: CompareModel) -> list[str]:
    """What to call the challenger and the champion."""
    if (repair := model.plan.job.repair) is not None:
        return ["the repair", repair.model or "the original"]
    names = reversed(list(model.plan.mapping.models))
    return [f"the {name}" if name in ("champion", "challenger") else str(name) for name in names]


def compare_title(model: CompareModel) -> str:
    mapping = model.plan.mapping
    levels = model.rule.levels
    at = f"{len(levels)} quantiles, " if len(levels) > 1 else f"quantile {levels[0]:g}, " if levels[0] else ""
    ahead = how_far(model.plan.horizons, mapping.lag)
    rivals = " with ".join(rival_names(model))
    return f"Comparison of {rivals} in {LOSSES[model.rule.loss]} on {mapping.outcome}, {at}{ahead}"


def compare_verdict(model: CompareModel) -> Iterator[str]:
    new, old = rival_names(model)
    new_wins, old_wins = flagged_sides(model)
    is_decided = new_wins | old_wins
    counts = f"Better so far: {new} in {new_wins.sum():,} of {len(model):,} series, and {old} in {old_wins.sum():,}"
    yield (
        f"{counts} (false discovery rate at most {100 * model.rule.alpha:g}% each)."
        if is_decided.any()
        else f"{counts}."
    )
    yield from _losses_observed(model)
    yield from _fleet_lines(model)
    if not is_decided.all():
        yield f"No evidence either way in {on_a_median_of(model.reports['series']['n'][~is_decided])}."
    yield from staleness(model)


def _losses_observed(model: CompareModel) -> Iterator[str]:
    rows, before, after = (math.fsum(sums) for sums in total_losses(model.reports).values())
    if not before:
        return
    new, old = rival_names(model)
    means = f"{rounded(after / rows, 4):,g} for {new} and {rounded(before / rows, 4):,g} for {old}"
    if model.reports["series"]["censored"].any():
        yield (
            f"Mean loss on the outcomes as recorded: {means}. Censored outcomes flatter the lower forecasts there, "
            "but not in the verdicts."
        )
    else:
        change = f"{100 * abs(after / before - 1):.3g}% {'lower' if after <= before else 'higher'}"
        yield f"Mean loss observed: {means}, so {change}."


def _fleet_lines(model: CompareModel) -> Iterator[str]:
    fleets = FleetResults(model)
    winners = [fleets.flagged(side) for side in (0, 1)]
    for side, (name, won) in enumerate(zip(rival_names(model), winners, strict=True)):
        if won and model.plan.mapping.group is not None:
            groups = first_few(fleets.names(won).sort().to_list())
            yield f"In total loss, {name} is better in {len(won):,} of {len(fleets.ledgers):,} groups: {groups}."
        elif won:
            since = model.when(fleets.ledgers[won[0]].crossed_at[side])
            yield f"In total loss over all series, {name} is better, as was first shown at {since}."
    if fleets.ledgers and not any(winners):
        yield "No evidence either way about the total loss over all series."
    if sum(map(len, winners)) < max(len(fleets.ledgers), 1):
        yield from fleets.handicaps()


def compare_advice(model: CompareModel) -> Iterator[str]:
    if model.reports["series"]["missing_outcome"].any():
        if model.plan.job.request.skips_missing:
            yield "Missing outcomes are skipped, so the verdict is about the outcomes that were recorded."
        else:
            yield (
                "A missing outcome counts against both forecasters, which hides a small difference. If outcomes "
                "go missing at random, pass missing='skip'."
            )
    if model.rule.loss == "squared":
        yield TAILS_ASSUMED
    losses = model.reports["losses"]
    if not losses["n"].any():
        yield "No row has both forecasts and an outcome."
    elif np.array_equal(losses["champion"], losses["challenger"]):
        yield "The two had the same loss throughout."
