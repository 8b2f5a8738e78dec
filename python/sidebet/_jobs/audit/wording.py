"""Findings as a planner would say them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ..._base.outputs import INTERVAL, MEAN, PROBABILITY
from ..._base.words import percent
from ..._results.fleets import FleetResults
from .findings import IS_CLEAR, findings_of, largest_gap
from .job import AuditModel
from .rule import MARGINAL, AuditRule
from .scorecard import amount

Finding = Mapping[str, Any]

#: Leads that may differ only in their quantile or horizon.
_MOST_ALIKE = 2
#: Among many series, a few show any fault by chance. A finding under this share of the largest must be clear to lead.
_SLIGHT = 0.01
#: A mean that is off by more than this factor is not told in percent.
_MOST_TIMES = 3


def leads_of(model: AuditModel, most: int) -> list[dict[str, Any]]:
    """The findings, without slight and doubtful ones, or most of those that repeat at another quantile or horizon."""
    findings = _across_horizons(findings_of(model), model.plan.mapping.group)
    findings = findings.filter(IS_CLEAR | (pl.col("size") >= _SLIGHT * pl.max("size")))
    is_fresh = pl.int_range(pl.len()).over("feature", "condition", "direction") < _MOST_ALIKE
    return findings.filter(is_fresh).head(most).to_dicts()


def _across_horizons(findings: pl.DataFrame, group: str | None) -> pl.DataFrame:
    """Tell a fleet's fault once if it has it at several horizons. Its rates are then over all their rows."""
    is_fleet = pl.col("scope") == "fleet"
    fault = [*([group] if group else []), "forecast", "quantile", "feature", "condition", "direction", "scope"]
    rates = pl.col("hit_rate", "low", "high", "expected", "observed")
    merged = findings.group_by(*fault, pl.when(~is_fleet).then("horizon").alias("(apart)"), maintain_order=True).agg(
        pl.when(rates.first().is_not_null()).then((rates * pl.col("n")).sum() / pl.sum("n")).round_sig_figs(12),
        pl.sum("n", "size"),
        pl.max("series"),
        pl.first("horizon"),
        pl.col("horizon").sort().alias("(horizons)"),
    )
    # A fault that recurs at other horizons ranks with the clear ones, though its runs may be too few for that.
    return merged.sort(~(IS_CLEAR | (pl.col("(horizons)").list.len() > 1)), -pl.col("size"), maintain_order=True)


def _horizons_in_words(horizons: Sequence[int]) -> str:
    first, last = horizons[0], horizons[-1]
    if len(horizons) == 1:
        return f"horizon {first}"
    if len(horizons) == 2:
        return f"horizons {first} and {last}"
    if len(horizons) == last - first + 1:
        return f"horizons {first} to {last}"
    return f"{len(horizons)} horizons from {first} to {last}"


def fault_in_words(finding: Finding, rule: AuditRule) -> str:
    """What is wrong and where, such as "q0.9 is too low when promo is true"."""
    words = f"{finding['forecast']} is {_share_off(finding, rule)}{finding['direction']}"
    if len(rule.steps) > 1 and finding["horizon"] is not None:
        words += f" at {_horizons_in_words(finding.get('(horizons)', [finding['horizon']]))}"
    if finding["feature"] != MARGINAL:
        words += f" when {finding['feature']} is {finding['condition']}"
    return words


def _kind(finding: Finding, rule: AuditRule) -> str:
    return rule.claims[rule.names.index(finding["forecast"])].kind


def _share_off(finding: Finding, rule: AuditRule) -> str:
    """Such as "8% ", for a mean of outcomes that keep well clear of 0 on average."""
    expected, observed = finding["expected"], finding["observed"]
    if _kind(finding, rule) != MEAN or not 0 < observed / _MOST_TIMES < expected < observed * _MOST_TIMES:
        return ""
    share = abs(expected / observed - 1)
    return f"{percent(share, share if share < 0.05 else 0.5)} "


def size_in_words(finding: Finding, rule: AuditRule) -> str:
    """By how much, such as "it covers 66% of outcomes there (55 to 74%), not 90%"."""
    kind, level, observed = _kind(finding, rule), finding["expected"], finding["observed"]
    is_high = finding["direction"] == "too high"
    there = "" if finding["feature"] == MARGINAL else " there"
    if kind == PROBABILITY:
        return f"it averages {percent(level, level)}{there}, and {percent(observed, level)} come true"
    if finding["hit_rate"] is None:
        return f"it averages {amount(level)}{there}, against {amount(observed)} seen"
    if finding["hit_rate"] in (0, 1) and kind != INTERVAL:
        return f"it lies {'above' if is_high else 'below'} every outcome seen{there}"
    share, low, high = (percent(finding[name], level) for name in ("hit_rate", "low", "high"))
    verb = "exceeds" if is_high else "covers"
    # An interval that holds the level would read as if it took back what the bets have shown.
    interval = "" if finding["low"] <= level <= finding["high"] else f" ({low.removesuffix('%')} to {high})"
    return f"it {verb} {share} of outcomes{there}{interval}, not {100 * level:g}%"


def extent_in_words(finding: Finding, model: AuditModel) -> str:
    """How widely, such as "in 412 of 1,115 series"."""
    group = model.plan.mapping.group
    fleets = FleetResults(model)
    if group is None or fleets.members.min() == fleets.members.max():
        total = len(model)
        counted = f"{finding['series']:,} of {total:,} series"
    else:
        total = fleets.names(fleets.members).to_list().count(finding[group])
        counted = f"{finding['series']:,} of {total:,} series with {group} {finding[group]}"
    if finding["scope"] == "series":
        return f"in {counted}"
    if not finding["series"]:
        return "across the fleet" + ("" if group is None else f" with {group} {finding[group]}")
    # A series reports only its worst condition of each feature, so others may lean that way too.
    is_exact = finding["feature"] == MARGINAL or finding["series"] == total
    return f"across the fleet ({'' if is_exact else 'at least '}{counted} lean that way)"


def unproven_lines(model: AuditModel) -> Iterator[str]:
    """With no finding, a large gap must still not go unsaid."""
    group = model.plan.mapping.group
    for gap in largest_gap(model).to_dicts() if findings_of(model).is_empty() else ():
        where = "" if group is None else f", with {group} {gap[group]}"
        yield f"Seen but not proven{where}: {fault_in_words(gap, model.rule)}: {size_in_words(gap, model.rule)}."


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
    return bool(was_too_high == (finding["direction"] in ("too high", "too wide")))
