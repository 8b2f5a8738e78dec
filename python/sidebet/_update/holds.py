"""Which rows `wait=` holds back, because an earlier one may yet come."""

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.columns import is_present
from .._panel.table import Table
from .recent import DEPTH, Recent

#: A gap this many times a series' shortest has room for a missing step. Months and clock changes stay below it.
_ROOMY = 1.5


def with_outcomes_held(table: Table, recent: Recent, positions: Array, wait: int) -> Table:
    """Hide from the core the outcomes of the rows that are held. `positions` are those of the table's series."""
    outcomes, *others = table.columns
    is_known = is_present(outcomes.column).to_numpy()
    is_held = _held(recent, table.spread(positions), table.ticks, is_known, wait)
    hidden = outcomes.column.to_frame().select(pl.when(pl.Series(~is_held)).then(pl.first())).to_series()
    return table.reading(table.horizon, [outcomes._replace(column=hidden), *others])


def _held(recent: Recent, positions: Array, times: Array, is_known: Array, wait: int) -> Array:
    """Whether each row lies at or after a hole that at most `wait` later outcomes have passed.

    A hole is a forecast with no outcome, or room for a whole step. Until a series has more than `wait` gaps its
    spacing is unknown, so there may be room anywhere.
    """
    rows = pl.DataFrame({"series": positions, "time": times, "known": is_known})
    old = np.unique(positions[positions < len(recent.steps)])
    past = pl.DataFrame(
        {"series": old.repeat(DEPTH), "time": recent.times[old].ravel(), "before": recent.steps[old].repeat(DEPTH)}
    )
    past = past.filter(pl.col("time") != NEVER).with_columns(known=True)
    steps = rows.group_by("series", "time").agg(pl.col("known").any())
    steps = pl.concat([past, steps], how="diagonal_relaxed").sort("series", "time")

    is_new = pl.col("before").is_null()
    known = pl.col("known")
    gap = pl.col("gap")
    steps = steps.with_columns(
        gap=pl.col("time").diff().over("series"), later=known.cum_sum(reverse=True).over("series")
    )
    is_young = (pl.col("before").max().fill_null(0) + (is_new & known).sum()).over("series") <= wait + 1
    is_hole = ~known | is_young | (gap > _ROOMY * gap.min().over("series")).fill_null(True)
    holes = steps.filter(is_new & is_hole & (pl.col("later") <= wait)).group_by("series").agg(hole=pl.min("time"))
    joined = rows.join(holes, "series", "left", maintain_order="left")
    return (joined["time"] >= joined["hole"]).fill_null(False).to_numpy()
