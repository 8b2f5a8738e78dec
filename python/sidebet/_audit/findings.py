"""Faults in terms of hit rates: what is wrong, where, in which direction and by how much."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .._engine import Array
from .._part import Part
from .._verdicts import Verdicts
from .._words import forecast_name, percent
from . import fleet
from .intervals import with_intervals
from .rule import MARGINAL, AuditRule, effect

if TYPE_CHECKING:
    from .result import AuditResult

_FAULT = "fleet", "stream", "test", "direction", "code", "sign"
_COLUMNS = "forecast horizon quantile feature condition direction hit_rate low high n series size scope"
_COUNTS = "n", "below", "at_most"
#: Leads that may differ only in their quantile or horizon.
_MOST_ALIKE = 2
#: Among many series, a few show any fault by chance. A finding under this share of the largest must be clear to lead.
_SLIGHT = 0.01
_IS_CLEAR = (pl.col("low") > pl.col("quantile")) | (pl.col("high") < pl.col("quantile"))
_DIRECTION = pl.when(pl.col("sign") > 0).then(pl.lit("too high")).otherwise(pl.lit("too low"))
#: Entries of reports that are sifted at once.
_SLAB = 1 << 20
#: What `hit_rates` replays at most, in steps and in entries of reports.
_MOST_STEPS = 1 << 21


def across_series(result: "AuditResult", part: Part[AuditRule]) -> pl.DataFrame:
    """The faults of the flagged series, merged, and those of the flagged fleets."""
    flagged = np.flatnonzero(part.flagged)
    slabs = np.array_split(flagged, 1 + len(flagged) * part.reports["features"][0].size // _SLAB)
    own = _of_series(part, _merge(pl.concat(_merge(_faults(result, part, series)) for series in slabs)))
    fleets = Verdicts(result, part)
    cells = [fleet.cells(result, part, number, fleets.ledgers[number]) for number in fleets.flagged()]
    if not cells:
        return _described(result, part, own)
    shared = _of_fleets(result, part, pl.concat(cells).filter("is_fault"), fleets)
    # A fault is told through its series if they are few and account for it, and otherwise through the fleet.
    both = own.join(shared, _FAULT, suffix="_fleet")
    is_local = (2 * pl.col("series") <= pl.col("members")) & (2 * pl.col("excess") >= pl.col("excess_fleet"))
    parts = own.join(both.filter(~is_local), _FAULT, "anti"), shared.join(both.filter(is_local), _FAULT, "anti")
    return _described(result, part, pl.concat([parts[0], parts[1].select(own.columns)], how="vertical_relaxed"))


def _of_series(part: Part[AuditRule], tallies: pl.DataFrame) -> pl.DataFrame:
    tallies = with_intervals(tallies, part.rule, tallies["series"].to_numpy(), len(part))
    return tallies.with_columns(rows="n", scope=pl.lit("series"))


def _of_fleets(result: "AuditResult", part: Part[AuditRule], cells: pl.DataFrame, fleets: Verdicts) -> pl.DataFrame:
    """Add the series in each fleet, those whose own worst condition and direction are the cell's, and its size."""
    members, levels = fleets.members, part.rule.levels
    sizes, leaning = np.bincount(members), np.zeros(cells.height, np.int64)
    for (stream, test, direction, code, sign), some in cells.with_row_index().group_by(_FAULT[1:]):
        own = part.reports["features"][:, stream, test, direction]
        leans = (np.sign(effect(own, np.array(levels[test]))) == sign) & ((own["condition"] == code) | (direction == 0))
        leaning[some["index"].to_numpy()] = np.bincount(members[leans], minlength=len(sizes))[some["fleet"].to_numpy()]
    weights = np.bincount(members, result._history.traits().weights[part.positions]) / np.maximum(sizes, 1)
    numbers = cells["fleet"].to_numpy()
    cells = cells.with_columns(
        series=leaning, members=sizes[numbers], size=cells["excess"] * weights[numbers], scope=pl.lit("fleet")
    )
    return with_intervals(cells, part.rule, np.ones(cells.height), len(fleets.ledgers))


def of_series(result: "AuditResult", part: Part[AuditRule], series: int) -> pl.DataFrame:
    return _described(result, part, _of_series(part, _faults(result, part, np.array([series]))))


def of_flagged(result: "AuditResult", part: Part[AuditRule]) -> pl.DataFrame:
    """The faults of each flagged series, whose position is `member`."""
    flagged = np.flatnonzero(part.flagged)
    faults = _labelled(result, part, _faults(result, part, flagged))
    return faults.with_columns(member=flagged[faults["member"].to_numpy()], direction=_DIRECTION)


def _faults(result: "AuditResult", part: Part[AuditRule], series: Array) -> pl.DataFrame:
    """A test speaks through its feature with the most evidence, and any other that adds much to the marginal."""
    features, boundary = part.reports["features"][series], -math.log(part.rule.alpha)
    log_e = features["log_e"]
    is_best = np.arange(log_e.shape[-1]) == log_e.argmax(-1)[..., None]
    is_strong = log_e >= np.minimum(log_e.max((1, 2, 3), keepdims=True), boundary)
    where = np.nonzero(is_strong & (is_best | (log_e >= log_e[..., :1] + boundary)))
    tallies = features[where]
    # A condition that always holds, such as Saturday in weekly data, explains nothing.
    directions = np.where(tallies["n"] == features["n"][(*where[:3], 0)], 0, where[3])
    sizes = np.nan_to_num(effect(tallies, np.array(part.rule.levels)[where[2]]))
    traits, positions = result._history.traits(), part.positions[series][where[0]]
    faults = pl.DataFrame(
        {
            "member": where[0],
            "stream": where[1],
            "test": where[2],
            "direction": directions,
            "code": np.where(directions, tallies["condition"], np.nan),
            "sign": np.sign(sizes),
            "fleet": traits.members[positions],
            "excess": np.abs(sizes) * tallies["n"],
            "size": np.abs(sizes) * tallies["n"] * traits.weights[positions],
            **{name: tallies[name].astype(np.int64) for name in _COUNTS},
        }
    ).filter(pl.col("sign") != 0)
    is_new = (pl.col("direction") > 0) | pl.struct("member", "stream", "test", "direction").is_first_distinct()
    return (faults.filter(is_new) if (directions != where[3]).any() else faults).with_columns(
        series=pl.lit(1, pl.Int64)
    )


def _merge(faults: pl.DataFrame) -> pl.DataFrame:
    return faults.group_by(_FAULT).agg(pl.sum("series", *_COUNTS), pl.col("excess", "size").round(6).sum().round(3))


def _labelled(result: "AuditResult", part: Part[AuditRule], tallies: pl.DataFrame) -> pl.DataFrame:
    """Add names for the positions of horizon, quantile, feature and condition."""
    rule, directions = part.rule, tallies["direction"].to_numpy()
    return tallies.with_columns(
        horizon=pl.Series(list(result._plan.schedule.steps))[tallies["stream"]],
        quantile=pl.Series(rule.levels)[tallies["test"]],
        feature=pl.Series(rule.directions)[directions],
        condition=result._conditions(directions, tallies["code"].to_numpy()),
    )


def _described(result: "AuditResult", part: Part[AuditRule], faults: pl.DataFrame) -> pl.DataFrame:
    columns = result.mapping.models[part.slot].items()
    names = pl.Series([forecast_name(level, name) for level, name in columns])
    rate = pl.when(pl.col("sign") > 0).then("below").otherwise("at_most") / pl.col("n")
    described = (
        _labelled(result, part, faults)
        .with_columns(forecast=names[faults["test"]], hit_rate=rate, n="rows", size=pl.col("size").round(3))
        .sort(~_IS_CLEAR, -pl.col("size"), *_FAULT)
        .with_columns(direction=_DIRECTION)
    )
    return Verdicts(result, part).with_group(described.select("fleet", *_COLUMNS.split()))


def leads(findings: pl.DataFrame) -> pl.DataFrame:
    """The findings, without slight and doubtful ones, or most of those that repeat at another quantile or horizon."""
    findings = findings.filter(_IS_CLEAR | (pl.col("size") >= _SLIGHT * pl.max("size")))
    return findings.filter(pl.int_range(pl.len()).over("feature", "condition", "direction") < _MOST_ALIKE)


def is_clustering(finding: Mapping[str, Any]) -> bool:
    """Whether it says that a forecast errs again as it did the time before."""
    if not finding["feature"].startswith(("previous_hit", "previous_error")):
        return False
    was_too_high = finding["condition"] in ("true", "low")
    return bool(was_too_high == (finding["direction"] == "too high"))


def sentence(finding: Mapping[str, Any], rule: AuditRule) -> tuple[str, str]:
    """What is wrong and where, and by how much."""
    level, share, is_high = finding["quantile"], finding["hit_rate"], finding["direction"] == "too high"
    is_marginal = finding["feature"] == MARGINAL
    when, there = ("", "") if is_marginal else (f" when {finding['feature']} is {finding['condition']}", " there")
    ahead = f" at horizon {finding['horizon']}" if len(rule.steps) > 1 else ""
    if share in (0, 1):
        size = f"it lies {'above' if is_high else 'below'} every outcome seen{there}"
    else:
        verb = "exceeds" if is_high else "covers"
        size = f"it {verb} {percent(share, level)} of outcomes{there} ({span(finding)}), not {100 * level:g}%"
    return f"{finding['forecast']} is {finding['direction']}{ahead}{when}", size


def extent(result: "AuditResult", part: Part[AuditRule], finding: Mapping[str, Any]) -> str:
    """Such as "in 412 of 1,115 series"."""
    total, group = len(part), result.mapping.group
    if group is not None:
        fleets = Verdicts(result, part)
        total = int(fleets.names(fleets.members).eq_missing(finding[group]).sum())
    counted = f"{finding['series']:,} of {total:,} series" + (
        "" if group is None else f" with {group} {finding[group]}"
    )
    if finding["scope"] == "series":
        return f"in {counted}"
    # A series reports only its worst condition of each feature, so others may lean that way too.
    is_exact = finding["feature"] == MARGINAL or finding["series"] == total
    return f"across the fleet ({'' if is_exact else 'at least '}{counted} lean that way)"


def span(finding: Mapping[str, Any]) -> str:
    return " to ".join(percent(finding[end], finding["quantile"]) for end in ("low", "high")).replace("%", "", 1)


def hit_rates(result: "AuditResult", part: Part[AuditRule], series: Array, stream: int, test: int) -> pl.DataFrame:
    """One test's hits under every condition, summed over these series, or over an even sample if they are many."""
    rule = part.rule.in_detail()
    work = part.reports["series"]["steps"][series].sum() + len(series) * (rule.report.itemsize // 16)
    series = series[:: 1 + int(work) // _MOST_STEPS]
    reports = result._history.again(part.slot, part.positions[series], rule)
    tallies = np.concatenate(
        [reports[name][:, stream, test][list(_COUNTS)].reshape(len(series), -1) for name in ("tests", "conditions")], 1
    )
    codes = np.column_stack([np.full(len(series), np.nan, "f4"), reports["conditions"]["condition"][:, stream, test]])
    directions = np.repeat(np.arange(len(rule.directions)), rule.series_breadths)
    rows = pl.DataFrame({name: tallies[name].astype(np.int64).ravel() for name in _COUNTS}).with_columns(
        stream=stream,
        test=test,
        direction=np.tile(directions, len(series)),
        code=codes.ravel(),
        sign=0,
        series=1,
        fleet=0,
        excess=0.0,
        size=0.0,
    )
    return _labelled(result, part, _of_series(part, _merge(rows.filter(pl.col("n") > 0))).sort("direction", "code"))
