"""A comparison in a few lines."""

import math
from collections.abc import Iterator

import numpy as np

from ..._base.words import amount, first_few, plainly
from ..._results.fleets import FleetResults
from ..._results.sentences import TAILS_ASSUMED, on_a_median_of, staleness, summary_of
from ..rivals import advice_on_missing, judged_on, name_of_periods, share_in_words
from .job import CompareData, CompareModel
from .rule import total_losses
from .tables import flagged_sides, fleet_table
from .usually import ROLES, periods_by_fleet, usual_winners, verdicts

#: Expected loss is out of reach if bets that were sized in hindsight could not yet have won this much, in logs.
_WITHIN_REACH = 9.0
#: One time is wild if it has this share of all that could have been lost, and this many times the mean.
_WILD_SHARE = 0.2
_WILD_TIMES = 30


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
    return f"Comparison of {' with '.join(rival_names(model))} {judged_on(model)}"


def compare_verdict(model: CompareModel) -> Iterator[str]:
    yield from answer(model)
    yield from details(model)


def answer(model: CompareModel) -> Iterator[str]:
    """What a person would say: whose loss is lower, by how much, how often, and whether that is beyond chance."""
    _, before, after = _totals(model)
    if before == after:
        return
    side = int(after > before)
    name = rival_names(model)[side]
    lower = f"{name}'s loss is {share_in_words(1 - min(before, after) / max(before, after))} lower"
    lower = f"T{lower[1:]}" if name.startswith("the ") else lower
    by_fleet = periods_by_fleet(model)
    if len(by_fleet) != 1 or not by_fleet[0, 0]:
        yield f"{lower}."
    else:
        periods, wins = by_fleet[0, 0], by_fleet[0, 1 + side]
        is_shown = model.cached("fleet", fleet_table)["usually"].item() == ROLES[side]
        chance = "is beyond chance" if is_shown else "could be chance"
        yield f"{lower}, and was lower in {wins:,} of {periods:,} {name_of_periods(model, periods)}, which {chance}."


def details(model: CompareModel) -> Iterator[str]:
    new, old = rival_names(model)
    yield from _losses_observed(model)
    yield from _usually_in_groups(model)
    sums = total_losses(model.reports)
    usually = verdicts(usual_winners(model), sums["champion"] - sums["challenger"])
    preferred = flagged_sides(model)
    for claim, (new_wins, old_wins) in (
        ("Usually better", (usually == 0, usually == 1)),
        ("Lower expected loss", preferred),
    ):
        if len(model) > 1 and (new_wins | old_wins).any():
            counts = f"{new} in {new_wins.sum():,} of {len(model):,} series, and {old} in {old_wins.sum():,}"
            yield f"{claim}: {counts} (false discovery rate at most {100 * model.rule.alpha:g}% each)."
    yield from _expected_loss(model)
    is_decided = preferred[0] | preferred[1] | (usually < len(ROLES))
    if len(model) > 1 and not is_decided.all():
        yield f"No evidence either way in {on_a_median_of(model.reports['series']['n'][~is_decided])}."
    yield from staleness(model)


def _totals(model: CompareModel) -> list[float]:
    """The forecasts compared, the champion's loss and the challenger's."""
    return [math.fsum(sums) for sums in total_losses(model.reports).values()]


def _losses_observed(model: CompareModel) -> Iterator[str]:
    rows, before, after = _totals(model)
    if not before and not after:
        return
    new, old = rival_names(model)
    means = f"{amount(after / rows)} for {new} and {amount(before / rows)} for {old}"
    if model.reports["series"]["censored"].any():
        yield (
            f"Mean loss on the outcomes as recorded: {means}. Censored outcomes flatter the lower forecasts there, "
            "but not in the verdicts."
        )
    else:
        yield f"Mean loss observed: {means}."


def _usually_in_groups(model: CompareModel) -> Iterator[str]:
    if len(FleetResults(model).ledgers) < 2:
        return
    fleets = model.cached("fleet", fleet_table)
    for role, name in zip(ROLES, rival_names(model), strict=True):
        if won := fleets.filter(usually=role)[str(model.plan.mapping.group)].to_list():
            yield f"In most periods, {name} is better in {len(won):,} of {fleets.height:,} groups: {first_few(won)}."


def _expected_loss(model: CompareModel) -> Iterator[str]:
    fleets = FleetResults(model)
    if len(model) > 1 and not fleets.ledgers:
        yield from fleets.handicaps()
        return
    table = model.cached("fleet", fleet_table)
    for role, name, since in zip(ROLES, rival_names(model), ("rejected_at", "champion_preferred_at"), strict=True):
        won = table.filter(preferred=role)
        if won.height and table.height > 1:
            groups = first_few(won[str(model.plan.mapping.group)].to_list())
            yield f"In expected loss, {name} is better in {won.height:,} of {table.height:,} groups: {groups}."
        elif won.height:
            scope = " over all series" * (len(model) > 1)
            yield f"In expected loss{scope}, {name} is better, as was first shown at {plainly(won[since].item())}."
    if table["preferred"].is_null().all():
        yield _why_undecided(model)
    if table["preferred"].has_nulls():
        yield from fleets.handicaps()


def _why_undecided(model: CompareModel) -> str:
    """A bet on expected loss must allow for the worst, so it grows only as fast as the gain's share of that."""
    _, before, after = _totals(model)
    series = model.reports["series"]
    at_risk = math.fsum(series["risked_by_challenger" if after < before else "risked_by_champion"])
    if not at_risk or before == after:
        return "No evidence either way about expected loss."
    gaps = math.fsum(series["risked_by_challenger"] + series["risked_by_champion"])
    wildest = int(series["widest"].argmax())
    widest = series["widest"][wildest]
    if widest >= gaps * max(_WILD_SHARE, _WILD_TIMES / series["steps"].sum()):
        place = f"{model.label(wildest)} at {model.when(series['widest_at'][wildest])}"
        return (
            f"A verdict on expected loss is held up by {place}, where the forecasts are so far apart that it has "
            f"{share_in_words(widest / gaps)} of all that was at stake. If you would never have used such a forecast, "
            "leave it out with exclude=."
        )
    share = min(abs(before - after) / at_risk, 1)
    if series["steps"].max() / max(model.rule.steps) * share < _WITHIN_REACH:
        return (
            f"A verdict on expected loss is out of reach on so few runs: the gain is only {share_in_words(share)} of "
            "what could have gone the other way."
        )
    return "No evidence either way about expected loss."


def compare_advice(model: CompareModel) -> Iterator[str]:
    yield from advice_on_missing(model)
    if model.rule.loss == "squared":
        yield TAILS_ASSUMED
    losses = model.reports["losses"]
    if not losses["n"].any():
        yield "No row has both forecasts and an outcome."
    elif np.array_equal(losses["champion"], losses["challenger"]):
        yield "The two had the same loss throughout."
