"""The loss that a repair lowers, and the size that lowers it most along some direction.

An *error* is the outcome less the forecast. A censored outcome that is not above its forecast counts as a tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._base.arrays import Array, rate


@dataclass(frozen=True)
class Objective:
    """Pinball loss at a level, or squared error if there is none, on rows of which some are censored."""

    level: float | None
    is_censored: Array

    def of(self, rows: Array | slice) -> Objective:
        return Objective(self.level, self.is_censored[rows])

    def _settled(self, errors: Array) -> Array:
        return np.where(self.is_censored, np.maximum(errors, 0), errors) if self.is_censored.any() else errors

    def losses(self, errors: Array, cost: Sequence[float] | None = None) -> Array:
        """In money, given the `cost` of a unit too few and of a unit too many."""
        errors = self._settled(errors)
        if cost is not None:
            return np.asarray(np.maximum(cost[0] * errors, -cost[1] * errors))
        return errors**2 if self.level is None else np.maximum(self.level * errors, (self.level - 1) * errors)

    def pulls(self, errors: Array) -> Array:
        """How much each row would gain if its forecast rose, in standard deviations of that for right forecasts."""
        errors = self._settled(errors)
        if self.level is None:
            return errors / (np.sqrt(np.mean(errors**2)) or 1)
        return np.asarray(
            ((errors > 0) * self.level - (errors < 0) * (1 - self.level)) / np.sqrt(self.level * (1 - self.level))
        )

    def best_size(self, errors: Array, along: Array) -> float:
        return float(self.best_sizes(errors, along, np.zeros(len(errors), np.uint8), 1)[0])

    def best_sizes(self, errors: Array, along: Array, owners: Array, count: int) -> Array:
        """For the rows of each of `count` owners: the multiple of `along` that leaves the least loss.

        It is the one nearest to 0 that is best for some values of the censored outcomes, and so never goes too far.
        """
        if self.level is None:
            products = (np.bincount(owners, along * other, count) for other in (self._settled(errors), along))
            return np.nan_to_num(rate(*products))
        if not self.is_censored.any():
            return _weighted_quantiles(errors, along, self.level, owners, count)
        highest = np.where(self.is_censored, np.inf, errors)
        least = _weighted_quantiles(np.where(along < 0, highest, errors), along, self.level, owners, count)
        greatest = _weighted_quantiles(np.where(along > 0, highest, errors), along, self.level, owners, count)
        return np.asarray(np.clip(0, least, greatest))


def _weighted_quantiles(errors: Array, along: Array, level: float, owners: Array, count: int) -> Array:
    """The best multiple in pinball loss is a weighted quantile of the errors over `along`."""
    is_moved = along != 0
    errors, along, owners = errors[is_moved], along[is_moved], owners[is_moved]
    if not len(along):
        return np.zeros(count)
    ratios, weights = errors / along, np.abs(along)
    order = np.argsort(ratios)
    order = order[np.argsort(owners[order], kind="stable")]
    rows, totals = np.bincount(owners, minlength=count), np.bincount(owners, weights, count)
    # Each owner's weights are made to sum to 1, so that a small one is not lost in the rounding of the others.
    running = (weights / totals[owners])[order].cumsum()
    wanted = np.nan_to_num(rate(np.bincount(owners, weights * np.where(along > 0, level, 1 - level), count), totals))
    ends = rows.cumsum()
    positions = np.searchsorted(running, (rows > 0).cumsum() - 1 + wanted).clip(ends - rows, ends - 1)
    chosen = order[positions]
    best = ratios[chosen]
    sizes: Array = np.where(rows > 0, best, 0)
    return sizes
