"""Faults: what is wrong, where, in which direction and by how much.

Until they are described, faults are frames whose columns `horizon_index`, `level_index` and `feature_index` give
positions in the reports, `code` the condition, and `sign` the direction.
"""

import math

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._results.fleets import FleetResults
from .effects import all_totals, directions, totals_of
from .fleet import fleet_cells, fleet_faults, with_sums
from .intervals import with_intervals
from .job import AuditModel
from .tables import condition_labels

_FAULT = "fleet", "horizon_index", "level_index", "feature_index", "code", "sign"
_COLUMNS = (
    "forecast horizon quantile feature condition direction hit_rate low high n series size scope expected observed"
)
_COUNTS = "n", "below", "at_most"
#: See `effects.py`.
_SUMS = "expected", "observed"
#: Whether a finding's interval excludes its level.
IS_CLEAR = ((pl.col("low") > pl.col("expected")) | (pl.col("high") < pl.col("expected"))).fill_null(False)
#: A gap that is not proven is told from this many standard errors on, among up to this many fleets.
_STRIKING = 6.0
_MOST_FLEETS = 100
#: Entries of reports that are sifted at once.
_SLAB = 1 << 20
#: What `hits_by_condition` replays at most, in steps and in entries of reports.
_MOST_STEPS = 1 << 21


def findings_of(model: AuditModel) -> pl.DataFrame:
    """The faults of the flagged series, merged, and those of the flagged fleets."""
    return model.cached("findings", _findings)


def findings_of_series(model: AuditModel, series: int) -> pl.DataFrame:
    return _described(model, _of_series(model, _faults(model, np.array([series]))))


def faults_of_flagged(model: AuditModel) -> pl.DataFrame:
    """The faults of each flagged series, whose position is `member`."""
    flagged = np.flatnonzero(model.flagged)
    faults = _labelled(model, _faults(model, flagged))
    return faults.with_columns(member=flagged[faults["member"].to_numpy()])


def _findings(model: AuditModel) -> pl.DataFrame:
    flagged = np.flatnonzero(model.flagged)
    slabs = np.array_split(flagged, 1 + len(flagged) * model.reports["features"][0].size // _SLAB)
    own = _of_series(model, _merged(pl.concat(_merged(_faults(model, series)) for series in slabs)))
    fleets = FleetResults(model)
    cells = [fleet_faults(model, number, fleets) for number in fleets.flagged()]
    if not cells:
        return _described(model, own)

    shared = _of_fleets(model, pl.concat(cells), fleets)
    # A fault is told through its series if they are few and account for it, and otherwise through the fleet.
    both = own.join(shared, _FAULT, suffix="_fleet")
    is_local = (2 * pl.col("series") <= pl.col("members")) & (2 * pl.col("excess") >= pl.col("excess_fleet"))
    through_series = own.join(both.filter(~is_local), _FAULT, "anti")
    through_fleets = shared.join(both.filter(is_local), _FAULT, "anti").select(own.columns)
    return _described(model, pl.concat([through_series, through_fleets], how="vertical_relaxed"))


def largest_gap(model: AuditModel) -> pl.DataFrame:
    """Like a finding over all horizons, for the condition that is furthest off in a fleet that is not flagged.

    It is empty unless that would be far beyond chance if all rows were independent.
    """
    fleets = FleetResults(model)
    numbers = [number for number in fleets.ledgers if number not in fleets.flagged()]
    if not 0 < len(numbers) <= _MOST_FLEETS:
        return findings_of(model).clear()
    cells = pl.concat(fleet_cells(model, number, fleets) for number in numbers)
    place = "fleet", "level_index", "cell"
    weights = pl.col("rows").sqrt()
    overall = ((pl.col("deviations") * pl.col("sign") * weights).sum() / (weights**2).sum().sqrt()).over(place)
    cells = cells.with_columns(sign=overall.sign(), deviations=overall.abs()).filter(pl.col("deviations") >= _STRIKING)
    cells = cells.join(cells.sort("deviations", descending=True, maintain_order=True).head(1), place, "semi")
    if cells.is_empty():
        return findings_of(model).clear()
    cells = with_sums(model, cells, fleets.members == cells["fleet"][0])
    summed = pl.sum(*_COUNTS, *_SUMS, "rows", "excess")
    gap = cells.select(pl.first(*_FAULT), summed, low=0.0, high=1.0, series=0, size=0.0, scope=pl.lit("fleet"))
    return _described(model, gap.filter(pl.col("excess") > 0)).with_columns(horizon=None)


def _of_series(model: AuditModel, tallies: pl.DataFrame) -> pl.DataFrame:
    tallies = with_intervals(tallies, model.rule, tallies["series"].to_numpy(), len(model))
    return tallies.with_columns(rows="n", scope=pl.lit("series"))


def _of_fleets(model: AuditModel, cells: pl.DataFrame, fleets: FleetResults) -> pl.DataFrame:
    """Add the series in each fleet, those whose own worst condition and direction are the cell's, and its size."""
    members = fleets.members
    sizes = np.bincount(members)
    leaning = np.zeros(cells.height, np.int64)
    for (horizon, level, feature, code, sign), alike in cells.with_row_index().group_by(_FAULT[1:]):
        own = model.reports["features"][:, horizon, level, feature]
        has_condition = (own["condition"] == code) | (feature == 0)
        sizes_of_faults = totals_of(model.rule, model.reports, level, feature).effect[:, horizon]
        leans = has_condition & (np.sign(sizes_of_faults) == sign)
        by_fleet = np.bincount(members[leans], minlength=len(sizes))
        leaning[alike["index"].to_numpy()] = by_fleet[alike["fleet"].to_numpy()]
    weights = np.bincount(members, model.history.traits.weights[model.positions]) / np.maximum(sizes, 1)
    numbers = cells["fleet"].to_numpy()
    return cells.with_columns(
        series=leaning, members=sizes[numbers], size=cells["excess"] * weights[numbers], scope=pl.lit("fleet")
    )


def _faults(model: AuditModel, series: Array) -> pl.DataFrame:
    """A test speaks through its feature with the most evidence, and any other that adds much to the marginal."""
    whole = model.reports[series]
    reports = whole["features"]
    log_e = reports["log_e"]
    boundary = -math.log(model.rule.alpha)
    is_best = np.arange(log_e.shape[-1]) == log_e.argmax(-1)[..., None]
    is_strong = log_e >= np.minimum(log_e.max((1, 2, 3), keepdims=True), boundary)
    member, horizon, level, feature = np.nonzero(is_strong & (is_best | (log_e >= log_e[..., :1] + boundary)))
    tallies = reports[member, horizon, level, feature]
    # A condition that always holds, such as Saturday in weekly data, explains nothing.
    blamed = np.where(tallies["n"] == reports["n"][member, horizon, level, 0], 0, feature)
    _, expected, observed, effects = (
        values[member, horizon, level, feature] for values in all_totals(model.rule, whole)
    )
    effects = np.nan_to_num(effects)
    excess = np.abs(effects) * tallies["n"]
    traits = model.history.traits
    positions = model.positions[series][member]
    columns = {
        "member": member,
        "horizon_index": horizon,
        "level_index": level,
        "feature_index": blamed,
        "code": np.where(blamed, tallies["condition"], np.nan),
        "sign": np.sign(effects),
        "fleet": traits.members[positions],
        "expected": expected,
        "observed": observed,
        "excess": excess,
        "size": excess * traits.weights[positions],
        **{name: tallies[name].astype(np.int64) for name in _COUNTS},
    }
    faults = pl.DataFrame(columns).filter(pl.col("sign") != 0)
    if (blamed != feature).any():
        is_first = pl.struct("member", "horizon_index", "level_index", "feature_index").is_first_distinct()
        faults = faults.filter((pl.col("feature_index") > 0) | is_first)
    return faults.with_columns(series=pl.lit(1, pl.Int64))


def _merged(faults: pl.DataFrame) -> pl.DataFrame:
    # Sorting makes the sums the same in any order of the series.
    return faults.group_by(_FAULT).agg(pl.sum("series", *_COUNTS), pl.col(*_SUMS, "excess", "size").sort().sum())


def _labelled(model: AuditModel, faults: pl.DataFrame) -> pl.DataFrame:
    """Add the names of each fault's horizon, quantile, feature, condition and direction."""
    feature_indices = faults["feature_index"].to_numpy()
    return faults.with_columns(
        horizon=pl.Series(model.plan.horizons)[faults["horizon_index"]],
        quantile=pl.Series(model.rule.quantiles, dtype=pl.Float64)[faults["level_index"]],
        direction=directions(model.rule, faults["level_index"].to_numpy(), faults["sign"].to_numpy()),
        feature=pl.Series(model.rule.feature_names)[feature_indices],
        condition=condition_labels(model, feature_indices, faults["code"].to_numpy()),
    )


def _described(model: AuditModel, faults: pl.DataFrame) -> pl.DataFrame:
    """Faults as the table `findings` has them."""
    rule, claims = model.rule, faults["level_index"]
    is_counted = pl.col("level_index") < rule.counted
    hit_rate = pl.when(pl.col("sign") > 0).then("below").otherwise("at_most") / pl.col("n")
    described = _labelled(model, faults).with_columns(
        pl.when(is_counted).then(pl.col("low", "high")),
        forecast=pl.Series(rule.names)[claims],
        hit_rate=pl.when(is_counted).then(hit_rate),
        expected=pl.when(is_counted).then(pl.Series(rule.levels)[claims]).otherwise(pl.col("expected") / pl.col("n")),
        observed=pl.when(is_counted).then(hit_rate).otherwise(pl.col("observed") / pl.col("n")),
        n="rows",
        size=pl.col("size").round_sig_figs(9),
    )
    # Fleets are numbered as they came, so their names break ties.
    fleets = FleetResults(model)
    names = described["fleet"] if model.plan.mapping.group is None else fleets.names(described["fleet"])
    described = described.sort(~IS_CLEAR, -pl.col("size"), pl.lit(names), *_FAULT)
    return fleets.with_group(described.select("fleet", *_COLUMNS.split()))


def hits_by_condition(model: AuditModel, series: Array, horizon_index: int, level_index: int) -> pl.DataFrame:
    """One test's hits under every condition, summed over these series, or over an even sample if they are many."""
    rule = model.rule.listing_conditions()
    work = model.reports["series"]["steps"][series].sum() + len(series) * (rule.report.itemsize // 16)
    series = series[:: 1 + int(work) // _MOST_STEPS]
    reports = model.history.reports_by(model.rule_name, model.positions[series], rule)
    all_rows = reports["tests"][:, horizon_index, level_index]
    conditions = reports["conditions"][:, horizon_index, level_index]
    counts = {name: np.column_stack([all_rows[name], conditions[name]]).astype(np.int64).ravel() for name in _COUNTS}
    codes = np.column_stack([np.full(len(series), np.nan, "f4"), conditions["condition"]])
    feature_indices = np.repeat(np.arange(len(rule.feature_names)), rule.series_breadths)
    rows = pl.DataFrame(counts).with_columns(
        horizon_index=horizon_index,
        level_index=level_index,
        feature_index=np.tile(feature_indices, len(series)),
        code=codes.ravel(),
        sign=0,
        series=1,
        fleet=0,
        expected=0.0,
        observed=0.0,
        excess=0.0,
        size=0.0,
    )
    return _labelled(model, _of_series(model, _merged(rows.filter(pl.col("n") > 0))).sort("feature_index", "code"))
