"""What an audit's result says about its fleets."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._base.words import first_few, percent, plural
from ..._core import Fleet
from ..._results.fleets import FleetResults
from .effects import effect
from .job import AuditModel
from .latest import rate_of
from .ledger import AuditLedger
from .rule import interval_name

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
                yield "  Its misses come in waves, which may cancel out, so the fleet itself raises no alarm."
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
    cells = cells_seen(fleet, 1).filter(pl.col("level_index") < rule.counted, cell=0)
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


def cells_seen(fleet: Fleet, fleets: int) -> pl.DataFrame:
    return pl.DataFrame(fleet.cells(fleets), _CELLS).filter(pl.col("rows") > 0)
