"""What an audit's result says about its fleets."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._base.words import first_few
from ..._results.fleets import FleetResults
from .job import AuditModel
from .ledger import AuditLedger
from .rule import effect

#: A condition is named beside a fault of all rows only if its own is this many times as large.
_STANDS_OUT = 1.5


def fleet_verdict(model: AuditModel) -> Iterator[str]:
    fleets = FleetResults(model)
    own = fleets.ledgers
    wrong = fleets.flagged()
    if model.plan.mapping.group is not None and own:
        listed = f": {first_few(fleets.names(wrong).sort().to_list())}" if wrong else ""
        yield f"Taken together, the series are wrong in {len(wrong):,} of {len(own):,} groups{listed}."
    elif own:
        (ledger,) = own.values()
        since = model.when(ledger.crossed_at[0])
        if wrong:
            yield f"Taken together, the series are wrong: the fleet was rejected at {since}."
        elif since:
            yield f"The fleet was rejected at {since}, but its evidence has faded."
        else:
            yield "No evidence against the fleet as a whole."
    if len(wrong) < max(len(own), 1):
        yield from fleets.handicaps()


def fleet_cells(model: AuditModel, number: int, ledger: AuditLedger) -> pl.DataFrame:
    """A fleet's hits under every condition, with each date's mean as one row, and whether each shows a fault."""
    rule = model.rule
    levels = np.array(rule.levels)
    feature_indices = np.repeat(np.arange(len(rule.breadths)), rule.breadths)
    sizes = [1, *map(len, model.plan.labels.values())]
    codes = np.concatenate(
        [
            [*range(breadth - 1), breadth - 1 if size <= breadth else np.inf]
            for breadth, size in zip(rule.breadths, sizes, strict=True)
        ]
    )
    tallies = {
        "n": ledger.dates,
        "below": (ledger.edges[-1, :, 0] + ledger.dates * (levels + rule.tolerance)).round(9),
        "at_most": (ledger.edges[-1, :, 1] + ledger.dates * (levels - rule.tolerance)).round(9),
    }
    size = np.nan_to_num(effect(tallies, levels))
    stands_out = (feature_indices == 0)[:, None] | (np.abs(size) > _STANDS_OUT * np.sign(size) * size[:, :1])
    horizon, cell, level = np.indices(size.shape).reshape(3, -1)
    columns = {
        # The bets decide whether there is a fault, and the outcomes seen give its rate.
        "n": ledger.seen[:, 0],
        "below": ledger.seen[:, 1].round(9),
        "at_most": ledger.seen[:, 2].round(9),
        "rows": ledger.seen[:, 3].astype(np.int64),
        "sign": np.sign(size),
        "excess": np.abs(size) * ledger.counts[-1, :, 0],
        "is_fault": stands_out & (size != 0) & (ledger.log_e >= -math.log(rule.alpha)),
    }
    where = {
        "horizon_index": horizon,
        "level_index": level,
        "feature_index": feature_indices[cell],
        "code": np.where(cell, codes[cell], np.nan).astype("f4"),
    }
    frame = pl.DataFrame(where | {name: values.ravel() for name, values in columns.items()})
    # One side of a number is mostly the mirror of the other, so only the one that is further off is named.
    is_number = pl.Series([False, *(not feature.levels for feature in rule.features)])[frame["feature_index"]]
    surprise = (
        (pl.col("excess") ** 2 / pl.col("rows").clip(1))
        .rank("ordinal", descending=True)
        .over("horizon_index", "level_index", "feature_index")
    )
    frame = frame.with_columns(is_fault=pl.col("is_fault") & (~is_number | (surprise == 1)))
    return frame.filter(pl.col("rows") > 0).with_columns(fleet=pl.lit(number, pl.UInt32))
