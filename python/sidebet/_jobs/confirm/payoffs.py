"""The distribution of each input's log payoff when outcomes follow a stated target."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._core import InputError
from ...corrections import ExponentialTilt
from ...sources import Bernoulli, Binomial, Categorical, Normal, Parameters, Source, StudentT
from .rows import Rows

#: Points of the trapezoid rule, for the one mean payoff that has no closed form.
_NODES = 2000


class Target(NamedTuple):
    family: Source
    values: Parameters

    @property
    def law(self) -> Any:
        from scipy import stats

        return self.family.law(stats, self.values)

    def probabilities(self, source: Categorical) -> Array:
        if set(self.values) != set(source.labels) or not isinstance(self.family, Categorical):
            raise InputError(f"the target must be a Categorical with the source's labels {source.labels}")
        matrix = np.column_stack([self.values[label] for label in source.labels])
        return np.asarray(matrix / matrix.sum(1, keepdims=True))


class Payoffs(NamedTuple):
    """By input: moments of the log payoff, its least and greatest values, and the mean of the payoff itself."""

    drift: Array
    variance: Array
    least: Array
    greatest: Array
    mean_payoff: Array
    #: Whether the log payoff is normally distributed.
    normal: bool = False


def payoffs(rows: Rows, target: Target) -> Payoffs:
    if isinstance(rows.source, StudentT):
        raise InputError("a StudentT can be the target of a plan, but not its source")
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if isinstance(rows.source, Categorical):
            return _of_classes(rows.by_class(), target.probabilities(rows.source))
        return _of_numbers(rows, target)


def _of_classes(logs: Array, chances: Array) -> Payoffs:
    possible = chances > 0
    drift = np.where(possible, chances * logs, 0).sum(1)
    variance = np.where(possible, chances * (logs - drift[:, None]) ** 2, 0).sum(1)
    ends = np.where(possible, logs, np.inf).min(1), np.where(possible, logs, -np.inf).max(1)
    return Payoffs(drift, np.where(np.isinf(drift), np.inf, variance), *ends, (chances * np.exp(logs)).sum(1))


def _of_numbers(rows: Rows, target: Target) -> Payoffs:
    law, family = target.law, target.family
    mean, variance = law.mean(), law.var()
    height, slope, curve = _polynomial(rows, mean)
    drift, spread = height + curve * variance, slope**2 * variance
    if curve.any():
        if not isinstance(family, Normal | StudentT):
            raise InputError("a change of variance can be planned against a Normal or StudentT target only")
        kurtosis = np.nan_to_num(law.stats("k"), nan=np.inf, posinf=np.inf)
        spread = spread + np.where(curve != 0, curve**2 * variance**2 * (2 + kurtosis), 0)

    if isinstance(family, Normal):
        log_mean = _normal_log_mean(slope, curve, variance)
    elif isinstance(family, StudentT):
        # Its tails outlast any exponential, so only a payoff that falls off on both sides has a finite mean.
        log_mean = np.where((curve == 0) & (slope == 0), 0, np.inf)
        if (curve < 0).any():
            log_mean = np.where(curve < 0, _student_log_mean(slope, curve, variance, target.values["df"]), log_mean)
    else:
        log_mean = _cumulant(target, slope) - slope * mean

    least, greatest = np.full((2, len(drift)), [[-np.inf], [np.inf]])
    if isinstance(family, Bernoulli | Binomial):
        least, greatest = np.sort([height + slope * (end - mean) for end in law.support()], axis=0)
    return Payoffs(
        drift, spread, least, greatest, np.exp(height + log_mean), isinstance(family, Normal) and not curve.any()
    )


def _normal_log_mean(slope: Array, curve: Array, variance: Array) -> Array:
    """log E exp(slope * x + curve * x**2) for a centred normal x."""
    room = 1 - 2 * curve * variance
    cumulant: Array = np.where(room > 0, slope**2 * variance / (2 * room) - np.log(room) / 2, np.inf)
    return cumulant


def _student_log_mean(slope: Array, curve: Array, variance: Array, df: Array) -> Array:
    """The same for Student's t and a negative curve: x is normal given its precision, whose log u is integrated out."""
    # The payoff may peak far out in a tail, so go on until the density of u has fallen by more than that peak.
    fall = 2 * (50 + slope**2 / (-4 * curve)) / df
    low, high = -np.minimum(fall + np.sqrt(2 * fall), 200), np.sqrt(200 / df)
    total = mass = np.full(len(slope), -np.inf)
    for share in np.linspace(0, 1, _NODES):
        u = low + share * (high - low)
        weight = df / 2 * (u - np.expm1(u))
        given = _normal_log_mean(slope, curve, variance * (1 - 2 / df) * np.exp(-u))
        total, mass = np.logaddexp(total, weight + given), np.logaddexp(mass, weight)
    return np.asarray(total - mass)


def _polynomial(rows: Rows, centre: Array) -> tuple[Array, Array, Array]:
    """Coefficients of the log payoff in powers of y - centre. It is at most quadratic, so three points give it."""
    if not isinstance(rows.source, Normal):
        far = np.maximum(np.round(centre), 1)
        at_zero, at_far = (rows.evaluate(outcome)[0] for outcome in (0, far))
        slope = (at_far - at_zero) / far
        return at_far + slope * (centre - far), slope, np.zeros_like(centre)
    step = rows.uncorrected()["sd"]
    below, middle, above = (rows.evaluate(centre + sign * step)[0] for sign in (-1, 0, 1))
    bend = (above + below) / 2 - middle
    noise = 1e-12 * (np.abs(above) + np.abs(below) + np.abs(above - below) * np.abs(centre) / step)
    return middle, (above - below) / (2 * step), np.where(np.abs(bend) > noise, bend, 0) / step**2


def _cumulant(target: Target, slope: Array) -> Array:
    """log E exp(slope * y): the target's own normaliser, which the core knows."""
    family: Any = type(target.family)
    own = family(**{name: name for name in target.values})
    tilt = Rows(pl.DataFrame({**target.values, "slope": slope}), own, ExponentialTilt(1, along="slope"))
    cumulant = -tilt.evaluate(0, strict=False)[0]
    bounded: Array = np.where(np.isnan(cumulant), np.inf, cumulant)
    return bounded
