"""Findings as a planner would say them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._base.outputs import INTERVAL, MEAN, PROBABILITY, QUANTILE, SHORTFALL
from ..._base.words import amount, percent, plainly, plural
from ..._results.fleets import FleetResults, group_in
from .findings.table import findings_of, unproven_gap
from .job import AuditModel
from .rule import MARGINAL, AuditRule

Finding = Mapping[str, Any]

#: A mean that is off by more than this factor is not told in percent.
_MOST_TIMES = 3
_PLAIN_NAMES = {"forecast": "the forecast", "previous_hit": "the last hit", "previous_error": "the last error"}
#: The conditions of a number, which each series measures from its own mean.
_RELATIVE = "low", "high", "very low", "middling", "very high", "extreme"


def leads_of(model: AuditModel, most: int) -> list[dict[str, Any]]:
    return findings_of(model).head(most).to_dicts()


def fault_in_words(finding: Finding, rule: AuditRule) -> str:
    """What is wrong and where, such as "q0.9 is too low when promo is true"."""
    others = finding["quantiles"] - 1 if finding["quantile"] is not None else 0
    verb, plural_verb = ("is", "are") if finding["until"] is None else ("was", "were")
    words = f"{finding['forecast']} {verb} {_share_off(finding, rule)}{finding['direction']}"
    if finding["horizons"] is not None:
        words += f" at horizons {finding['horizons']}"
    elif finding["horizon"] is not None and len(rule.steps) > 1:
        words += f" at horizon {finding['horizon']}"
    if finding["feature"] != MARGINAL:
        words += f" {_condition_in_words(finding, rule)}"
    words += _time_in_words(finding)
    if not others:
        return words
    names = [name for name, claim in zip(rule.names, rule.claims, strict=True) if claim.kind == QUANTILE]
    names.remove(finding["forecast"])
    named = names[0] if len(names) == 1 else plural(others, "other quantile")
    return f"{words}, as {verb if others == 1 else plural_verb} {named}"


def plain_name(feature: str, rule: AuditRule) -> str:
    """What a sentence calls a feature. A column goes by its own name."""
    own = next((one for one in rule.features if one.name == feature), None)
    if own is None or own.kind not in _PLAIN_NAMES:
        return feature
    return _PLAIN_NAMES[own.kind] if own.lag is None or own.lag == 1 else f"{_PLAIN_NAMES[own.kind]} but {own.lag - 1}"


def _time_in_words(finding: Finding) -> str:
    since, until = (finding[end] is not None and plainly(finding[end]) for end in ("since", "until"))
    if since and until:
        return f" from about {since} to {until}"
    if since or until:
        return f" since about {since}" if since else f" until about {until}"
    return ""


def _kind(finding: Finding, rule: AuditRule) -> str:
    """A pair of quantiles has no claim of its own."""
    return dict(zip(rule.names, (claim.kind for claim in rule.claims), strict=True)).get(finding["forecast"], INTERVAL)


def _share_off(finding: Finding, rule: AuditRule) -> str:
    """Such as "8% ", for a mean of outcomes that keep well clear of 0 on average."""
    expected, observed = finding["expected"], finding["observed"]
    if _kind(finding, rule) != MEAN or not 0 < observed / _MOST_TIMES < expected < observed * _MOST_TIMES:
        return ""
    share = abs(expected / observed - 1)
    return f"{percent(share, share if share < 0.05 else 0.5)} "


def _condition_in_words(finding: Finding, rule: AuditRule) -> str:
    feature, condition = finding["feature"], finding["condition"]
    kind = next(one.kind for one in rule.features if one.name == feature)
    if feature == "weekday" and kind == "calendar":
        return f"on {condition}s"
    if feature == "previous_hit" and kind == feature and condition in ("true", "false"):
        if _kind(finding, rule) == INTERVAL and finding["forecast"] in rule.names:
            return f"after an outcome {'inside' if condition == 'true' else 'outside'} it"
        if finding["quantile"] is not None:
            return f"after an outcome {'below' if condition == 'true' else 'above'} it"
    if (position := rule.feature_names.index(feature)) in rule.pairs:
        sides = zip(rule.pairs[position], condition.split(" and "), strict=False)
        return "when " + " and ".join(
            f"{plain_name(rule.feature_names[member], rule)} is {side}" for member, side in sides
        )
    if finding["range"] is not None:
        condition = finding["range"]
    elif kind in ("number", "forecast", "previous_error") and condition in _RELATIVE:
        condition += " for its series"
    return f"when {plain_name(feature, rule)} is {condition}"


def size_in_words(finding: Finding, rule: AuditRule) -> str:
    """By how much, such as "it covers 66% of outcomes there (55 to 74%), not 90%"."""
    kind, level, observed = _kind(finding, rule), finding["expected"], finding["observed"]
    is_high = finding["direction"] == "too high"
    there = "" if finding["feature"] == MARGINAL else " there"
    if kind == PROBABILITY:
        return f"it averages {percent(level, level)}{there}, and {percent(observed, level)} come true"
    if kind == SHORTFALL:
        return f"it averages {amount(level)}{there}, and the number and size of the breaches imply {amount(observed)}"
    if finding["hit_rate"] is None:
        return f"it averages {amount(level)}{there}, against {amount(observed)} seen"
    if finding["hit_rate"] in (0, 1) and kind != INTERVAL:
        return f"it lies {'above' if is_high else 'below'} every outcome seen{there}"
    share, low, high = (percent(finding[name], level) for name in ("hit_rate", "low", "high"))
    verb = "exceeds" if is_high else "covers"
    # An interval that holds the level would read as if it took back what the bets have shown.
    interval = "" if finding["low"] <= level <= finding["high"] else f" ({low.removesuffix('%')} to {high})"
    if finding["hit_rate_then"] is not None:
        then = percent(finding["hit_rate_then"], level)
        return f"it {verb} {then} of outcomes{there} in that time and {share} overall{interval}, not {100 * level:g}%"
    return f"it {verb} {share} of outcomes{there}{interval}, not {100 * level:g}%"


def extent_in_words(finding: Finding, model: AuditModel) -> str:
    """How widely, such as "in 412 of 1,115 series"."""
    group = model.plan.mapping.group
    fleets = FleetResults(model)
    if group is None or fleets.members.min() == fleets.members.max():
        total = len(model)
        counted = f"{finding['series']:,} of {total:,} series"
    else:
        total = fleets.names(fleets.members).to_list().count(group_in(finding, group))
        counted = f"{finding['series']:,} of {total:,} series with {group} {group_in(finding, group)}"
    if finding["scope"] == "series":
        return f"in {counted}"
    if not finding["series"]:
        return "across the fleet" + ("" if group is None else f" with {group} {group_in(finding, group)}")
    # A series reports only its worst condition of each feature, so others may lean that way too.
    is_exact = finding["feature"] == MARGINAL or finding["series"] == total
    return f"across the fleet ({'' if is_exact else 'at least '}{counted} lean that way)"


def unproven_lines(model: AuditModel) -> Iterator[str]:
    """With no finding, a large gap must still not go unsaid."""
    group = model.plan.mapping.group
    for gap in unproven_gap(model).to_dicts() if findings_of(model).is_empty() else ():
        has_one_fleet = len(FleetResults(model).ledgers) == 1
        where = "" if group is None or has_one_fleet else f", with {group} {group_in(gap, group)}"
        yield f"Seen but not proven{where}: {fault_in_words(gap, model.rule)}: {size_in_words(gap, model.rule)}."


def other_causes(leads: Sequence[Finding], rule: AuditRule) -> Iterator[str]:
    """Right forecasts err in runs too, if they knew less than the audit was told."""
    if leads and _is_clustering(leads[0], rule):
        yield (
            "Misses come in runs. Right forecasts would do the same if the horizon is understated, if there is a gap "
            "before each run, or if outcomes are revised. In any of those cases, pass lag=."
        )


def _is_clustering(finding: Finding, rule: AuditRule) -> bool:
    """Whether it says that a forecast errs again as it did the time before."""
    kind = next((one.kind for one in rule.features if one.name == finding["feature"]), None)
    was_too_high = finding["condition"] in ("true", "low", "very low")
    was_too_low = finding["condition"] in ("false", "high", "very high")
    if kind not in ("previous_hit", "previous_error") or not (was_too_high or was_too_low):
        return False
    return bool(was_too_high == (finding["direction"] in ("too high", "too wide")))
