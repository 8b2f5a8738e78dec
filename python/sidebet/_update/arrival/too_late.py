"""Rows and outcomes for times that have left the window. They are never bet on, but they are counted."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ..._base.arrays import Array
from ..part import Part
from ..window.marks import MISSING, NO_ROW, UNKNOWN, Marked
from ..window.reasons import LATE, RESTATED, SEEN, TOO_OLD


def with_old_rows_noted(
    part: Part, step: int | None, rows: Marked, *, are_forecasts: bool, is_missing_safe: bool
) -> tuple[Part, Counter[str]]:
    """Count rows that are no later than their series has settled, and remember any news so that it counts once.

    A table of actuals often has all outcomes so far, so of those only the news is counted. `is_missing_safe` says that
    the bets on a missing outcome are valid whatever it was.
    """
    marks = part.marks(step)
    before = marks.of(rows.positions, rows.times)
    has_outcome = rows.marks != MISSING
    was_absent = (before == NO_ROW) & are_forecasts
    was_missing = (before == MISSING) & has_outcome
    is_restated = has_outcome & (before > MISSING) & (before != UNKNOWN) & (before != rows.marks)
    is_news = was_absent | was_missing | is_restated
    reasons = {LATE: was_absent | was_missing, RESTATED: is_restated}
    if are_forecasts:
        reasons |= {TOO_OLD: before == UNKNOWN, SEEN: ~is_news & (before != UNKNOWN)}
    counts = Counter({reason: int(is_so.sum()) for reason, is_so in reasons.items()})
    if not is_news.any():
        return part, counts

    is_harmful = is_restated | (was_absent & has_outcome) | (was_missing & (not is_missing_safe))
    is_harmful &= rows.times > part.standing["since"].to_numpy()[rows.positions]
    late = _outcomes_by_series(rows, is_harmful, len(part))
    standing = part.standing.with_columns(part.standing[name] + late for name in ("late", "late_for_fleet"))
    rings = marks.replaced(Marked(*(values[is_news] for values in rows)))
    return replace(part.with_rings(rings), standing=standing), counts


def _outcomes_by_series(rows: Marked, is_chosen: Array, series: int) -> Array:
    """Count the chosen rows of each series, taking those of one time as one."""
    distinct = np.unique(np.column_stack([rows.positions[is_chosen], rows.times[is_chosen]]), axis=0)
    return np.bincount(distinct[:, 0], minlength=series).astype("f4")
