"""One finding for a fault that several quantiles have: one of width, or the same shift in each."""

from typing import Any

import polars as pl

from ..rule import interval_name

Finding = dict[str, Any]

_PLACE = "fleet", "feature_index", "code", "scope"


def across_quantiles(findings: pl.DataFrame) -> pl.DataFrame:
    """Add `quantiles`, which says how many have each fault."""
    findings = findings.with_columns(quantiles=pl.col("quantile").is_not_null().cast(pl.Int64))
    is_alone = pl.col("quantile").is_null() | (pl.col("quantile").count().over(_PLACE) == 1)
    merged = []
    for alike in findings.filter(~is_alone).sort("quantile", "first").partition_by(_PLACE):
        rows = alike.to_dicts()
        width = _of_width(rows)
        shifts = ([row for row in rows if row["sign"] == sign] for sign in (1, -1))
        merged += [width] if width else [_told_by_the_worst(shifted) for shifted in shifts if shifted]
    return pl.concat([findings.filter(is_alone), pl.DataFrame(merged, findings.schema)])


def _told_by_the_worst(rows: list[Finding]) -> Finding:
    worst = max(rows, key=lambda row: row["size"])
    return worst | {
        "quantiles": len({row["quantile"] for row in rows}),
        "priority": max(row["priority"] for row in rows),
    }


def _of_width(rows: list[Finding]) -> Finding | None:
    """The fault of the central interval that is furthest off, if its two ends are off in opposite ways."""
    pairs = [
        (lower, upper)
        for lower in rows
        for upper in rows
        if lower["quantile"] < 0.5 and round(lower["quantile"] + upper["quantile"], 9) == 1
        if lower["sign"] != upper["sign"] and lower["first"] <= upper["last"] and upper["first"] <= lower["last"]
    ]
    if not pairs:
        return None
    lower, upper = max(pairs, key=lambda pair: pair[0]["size"] + pair[1]["size"])
    coverage, observed = round(upper["quantile"] - lower["quantile"], 12), max(upper["observed"] - lower["observed"], 0)
    rates_then = lower["hit_rate_then"], upper["hit_rate_then"]
    timing = dict.fromkeys(["since", "until", "hit_rate_then"])
    if None not in rates_then:
        timing = {"hit_rate_then": max(rates_then[1] - rates_then[0], 0)}
    return max(lower, upper, key=lambda end: end["size"]) | {
        **timing,
        "range": lower["range"] if lower["range"] == upper["range"] else None,
        "forecast": interval_name(coverage),
        "quantile": None,
        "quantiles": len({row["quantile"] for row in rows}),
        "direction": "too narrow" if lower["sign"] > 0 else "too wide",
        "expected": coverage,
        "observed": observed,
        "hit_rate": observed,
        "low": max(upper["low"] - lower["high"], 0),
        "high": max(upper["high"] - lower["low"], 0),
        "priority": lower["priority"] + upper["priority"],
        "size": lower["size"] + upper["size"],
    }
