"""The faults of whole fleets."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from ...._base.arrays import Array
from ...._core import BLANK
from ...._results.fleets import FleetResults
from ..conditions import BANDS, EXTREME, VERY_HIGH, VERY_LOW, banded_features, cell_codes, cell_features, is_condition
from ..effects import sums_along, totals_of
from ..fleet import cells_seen
from ..job import AuditModel
from ..scorecard import exact_sum
from .diagnosis import Account, Cells, diagnosis
from .faults import FAULT, over_horizons
from .ranges import with_ranges
from .timing import TIMING, History, dates_of, episode_in

#: A gap that is not proven is told from this many standard errors on.
_STRIKING = 6.0
#: What keeps a lesser account behind the one before it.
_STEP_BACK = 0.99
_ACCOUNTS = pl.Schema(
    dict.fromkeys(["level_index", "cell", "first", "last"], pl.Int64()) | {"sign": pl.Float64(), **TIMING}
)


def fleet_faults(model: AuditModel, fleets: FleetResults, number: int) -> pl.DataFrame:
    rows, by_claim = _cells(model, fleets, number)
    if len(model) == 1:
        # Its own bets have shown that there is a fault.
        by_claim = [cells._replace(is_proven=np.ones_like(cells.is_proven)) for cells in by_claim]
    accounts = [(claim, account) for claim, cells in enumerate(by_claim) for account in diagnosis(cells)]
    return _faults(model, fleets, number, _rows_of(model, rows, by_claim, accounts))


def largest_gap(model: AuditModel, fleets: FleetResults, number: int) -> pl.DataFrame:
    """The condition that is furthest off over all horizons, if that would be far beyond chance for independent rows."""
    rows, by_claim = _cells(model, fleets, number)
    deviations = np.array([cells.deviations for cells in by_claim])
    cell = int(np.abs(deviations).max(0).argmax())
    accounts = [
        (claim, Account(cell, 0, len(model.rule.steps) - 1, int(np.sign(deviation))))
        for claim, deviation in enumerate(deviations[:, cell])
        if abs(deviation) >= _STRIKING
    ]
    return _faults(model, fleets, number, _rows_of(model, rows, by_claim, accounts))


def _rows_of(
    model: AuditModel, rows: pl.DataFrame, by_claim: Sequence[Cells], accounts: Sequence[tuple[int, Account]]
) -> pl.DataFrame:
    """The rows under the condition of each of some accounts, which come with their claims."""
    dated = []
    for claim, account in accounts:
        history, level = by_claim[claim].history, model.rule.levels[claim]
        timing: tuple[float | None, ...] = None, None, None
        if episode := episode_in(history, account.cell, account.sign):
            timing = *dates_of(history, account.cell, episode), episode.effect * math.sqrt(level * (1 - level))
        dated.append((claim, *account, *timing))
    return rows.join(pl.DataFrame(dated, _ACCOUNTS, orient="row").with_row_index("place"), ["level_index", "cell"])


def _told_cells(model: AuditModel) -> tuple[pl.DataFrame, Array]:
    """The cells that a finding may name, and which of the core's cells each `cell` is the sum of.

    A flag has no bands, and a number has one more for its two tails together.
    """
    banded = banded_features(model)
    cells = pl.DataFrame({"feature_index": cell_features(model), "code": cell_codes(model)}).with_row_index("part")
    is_band = pl.col("part") >= model.rule.cells
    kept = cells.filter(~is_band | pl.col("feature_index").is_in(banded))
    tails = kept.filter(is_band, pl.col("code").is_in(pl.Series([VERY_LOW, VERY_HIGH], dtype=pl.Float32).implode()))
    told = pl.concat([kept, tails.with_columns(code=pl.lit(EXTREME, pl.Float32))])
    told = told.with_columns(
        pl.col("part").cast(pl.Int64), cell=pl.struct("feature_index", "code").rle_id().cast(pl.Int64)
    )
    parts = np.zeros((cells.height, told["cell"][-1] + 1))
    parts[told["part"], told["cell"]] = 1
    return told, parts


def _cells(model: AuditModel, fleets: FleetResults, number: int) -> tuple[pl.DataFrame, list[Cells]]:
    """A fleet's rows under every condition at each horizon: as a frame, and as arrays for each claim."""
    rule = model.rule
    fleet = fleets.ledgers[number].opened(rule)
    frame = cells_seen(fleet, len(fleets.ledgers))
    told, parts = _told_cells(model)

    def spread(values: pl.Expr) -> Array:
        array = np.zeros((len(rule.claims), len(rule.steps), len(parts)))
        array[*frame["level_index", "horizon_index", "cell"].to_numpy().T] = frame.select(values).to_series().to_numpy()
        return np.asarray(array @ parts)

    # The bets decide whether there is a fault, and for them a missing outcome is a tie.
    settled, effect, boundary = pl.col("rows") + pl.col("missing"), pl.col("effect"), -math.log(rule.alpha)
    rows, excess = spread(settled), spread(effect.sign() * pl.col("deviations") * settled.sqrt())
    proofs = [
        spread((pl.col(by_runs) >= boundary) | ((pl.col("log_e") >= boundary) & (effect * sign > 0))) > 0
        for by_runs, sign in (("log_e_too_high", 1), ("log_e_too_low", -1))
    ]
    is_proven = np.stack(proofs, 1)

    stretches = fleet.history()
    sums = np.array([[stretch["rows"], *stretch["excess"]] for stretch in stretches])
    histories = sums.reshape(-1, 3, len(parts), len(rule.claims)).transpose(3, 1, 0, 2) @ parts

    features, codes = (
        column.to_numpy() for column in told.unique("cell", maintain_order=True)["feature_index", "code"]
    )
    is_number = np.isin(features, rule.numbers)
    kinds = features, is_number, np.isin(codes, BANDS), rule.pairs
    by_claim = [
        Cells(rows[claim], excess[claim], is_proven[claim], History(stretches, history[0], history[1:]), *kinds)
        for claim, history in enumerate(histories)
    ]
    frame = frame.rename({"cell": "part"}).join(told, "part")
    return frame.with_columns(n="rows", excess=effect * settled), by_claim


def _faults(model: AuditModel, fleets: FleetResults, number: int, cells: pl.DataFrame) -> pl.DataFrame:
    """Add up the cells of each account. Its interval is the mean of theirs, since all hold together."""
    is_member = fleets.members == number
    cells = _with_sums(model, cells.filter(pl.col("horizon_index").is_between("first", "last")), is_member)
    weight = exact_sum(model.history.traits.weights[model.positions][is_member]) / max(int(is_member.sum()), 1)
    cells = cells.with_columns(fleet=pl.lit(number, pl.UInt32), size=pl.col("excess") * weight)
    ends = (pl.col("low", "high") * pl.col("n")).sort().sum() / pl.sum("n")
    faults = cells.group_by(*FAULT, span=pl.struct("first", "last")).agg(
        *over_horizons(), ends, pl.first(*TIMING, "place")
    )
    faults = faults.drop("span").filter(pl.col("excess") > 0)
    faults = _with_priority(faults)
    leaning = [_leaning(model, is_member, fault) for fault in faults.iter_rows(named=True)]
    return with_ranges(model, faults, np.flatnonzero(is_member)).with_columns(
        series=pl.Series(leaning, dtype=pl.Int64), members=int(is_member.sum()), scope=pl.lit("fleet")
    )


def _with_priority(faults: pl.DataFrame) -> pl.DataFrame:
    """A broad condition that only goes with the cause may hold more misses. It still comes after the clearer one."""
    is_part = (pl.col("feature_index") > 0) | (pl.col("last") - pl.col("first") < (pl.max("last") - pl.min("first")))
    rivals = "level_index", "sign", is_part
    least = pl.col("size").cum_min().over(rivals) * _STEP_BACK ** pl.int_range(pl.len()).over(rivals)
    return faults.sort("place").with_columns(priority=least).drop("place")


def _with_sums(model: AuditModel, cells: pl.DataFrame, is_member: Array) -> pl.DataFrame:
    """Give the cells of measured claims their sums over the fleet's series, and their excess in their own units."""
    rule = model.rule
    totals = np.zeros((2, cells.height))
    is_counted = pl.col("level_index") < rule.counted
    measured = cells.with_row_index().filter(~is_counted)[
        "index", "horizon_index", "level_index", "feature_index", "part"
    ]
    codes = cell_codes(model)
    for row, horizon, claim, feature, part in measured.rows():
        code = codes[part]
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
    has_condition = is_condition(reports["features"]["condition"][:, :, claim, feature], fault["code"]) | (feature == 0)
    excess = np.where(has_condition, np.nan_to_num(totals.effect) * totals.n, 0)[:, horizons].sum(1)
    return int((np.sign(excess) == fault["sign"]).sum())
