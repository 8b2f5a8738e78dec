"""Findings as a planner would say them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ..._base.words import percent
from ..._results.fleets import FleetResults
from .findings import IS_CLEAR, findings_of
from .job import AuditModel
from .rule import MARGINAL, AuditRule

Finding = Mapping[str, Any]

#: Leads that may differ only in their quantile or horizon.
_MOST_ALIKE = 2
#: Among many series, a few show any fault by chance. A finding under this share of the largest must be clear to lead.
_SLIGHT = 0.01


def leads_of(model: AuditModel, most: int) -> list[dict[str, Any]]:
    """The findings, without slight and doubtful ones, or most of those that repeat at another quantile or horizon."""
    findings = findings_of(model).filter(IS_CLEAR | (pl.col("size") >= _SLIGHT * pl.max("size")))
    is_fresh = pl.int_range(pl.len()).over("feature", "condition", "direction") < _MOST_ALIKE
    return findings.filter(is_fresh).head(most).to_dicts()


def fault_in_words(finding: Finding, rule: AuditRule) -> str:
    """What is wrong and where, such as "q0.9 is too low when promo is true"."""
    words = f"{finding['forecast']} is {finding['direction']}"
    if len(rule.steps) > 1:
        words += f" at horizon {finding['horizon']}"
    if finding["feature"] != MARGINAL:
        words += f" when {finding['feature']} is {finding['condition']}"
    return words


def size_in_words(finding: Finding) -> str:
    """By how much, such as "it covers 66% of outcomes there (55 to 74%), not 90%"."""
    level = finding["quantile"]
    is_high = finding["direction"] == "too high"
    there = "" if finding["feature"] == MARGINAL else " there"
    if finding["hit_rate"] in (0, 1):
        return f"it lies {'above' if is_high else 'below'} every outcome seen{there}"
    share, low, high = (percent(finding[name], level) for name in ("hit_rate", "low", "high"))
    verb = "exceeds" if is_high else "covers"
    return f"it {verb} {share} of outcomes{there} ({low.removesuffix('%')} to {high}), not {100 * level:g}%"


def extent_in_words(finding: Finding, model: AuditModel) -> str:
    """How widely, such as "in 412 of 1,115 series"."""
    group = model.plan.mapping.group
    if group is None:
        total = len(model)
        counted = f"{finding['series']:,} of {total:,} series"
    else:
        fleets = FleetResults(model)
        total = fleets.names(fleets.members).to_list().count(finding[group])
        counted = f"{finding['series']:,} of {total:,} series with {group} {finding[group]}"
    if finding["scope"] == "series":
        return f"in {counted}"
    # A series reports only its worst condition of each feature, so others may lean that way too.
    is_exact = finding["feature"] == MARGINAL or finding["series"] == total
    return f"across the fleet ({'' if is_exact else 'at least '}{counted} lean that way)"


def other_causes(leads: Sequence[Finding]) -> Iterator[str]:
    """Right forecasts err in runs too, if they knew less than the audit was told."""
    if leads and _is_clustering(leads[0]):
        yield (
            "Misses come in runs. Right forecasts would do the same if the horizon is understated, if there is a gap "
            "before each run, or if outcomes are revised. In any of those cases, pass lag=."
        )


def _is_clustering(finding: Finding) -> bool:
    """Whether it says that a forecast errs again as it did the time before."""
    if not finding["feature"].startswith(("previous_hit", "previous_error")):
        return False
    was_too_high = finding["condition"] in ("true", "low")
    return bool(was_too_high == (finding["direction"] == "too high"))
