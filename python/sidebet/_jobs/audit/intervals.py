"""Intervals for series' hit rates. They hold at all times, and for any condition and series picked afterwards.

The proof is in `docs/guarantees.md`.
"""

import numpy as np
import polars as pl

from ..._base.arrays import Array
from .rule import AuditRule

_BETS = 2.0 ** np.arange(-7, 3)[:, None]
#: The calibrator POWER * p ** (POWER - 1) turns a p-value into an e-value.
_POWER = 0.1


def hit_rate_interval(n: Array, below: Array, at_most: Array, tracks: Array, scanned: Array, alpha: float) -> Array:
    """The lower and upper ends, for rows that lie on `tracks` of the `scanned` that might have been picked."""
    cost = tracks / n * np.log(2 * len(_BETS) * scanned / (tracks * _POWER * alpha)) / (1 - _POWER)
    low = (np.expm1(_BETS * below / n - cost) / np.expm1(_BETS)).max(0)
    high = (np.expm1(-_BETS * at_most / n - cost) / np.expm1(-_BETS)).min(0)
    return np.array([low, high]).clip(0, 1)


def with_intervals(tallies: pl.DataFrame, rule: AuditRule, total: int) -> pl.DataFrame:
    """Add `low` and `high` to counts of hits, each summed over some `tracks` of a `total` number of series.

    `feature_index` gives the position of each row's feature.
    """
    steps = np.array(rule.steps)
    breadths = np.array(rule.series_breadths)
    scanned = (
        float(total * len(rule.levels) * steps.sum() * len(breadths)) * breadths[tallies["feature_index"].to_numpy()]
    )
    n, below, at_most, tracks = (tallies[name].to_numpy() for name in ("n", "below", "at_most", "tracks"))
    low, high = hit_rate_interval(n, below, at_most, tracks, scanned, rule.alpha)
    return tallies.with_columns(low=low, high=high)


def overall_interval(rule: AuditRule, series: int, n: int, below: float, at_most: float) -> Array:
    """The two ends for all the rows of one claim, over every series and horizon. They are NaN if there are none."""
    if not n:
        return np.full(2, np.nan)
    tracks = series * sum(rule.steps)
    rows, surely, possibly, used, scanned = np.array([[n, below, at_most, tracks, tracks * len(rule.levels)]], float).T
    return hit_rate_interval(rows, surely, possibly, used, scanned, rule.alpha)[:, 0]
