"""What an audit's result says about its fleets."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.words import first_few, forecast_name, percent, plural
from ..._core import Fleet
from ..._results.fleets import FleetResults
from .job import AuditModel
from .latest import rate_of
from .ledger import AuditLedger
from .rule import effect

#: A condition is named beside a fault of all rows only if its own is this many times as large.
_STANDS_OUT = 1.5
#: A run bet spans horizons and quantiles. Its fault is put down to those that are this many standard errors off.
_DEVIATIONS = 3.0
#: With fewer runs than this, even a gross fault may have no verdict.
_FEW_RUNS = 8
#: The fields of `CellReport` in the crate.
_CELLS = pl.Schema(
    dict.fromkeys(["horizon_index", "level_index", "cell", "rows", "below", "at_most", "missing"], pl.Int64())
    | dict.fromkeys(["low", "high", "log_e", "log_e_too_high", "log_e_too_low"], pl.Float64())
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
    """The coverage of the central interval, and of the quantile that is furthest off, over all horizons."""
    if (interval := fleet.coverage()) is not None:
        yield f"the {100 * interval['level']:g}% interval covers {percent(rate_of(interval) or 0)} of outcomes"
    cells = _cells_seen(fleet, 1).filter(cell=0).group_by("level_index").agg(pl.sum("rows", "below", "at_most"))
    if cells.is_empty():
        return
    cells = cells.sort("level_index")
    levels = np.array(model.rule.levels)[cells["level_index"].to_numpy()]
    sizes = effect(_tallies(cells), levels)
    worst = int(np.argmax(sizes**2 / (levels * (1 - levels))))
    name = forecast_name(levels[worst], model.plan.mapping.models[model.rule_name][levels[worst]])
    rate = percent(levels[worst] + sizes[worst], levels[worst])
    yield f"{name} lies above {rate} of outcomes, where {100 * levels[worst]:g}% is right"


def _cells_seen(fleet: Fleet, fleets: int) -> pl.DataFrame:
    return pl.DataFrame(fleet.cells(fleets), _CELLS).filter(pl.col("rows") > 0)


def _tallies(cells: pl.DataFrame, ties: pl.Series | int = 0) -> dict[str, Array]:
    counts = {"n": cells["rows"] + ties, "below": cells["below"], "at_most": cells["at_most"] + ties}
    return {name: column.to_numpy() for name, column in counts.items()}


def fleet_cells(model: AuditModel, number: int, fleets: FleetResults) -> pl.DataFrame:
    """A fleet's hits under every condition, and whether each shows a fault."""
    rule = model.rule
    cells = _cells_seen(fleets.ledgers[number].opened(rule), len(fleets.ledgers))
    cell = cells["cell"].to_numpy()
    levels = np.array(rule.levels)[cells["level_index"].to_numpy()]
    # The bets decide whether there is a fault, and for them a missing outcome is a tie.
    settled = _tallies(cells, cells["missing"])
    sizes = effect(settled, levels)
    feature_indices = np.repeat(np.arange(len(rule.breadths)), rule.breadths)[cell]
    cells = cells.with_columns(
        n="rows",
        fleet=pl.lit(number, pl.UInt32),
        feature_index=feature_indices,
        code=cell_codes(model)[cell],
        effect=sizes,
        sign=np.sign(sizes),
        excess=np.abs(sizes) * settled["n"],
        deviations=np.abs(sizes) * np.sqrt(settled["n"] / (levels * (1 - levels))),
        is_number=np.array([False, *(not feature.levels for feature in rule.features)])[feature_indices],
    )

    test = "horizon_index", "level_index"
    is_marginal = pl.col("cell") == 0
    effect_overall = pl.col("effect").filter(is_marginal).first().over(test)
    stands_out = is_marginal | (pl.col("effect").abs() > _STANDS_OUT * pl.col("sign") * effect_overall)
    # One side of a number is mostly the mirror of the other, so only the one that is further off is named.
    is_worse_side = pl.col("deviations").rank("ordinal", descending=True).over(*test, "feature_index") == 1
    boundary = -math.log(rule.alpha)
    log_e_by_runs = pl.when(pl.col("sign") > 0).then("log_e_too_high").otherwise("log_e_too_low")
    is_shown = (pl.col("log_e") >= boundary) | ((log_e_by_runs >= boundary) & (pl.col("deviations") >= _DEVIATIONS))
    return cells.with_columns(
        is_fault=is_shown & stands_out & (pl.col("sign") != 0) & (is_worse_side | ~pl.col("is_number"))
    )


def cell_codes(model: AuditModel) -> Array:
    """The code of each cell's condition. The last place of a category with too many labels is shared."""
    codes = [math.nan]
    for breadth, labels in zip(model.rule.breadths[1:], model.plan.labels.values(), strict=True):
        codes += [*range(breadth - 1), breadth - 1 if len(labels) <= breadth else math.inf]
    return np.array(codes, "f4")
