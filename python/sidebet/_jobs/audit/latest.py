"""A fleet's latest period beside the usual, so that an outage shows on its first day, before it can be proven."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ..._results.fleets import FleetResults
from .job import AuditModel
from .rule import interval_name

_LATEST = pl.Schema(
    {"fleet": pl.Int64, "forecast": pl.String, "period": pl.Int64, "n": pl.Int64}
    | dict.fromkeys(["expected", "observed", "usual"], pl.Float64)
)


def latest_table(model: AuditModel) -> pl.DataFrame:
    fleets = FleetResults(model)
    names = model.rule.names
    rows = []
    for number, ledger in fleets.ledgers.items():
        latest = ledger.opened(model.rule).latest() or {"coverage": [], "usual": []}
        for at, (now, usual) in enumerate(zip(latest["coverage"], latest["usual"], strict=True)):
            name = names[at] if at < len(names) else interval_name(now["level"])
            if now["rows"] and not model.rule.counted <= at < len(names):
                rows.append((number, name, latest["date"], now["rows"], now["level"], rate_of(now), rate_of(usual)))
    table = pl.DataFrame(rows, _LATEST, orient="row")
    return fleets.by_group(table.with_columns(model.plan.times(table["period"].to_numpy(), "period")))


def rate_of(coverage: Mapping[str, Any]) -> float | None:
    """The share covered, given a `Coverage` of the crate. Ties count for whatever brings it nearest to the level."""
    if not (rows := coverage["rows"]):
        return None
    return float(np.clip(coverage["level"], coverage["inside"] / rows, coverage["covered"] / rows))
