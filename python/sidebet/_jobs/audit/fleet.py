"""What an audit's result says about its fleets."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.words import first_few, percent, plural
from ..._core import BLANK, Fleet
from ..._results.fleets import FleetResults
from .effects import effect, sums_along
from .job import AuditModel
from .latest import rate_of
from .ledger import AuditLedger
from .rule import interval_name
from .scorecard import exact_sum

#: A condition is named beside a fault of all rows only if its own is this many times as large.
_STANDS_OUT = 1.5
#: A fault of all rows is not told if a condition that stands out has this share of it.
_ACCOUNTS_FOR = 0.85
#: A run bet spans horizons and quantiles. Its fault is put down to those that are this many standard errors off.
_DEVIATIONS = 3.0
#: With fewer runs than this, even a gross fault may have no verdict.
_FEW_RUNS = 8
#: The fields of `CellReport` in the crate.
_CELLS = pl.Schema(
    dict.fromkeys(["horizon_index", "level_index", "cell", "rows", "below", "at_most", "missing"], pl.Int64())
    | dict.fromkeys(["effect", "deviations", "low", "high", "log_e", "log_e_too_high", "log_e_too_low"], pl.Float64())
)


def fleet_verdict(model: AuditModel) -> Iterator[str]:
    fleets = FleetResults(model)
    own = fleets.ledgers
    wrong = fleets.flagged()
    if len(own) > 1:
        listed = f": {first_few(fleets.names(wrong).sort().to_list())}" if wrong else ""
        yield f"Taken together, the series are wrong in {len(wrong):,} of {len(own):,} groups{listed}."
        if waves := len(wrong) - len(fleets.alarming()):
            yield f"In {waves:,} of those, the fault has passed or may be just waves of misses, so there is no alarm."
    elif own:
        (ledger,) = own.values()
        since = model.when(ledger.crossed_at[0])
        if wrong and ledger.standing[0] > 0:
            yield f"Taken together, the series are wrong: the fleet was rejected at {since}."
            if not fleets.alarming():
                yield "  Its misses come in waves that its past foretells. They may cancel out, so there is no alarm."
        elif since:
            yield (
                f"The fleet was rejected at {since}, but its evidence has faded. "
                "Either the fault has passed, or misses come in waves across the series."
            )
        else:
            yield "No evidence against the fleet as a whole."
            yield from _outlook(model, ledger)
    if len(wrong) < max(len(own), 1):
        yield from fleets.handicaps()


def _outlook(model: AuditModel, ledger: AuditLedger) -> Iterator[str]:
    """What a fleet's runs show, if they are too few for a verdict."""
    fleet = ledger.opened(model.rule)
    outlook = fleet.outlook()
    if outlook is None or (outlook["correlation"] is None and outlook["runs"] >= _FEW_RUNS):
        return
    seen = list(_rates_seen(model, fleet))
    if not seen:
        return
    yield f"With only {plural(outlook['runs'], 'run')} to bet on, that says little. So far {' and '.join(seen)}."
    if outlook["correlation"] is not None:
        correlation = outlook["correlation"]
        yield f"  That is beyond chance unless the series' errors have a correlation above {correlation:.2f}."
        if outlook["runs_needed"] is not None:
            yield f"  If it goes on like this, a verdict will take about {outlook['runs_needed']} runs in all."


def _rates_seen(model: AuditModel, fleet: Fleet) -> Iterator[str]:
    """The coverage of the central interval, and of the counted claim that is furthest off, over all horizons."""
    rule = model.rule
    if (interval := fleet.coverage()) is not None:
        yield f"{interval_name(interval['level'])} covers {percent(rate_of(interval) or 0)} of outcomes"
    cells = _cells_seen(fleet, 1).filter(pl.col("level_index") < rule.counted, cell=0)
    cells = cells.group_by("level_index").agg(pl.sum("below", "at_most"), n=pl.sum("rows")).sort("level_index")
    if cells.is_empty():
        return
    levels = np.array(rule.levels)[cells["level_index"].to_numpy()]
    sizes = effect({column.name: column.to_numpy() for column in cells}, levels)
    worst = int(np.argmax(sizes**2 / (levels * (1 - levels))))
    claim = cells["level_index"][worst]
    rate = percent(levels[worst] + sizes[worst], levels[worst])
    verb = "covers" if rule.quantiles[claim] is None else "lies above"
    yield f"{rule.names[claim]} {verb} {rate} of outcomes, where {100 * levels[worst]:g}% is right"


def _cells_seen(fleet: Fleet, fleets: int) -> pl.DataFrame:
    return pl.DataFrame(fleet.cells(fleets), _CELLS).filter(pl.col("rows") > 0)


def fleet_cells(model: AuditModel, number: int, fleets: FleetResults) -> pl.DataFrame:
    """A fleet's rows under every condition, for each claim and horizon."""
    rule = model.rule
    cells = _cells_seen(fleets.ledgers[number].opened(rule), len(fleets.ledgers))
    cell = cells["cell"].to_numpy()
    feature_indices = np.repeat(np.arange(len(rule.breadths)), rule.breadths)[cell]
    return cells.with_columns(
        n="rows",
        fleet=pl.lit(number, pl.UInt32),
        feature_index=feature_indices,
        code=cell_codes(model)[cell],
        sign=pl.col("effect").sign(),
        # The bets decide whether there is a fault, and for them a missing outcome is a tie.
        excess=pl.col("effect").abs() * (pl.col("rows") + pl.col("missing")),
        is_number=np.array([False, *(not feature.levels for feature in rule.features)])[feature_indices],
    )


def fleet_faults(model: AuditModel, number: int, fleets: FleetResults) -> pl.DataFrame:
    """The conditions under which a fleet shows a fault."""
    cells = fleet_cells(model, number, fleets)
    test = "horizon_index", "level_index"
    is_marginal = pl.col("cell") == 0
    effect_overall = pl.col("effect").filter(is_marginal).first().over(test)
    stands_out = is_marginal | (pl.col("effect").abs() > _STANDS_OUT * pl.col("sign") * effect_overall)
    # One side of a number is mostly the mirror of the other, so only the one that is further off is named.
    is_worse_side = pl.col("deviations").rank("ordinal", descending=True).over(*test, "feature_index") == 1
    boundary = -math.log(model.rule.alpha)
    log_e_by_runs = pl.when(pl.col("sign") > 0).then("log_e_too_high").otherwise("log_e_too_low")
    is_shown = (pl.col("log_e") >= boundary) | ((log_e_by_runs >= boundary) & (pl.col("deviations") >= _DEVIATIONS))
    faults = cells.filter(is_shown, stands_out, pl.col("sign") != 0, is_worse_side | ~pl.col("is_number"))
    largest_part = pl.col("excess").filter(~is_marginal).max().over(*test, "sign").fill_null(0)
    faults = faults.filter(~is_marginal | (largest_part < _ACCOUNTS_FOR * pl.col("excess")))
    return with_sums(model, faults, fleets.members == number).filter(pl.col("excess") > 0)


def with_sums(model: AuditModel, faults: pl.DataFrame, is_member: Array) -> pl.DataFrame:
    """Give the faults of measured claims their sums over the fleet's series, and their excess in their own units."""
    rule = model.rule
    totals = np.zeros((2, faults.height))
    measured = faults.with_row_index().filter(pl.col("level_index") >= rule.counted)
    for row, horizon, claim, feature, code in measured[
        "index", "horizon_index", "level_index", "feature_index", "code"
    ].rows():
        sums = sums_along(rule, model.reports, claim, feature)[is_member, horizon]
        if math.isinf(code):
            sums = sums[(sums["condition"] >= rule.breadths[feature] - 1) & (sums["condition"] != BLANK)]
        elif feature:
            sums = sums[sums["condition"] == code]
        totals[:, row] = exact_sum(sums["expected"]), exact_sum(sums["observed"])
    excess = (pl.col("expected") - pl.col("observed")) * pl.col("sign")
    is_counted = pl.col("level_index") < rule.counted
    faults = faults.with_columns(expected=totals[0], observed=totals[1])
    return faults.with_columns(excess=pl.when(is_counted).then("excess").otherwise(excess))


def cell_codes(model: AuditModel) -> Array:
    """The code of each cell's condition. The last place of a category with too many labels is shared."""
    codes = [math.nan]
    for breadth, labels in zip(model.rule.breadths[1:], model.plan.labels.values(), strict=True):
        codes += [*range(breadth - 1), breadth - 1 if len(labels) <= breadth else math.inf]
    return np.array(codes, "f4")
