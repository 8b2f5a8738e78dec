"""What is noted of the rows of a batch once they have been played, and which of them leave the window."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.columns import is_present
from .._panel.gaps import Gaps
from .._schema.forecast_rows import REISSUED
from .._schema.ids import is_among
from .._schema.zeros import TAKEN_AS_ZERO
from .batch import ROW, Batch
from .fleet.traits import weight_sums
from .part import Part
from .window.clock import Steps
from .window.marks import Marked, marks_of
from .window.order import POSITION, repeats
from .window.reasons import NEW_HORIZON, REPEATED
from .window.types import stacked


def counts_of(batch: Batch, is_gone: Array) -> Counter[str]:
    """Count the played rows that were treated specially, and the rows of the window that `is_gone` and had no place."""
    table = batch.table
    rows = table.frame[ROW].to_numpy()
    is_unplaced = is_gone.copy()
    is_unplaced[rows] = False
    schedule = batch.plan.schedule
    counts = Counter({REISSUED: min(schedule.reissued, int(is_unplaced.sum()))})
    counts[NEW_HORIZON] = int(is_unplaced.sum()) - counts[REISSUED]
    if batch.plan.job.request.missing == "zero":
        was_missing = ~is_present(batch.window[batch.plan.mapping.outcome]).to_numpy()[rows]
        is_zero = table.columns[0].values() == 0
        counts[TAKEN_AS_ZERO] = int((was_missing & is_zero & batch.is_played).sum())
    if table.keys.horizon is None:
        counts[REPEATED] = int((batch.is_copy & batch.is_played).sum())
    return counts


def gaps_in(batch: Batch) -> Gaps:
    """What the played rows show of whether zeros are left out."""
    if not batch.is_played.any():
        return Gaps()
    settled = batch.part.standing["settled"].to_numpy()
    return Gaps.of(batch.plan.job.request, batch.plan.mapping, batch.table, batch.is_played, settled)


def history_after(batch: Batch) -> pl.DataFrame:
    """The part's history, with the played rows of the series in `keep_paths`."""
    part, mapping = batch.part, batch.plan.mapping
    wanted = batch.plan.job.options.keep_paths
    if wanted is None or wanted is False or not batch.is_played.any():
        return part.history
    is_kept = np.ones(len(part), bool) if wanted is True else is_among(part.series[list(mapping.series)], wanted)
    rows = batch.table.frame.filter(batch.is_played & is_kept[batch.positions]).drop(POSITION, ROW)
    return stacked([part.history, rows], [mapping.outcome, *mapping.forecasts]).rechunk()


def standing_after(batch: Batch) -> pl.DataFrame:
    """The part's standing, with the weights of the played rows."""
    standing = batch.part.standing
    if (weight := batch.plan.mapping.weight) is None:
        return standing
    totals, rows = weight_sums(batch.table, weight, batch.is_played).T
    return standing.with_columns(standing["weights"] + totals, standing["weighted_rows"] + rows.astype("u4"))


def passed(batch: Batch, step: int | None) -> Part:
    """The part once the played rows have left the window. `step` is the clock's."""
    part, table, is_played = batch.part, batch.table, batch.is_played
    if not is_played.any():
        return part
    rows = Marked(batch.positions[is_played], table.ticks[is_played], marks_of(table.columns[0].values()[is_played]))
    steps = Steps.of(rows.positions, rows.times)
    settled = np.maximum(part.standing["settled"].to_numpy(), steps.back(0, len(part)))
    since = part.standing["since"].to_numpy(writable=True)
    is_first = ~repeats([pl.Series(steps.positions)])
    np.minimum.at(since, steps.positions[is_first], np.maximum(steps.times[is_first], NEVER + 1) - 1)
    window = batch.window
    is_left = window[table.keys.time].to_physical().to_numpy() > settled[window[POSITION].to_numpy()]
    return replace(
        part.with_window(window.filter(is_left)).with_rings(part.marks(step).after(rows)),
        standing=part.standing.with_columns(settled=settled, since=since),
        origins=batch.plan.schedule.recent_after(table, is_played),
    )
