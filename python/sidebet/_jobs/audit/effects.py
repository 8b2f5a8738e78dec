"""How far off forecasts are, in the same terms for every kind of claim.

For a counted claim, `expected` and `observed` are numbers of hits. For a measured one they are the sums of the
forecasts and of what those should equal on average.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import Array, rate
from ..._base.outputs import INTERVAL, SHORTFALL
from .rule import FAULTS, AuditRule


class Totals(NamedTuple):
    n: Array
    expected: Array
    observed: Array
    #: By how much a row is too high on average, or too low if it is negative. It is 0 on a side that is not bet on.
    effect: Array


def effect(tally: Array | Mapping[str, Array], levels: Array) -> Array:
    """The hit rate minus the level, less what ties could explain. Positive means the forecast is too high."""
    low = rate(tally["below"], tally["n"])
    high = rate(tally["at_most"], tally["n"])
    return np.asarray(np.maximum(low - levels, 0) + np.minimum(high - levels, 0))


def totals_of(rule: AuditRule, reports: Array, claim: int, feature: int) -> Totals:
    """The rows of one claim under a feature's worst condition, by series and horizon."""
    tallies = reports["features"][:, :, claim, feature]
    n = tallies["n"].astype(np.int64)
    if claim < rule.counted:
        size = effect(tallies, np.array(rule.levels[claim]))
        expected = n * rule.levels[claim]
        return Totals(n, expected, expected + n * np.nan_to_num(size), _on_its_side(rule, claim, size))
    sums = sums_along(rule, reports, claim, feature)
    is_worst = (sums["condition"] == tallies["condition"][..., None]) | (feature == 0)
    expected, observed = (np.where(is_worst, sums[name], 0).sum(-1) for name in ("expected", "observed"))
    return Totals(n, expected, observed, _on_its_side(rule, claim, rate(expected - observed, n)))


def all_totals(rule: AuditRule, reports: Array) -> Totals:
    """The same for every claim and feature, shaped like the reports on features."""
    shape = reports["features"].shape
    totals = Totals(np.empty(shape, np.int64), np.empty(shape), np.empty(shape), np.empty(shape))
    for claim, feature in np.ndindex(shape[2:]):
        for whole, own in zip(totals, totals_of(rule, reports, claim, feature), strict=True):
            whole[:, :, claim, feature] = own
    return totals


def sums_along(rule: AuditRule, reports: Array, claim: int, feature: int) -> Array:
    """A measured claim's sums under each condition of a feature, by series, horizon and condition."""
    start = sum(rule.series_breadths[:feature])
    return reports["sums"][:, :, claim - rule.counted, start : start + rule.series_breadths[feature]]


def _on_its_side(rule: AuditRule, claim: int, size: Array) -> Array:
    own = rule.claims[claim]
    side = FAULTS[own.of >= 0.5] if own.kind == SHORTFALL else rule.side
    if side is None:
        return size
    return np.asarray(np.maximum(size, 0) if side == "too high" else np.minimum(size, 0))


def directions(rule: AuditRule, claims: Array, signs: Array) -> pl.Series:
    """Each fault in words, given its claim and its sign. An interval that has too many hits is too wide."""
    is_interval = np.array([claim.kind == INTERVAL for claim in rule.claims])[claims]
    positions = np.select([signs > 0, signs < 0], [np.where(is_interval, 3, 0), np.where(is_interval, 2, 1)], 4)
    return pl.Series([*FAULTS, None]).gather(positions.reshape(-1))
