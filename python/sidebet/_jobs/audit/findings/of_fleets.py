"""The faults of whole fleets."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from ...._base.arrays import Array
from ...._core import BLANK
from ...._results.fleets import FleetResults
from ..effects import sums_along, totals_of
from ..fleet import cell_codes, cells_seen
from ..job import AuditModel
from ..scorecard import exact_sum
from .diagnosis import Account, Cells, diagnosis
from .faults import FAULT, over_horizons

#: A gap that is not proven is told from this many standard errors on.
_STRIKING = 6.0
_ACCOUNTS = pl.Schema(dict.fromkeys(["level_index", "cell", "first", "last"], pl.Int64()) | {"sign": pl.Float64()})


def fleet_faults(model: AuditModel, fleets: FleetResults, number: int) -> pl.DataFrame:
    rows, by_claim = _cells(model, fleets, number)
    accounts = [(claim, *account) for claim, cells in enumerate(by_claim) for account in diagnosis(cells)]
    return _faults(model, fleets, number, _rows_of(rows, accounts))


def largest_gap(model: AuditModel, fleets: FleetResults, number: int) -> pl.DataFrame:
    """The condition that is furthest off over all horizons, if that would be far beyond chance for independent rows."""
    rows, by_claim = _cells(model, fleets, number)
    deviations = np.array([cells.excess.sum(0) / np.sqrt(np.maximum(cells.rows.sum(0), 1)) for cells in by_claim])
    claim, cell = map(int, np.unravel_index(np.abs(deviations).argmax(), deviations.shape))
    account = Account(cell, 0, len(model.rule.steps) - 1, int(np.sign(deviations[claim, cell])))
    accounts = [(claim, *account)] if abs(deviations[claim, cell]) >= _STRIKING else []
    return _faults(model, fleets, number, _rows_of(rows, accounts))


def _rows_of(rows: pl.DataFrame, accounts: Sequence[tuple[int, ...]]) -> pl.DataFrame:
    """The rows under each account's condition. An account here begins with its claim."""
    return rows.join(pl.DataFrame(accounts, _ACCOUNTS, orient="row"), ["level_index", "cell"])


def _cells(model: AuditModel, fleets: FleetResults, number: int) -> tuple[pl.DataFrame, list[Cells]]:
    """A fleet's rows under every condition at each horizon: as a frame, and as arrays for each claim."""
    rule = model.rule
    frame = cells_seen(fleets.ledgers[number].opened(rule), len(fleets.ledgers))

    def spread(values: pl.Expr) -> Array:
        array = np.zeros((len(rule.claims), len(rule.steps), rule.cells))
        array[*frame["level_index", "horizon_index", "cell"].to_numpy().T] = frame.select(values).to_series().to_numpy()
        return array

    # The bets decide whether there is a fault, and for them a missing outcome is a tie.
    settled, effect, boundary = pl.col("rows") + pl.col("missing"), pl.col("effect"), -math.log(rule.alpha)
    rows, excess = spread(settled), spread(effect.sign() * pl.col("deviations") * settled.sqrt())
    is_proven = [
        spread((pl.col(by_runs) >= boundary) | ((pl.col("log_e") >= boundary) & (effect * sign > 0))) > 0
        for by_runs, sign in (("log_e_too_high", 1), ("log_e_too_low", -1))
    ]
    features = np.repeat(np.arange(len(rule.breadths)), rule.breadths)
    is_number = np.array([False, *(not feature.levels for feature in rule.features)])[features]
    by_claim = zip(rows, excess, np.stack(is_proven, 1), strict=True)
    cell = frame["cell"].to_numpy()
    frame = frame.with_columns(
        n="rows", excess=effect * settled, feature_index=features[cell], code=cell_codes(model)[cell]
    )
    return frame, [Cells(own[0], own[1], own[2], features, is_number, rule.pairs) for own in by_claim]


def _faults(model: AuditModel, fleets: FleetResults, number: int, cells: pl.DataFrame) -> pl.DataFrame:
    """Add up the cells of each account. Its interval is the mean of theirs, since all hold together."""
    is_member = fleets.members == number
    cells = _with_sums(model, cells.filter(pl.col("horizon_index").is_between("first", "last")), is_member)
    weight = exact_sum(model.history.traits.weights[model.positions][is_member]) / max(int(is_member.sum()), 1)
    cells = cells.with_columns(fleet=pl.lit(number, pl.UInt32), size=pl.col("excess") * weight)
    ends = (pl.col("low", "high") * pl.col("n")).sort().sum() / pl.sum("n")
    faults = cells.group_by(*FAULT, span=pl.struct("first", "last")).agg(*over_horizons(), ends).drop("span")
    faults = faults.filter(pl.col("excess") > 0)
    leaning = [_leaning(model, is_member, fault) for fault in faults.iter_rows(named=True)]
    return faults.with_columns(
        series=pl.Series(leaning, dtype=pl.Int64), members=int(is_member.sum()), scope=pl.lit("fleet")
    )


def _with_sums(model: AuditModel, cells: pl.DataFrame, is_member: Array) -> pl.DataFrame:
    """Give the cells of measured claims their sums over the fleet's series, and their excess in their own units."""
    rule = model.rule
    totals = np.zeros((2, cells.height))
    is_counted = pl.col("level_index") < rule.counted
    measured = cells.with_row_index().filter(~is_counted)[
        "index", "horizon_index", "level_index", "feature_index", "code"
    ]
    for row, horizon, claim, feature, code in measured.rows():
        sums = sums_along(rule, model.reports, claim, feature)[is_member, horizon]
        if math.isinf(code):
            sums = sums[(sums["condition"] >= rule.breadths[feature] - 1) & (sums["condition"] != BLANK)]
        elif feature:
            sums = sums[sums["condition"] == code]
        totals[:, row] = exact_sum(sums["expected"]), exact_sum(sums["observed"])
    excess = pl.when(is_counted).then("excess").otherwise(pl.col("expected") - pl.col("observed"))
    return cells.with_columns(expected=totals[0], observed=totals[1]).with_columns(excess=excess * pl.col("sign"))


def _leaning(model: AuditModel, is_member: Array, fault: dict[str, int]) -> int:
    """How many series are off that way, over the horizons at which it is their feature's worst condition."""
    claim, feature, horizons = fault["level_index"], fault["feature_index"], np.s_[fault["first"] : fault["last"] + 1]
    reports = model.reports if is_member.all() else model.reports[is_member]
    totals = totals_of(model.rule, reports, claim, feature)
    has_condition = (reports["features"]["condition"][:, :, claim, feature] == fault["code"]) | (feature == 0)
    excess = np.where(has_condition, np.nan_to_num(totals.effect) * totals.n, 0)[:, horizons].sum(1)
    return int((np.sign(excess) == fault["sign"]).sum())
