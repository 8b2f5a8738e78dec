"""Plan a confirmation before there are any outcomes: how fast evidence would grow, and what could fool it.

>>> import sidebet as sb
>>> found = plan(source=sb.sources.Normal(mean=0, sd=1), correction=sb.corrections.MeanShift(0.5))
>>> round(found.drift, 3), round(found.expected_time), found.bounds.sample_size(0.9)
(0.125, 24, 117)
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from . import arrays
from ._base.arrays import Array
from ._base.checks import column_name, number, whole
from ._base.columns import to_floats
from ._base.words import plural
from ._core import InputError
from ._jobs.confirm.bounds import Bounds
from ._jobs.confirm.payoffs import Payoffs, Target, payoffs
from ._jobs.confirm.rows import Rows, applied, parameters, table_of
from ._jobs.confirm.rule import ConfirmRule, Predictives
from ._read.piece import Tabular
from .corrections import BeyondTolerance, Correction, Fitted, LabelShift
from .sources import Categorical, LogDensity, Source, StudentT

__all__ = ["Bounds", "Overshoot", "Plan", "StudentT", "plan"]

#: A mean payoff this close to 1 counts as 1.
_ROUNDING = 1e-9
#: The most rows that `Plan.overshoot` simulates.
_MOST_ROWS = 50_000_000


@dataclass(frozen=True)
class Overshoot:
    """Why false confirmations are rarer than `alpha`: wealth jumps past the boundary. Proposition 4 of the paper."""

    #: The chance of ever confirming when the source is right.
    false_confirmation: float
    #: The mean wealth at the crossing in those runs. The product of the two is the chance of ever confirming
    #: when the correction is right.
    mean_wealth: float
    #: The mean number of rows until confirmation when the correction is right.
    mean_time: float


def plan(
    inputs: Tabular = None,
    *,
    source: Source,
    correction: Correction,
    target: Source | Correction | None = None,
    alpha: float = 0.05,
) -> Plan:
    """What to expect of `sidebet.confirm` one step ahead, if inputs are drawn at random from the rows of `inputs`.

    `target` is how outcomes are supposed to behave: a source of any family (such as `source` itself), or a
    correction to the source. By default `correction` is supposed to be right. `inputs` may be
    omitted if no column is named. A mixture is planned by its best component, with a boundary raised to pay
    for that component's weight.
    """
    predictives = Predictives(source, correction)
    ConfirmRule(predictives, alpha)  # The core checks the numbers.
    if not isinstance(source, Source) or isinstance(source, LogDensity) or isinstance(target, LogDensity):
        raise InputError("planning needs a source and a target of known families")
    if not isinstance(target, Source | Correction | None):
        raise InputError(f"target must be a source or a correction, got {target!r}")
    if target is None and len(predictives.components) > 1:
        raise InputError("a mixture does not say which of its corrections is right, so pass target=")
    target = applied(correction) if target is None else target
    if isinstance(target, StudentT):
        named = [
            column_name("a parameter", one) if isinstance(one, str) else number("a parameter", one)
            for one in vars(target).values()
        ]
        extra = [one for one in named if isinstance(one, str)]
    else:
        stated = (source, target) if isinstance(target, Correction) else (target, _unchanged(target))
        extra = Predictives(*stated).columns
    columns = list(dict.fromkeys([*predictives.columns, *extra]))
    if inputs is None and columns:
        raise InputError(f"pass a table of inputs with the columns {columns}")
    frame = table_of(inputs, columns, "inputs")[0] if columns else pl.DataFrame({"": [0]})
    if frame.is_empty():
        raise InputError("inputs has no rows")
    for column in frame:
        empty = np.isnan(to_floats(column, "an input"))
        if empty.any():
            raise InputError(f"column {column.name!r} of inputs is empty in row {empty.argmax()}")
    if isinstance(target, StudentT):
        return Plan(frame, predictives, Target(target, parameters(frame, frame.height, target)), alpha)
    return Plan(frame, predictives, Target(stated[0], Rows(frame, *stated).corrected()), alpha)


def _unchanged(source: object) -> Correction:
    """A correction that leaves a source as it is, so that its parameters get the core's checks."""
    return LabelShift({} if isinstance(source, Categorical) else 0)


class Plan:
    """The result of `plan`."""

    def __init__(self, frame: pl.DataFrame, predictives: Predictives, target: Target, alpha: float) -> None:
        assert predictives.source is not None
        self._frame = frame
        self._alpha = alpha
        self._source = predictives.source
        self._correction = predictives.correction
        self._all = [self._payoffs(one, target) for _, one in predictives.components]
        boundaries = [-math.log(alpha * weight) for weight, _ in predictives.components]
        best = max(range(len(boundaries)), key=lambda index: self._all[index].drift.mean() / boundaries[index])
        self._best = self._all[best]
        self._boundary = boundaries[best]

    def _payoffs(self, correction: Correction, target: Target) -> Payoffs:
        return payoffs(Rows(self._frame, self._source, correction), target)

    def _target(self, correction: Correction) -> Target:
        return Target(self._source, Rows(self._frame, self._source, correction).corrected())

    @property
    def inputs(self) -> pl.DataFrame:
        """For each input in order: the `drift` and `variance` of its log payoff, `mean_payoff` and `protected`."""
        mean_payoff = np.max([one.mean_payoff for one in self._all], axis=0)
        columns = {"drift": self._best.drift, "variance": self._best.variance, "mean_payoff": mean_payoff}
        return pl.DataFrame({**columns, "protected": mean_payoff <= 1 + _ROUNDING})

    @property
    def drift(self) -> float:
        """The mean gain in `log_e` per row. It is positive if the correction is nearer the target than the source."""
        return float(self._best.drift.mean())

    @property
    def expected_time(self) -> float:
        """Roughly the rows until confirmation: the boundary over the drift, or infinity."""
        return self._boundary / self.drift if self.drift > 0 else math.inf

    @property
    def protected(self) -> bool:
        """Whether the target would be confirmed with probability at most `alpha`, because no mean payoff exceeds 1.

        A negative drift does not promise that.
        """
        return bool(self.inputs["protected"].all())

    @cached_property
    def bounds(self) -> Bounds:
        """Bounds on the chance of a late confirmation, with constants certified for these inputs."""
        best = self._best
        drift = self.drift
        if not math.isfinite(drift):
            return Bounds(drift=drift, boundary=self._boundary)
        least, greatest = best.least.min(), best.greatest.max()
        # Hoeffding's lemma, on the drift across inputs or on the whole payoff.
        proxy = np.ptp(best.drift) ** 2 / 4 + best.variance.max() if best.normal else (greatest - least) ** 2 / 4
        variance = best.variance.mean() + best.drift.var()
        reach = max(greatest - drift, drift - least, 0)
        return Bounds(
            drift=drift, variance=float(variance), proxy=float(proxy), reach=float(reach), boundary=self._boundary
        )

    @cached_property
    def indifference(self) -> float:
        """For `BeyondTolerance`: the size of change at which the drift is 0. Only beyond it does evidence grow."""
        from scipy.optimize import brentq

        ends: Any = self._correction.ends if isinstance(self._correction, BeyondTolerance) else ()
        if not ends or not all(np.isscalar(end.size) for end in ends):
            raise InputError("an indifference point needs a BeyondTolerance whose sizes are single numbers")

        def drift(size: float) -> float:
            return float(self._payoffs(self._correction, self._target(ends[0].resized(size))).drift.mean())

        first, last = (end.size for end in ends)
        return float(brentq(drift, first, last, xtol=1e-12 * abs(last - first)))

    def overshoot(self, *, runs: int = 5000, seed: int = 0) -> Overshoot:
        """Estimate the real rate of false confirmation, by simulating runs in which the correction is right.

        Every such run confirms, and the mean of one over its wealth then is the rate sought. That is far more
        precise than waiting for the rare false confirmation. It does not use `target`.
        """
        runs = whole("runs", runs, 1, 10**6)
        rng = np.random.default_rng(whole("seed", seed, 0, 2**64))
        right = self._target(applied(self._correction))
        drift = self._payoffs(self._correction, right).drift.mean()
        steps = 20 + 8 * (2 + self._boundary) / drift if drift > 0 else math.inf
        while runs * steps <= _MOST_ROWS:
            found = self._simulate(right, rng.integers(0, self._frame.height, (runs, math.ceil(steps))), rng)
            crossed = found.confirmed_at >= 0
            if crossed.mean() >= 0.999:
                rate = float(np.exp(-found.log_e_at_confirmation[crossed]).sum() / runs)
                wealth = float(crossed.mean()) / rate if rate else math.inf
                return Overshoot(rate, wealth, float(found.confirmed_at[crossed].mean() + 1))
            steps *= 2
        raise InputError(f"at a drift of {drift:.3g}, {runs:,} runs would take over {_MOST_ROWS:,} rows; use fewer")

    def _simulate(self, right: Target, drawn: Array, rng: np.random.Generator) -> arrays.ArrayConfirmation:
        """Runs on these rows of the inputs, with outcomes from a target of the source's family."""
        if isinstance(self._source, Categorical):
            thresholds = right.probabilities(self._source).cumsum(1).T[:-1]
            uniform = rng.random(drawn.shape)
            outcomes = sum(uniform > threshold[drawn] for threshold in thresholds)
        else:
            chosen = {name: values[drawn] for name, values in right.values.items()}
            outcomes = Target(self._source, chosen).law.rvs(random_state=rng)
        columns = {column.name: column.cast(pl.Float64).to_numpy()[drawn] for column in self._frame}
        correction = self._correction
        while isinstance(correction, Fitted):  # Simulated rows are always fresh.
            correction = correction.correction
        return arrays.confirm(outcomes, columns, source=self._source, correction=correction, alpha=self._alpha)

    def __repr__(self) -> str:
        size = self.bounds.sample_size(0.9)
        lines = [f"Plan for {self._correction}: a drift of {self.drift:.4g} per row."]
        if self.drift > 0:
            # However strong the evidence, it waits for an input that the correction touches.
            rows = max(self.expected_time, 1 / float(np.mean(self._best.drift != 0)))
            lines.append(f"Expect confirmation after about {plural(round(rows), 'row')}.")
        if size is not None:
            lines.append(f"Within {size:,} rows it comes with probability at least 90%.")
        if self.protected:
            lines.append(f"This target is confirmed with probability at most {100 * self._alpha:g}%.")
        elif self.drift <= 0:
            lines.append("Evidence does not grow on average, but nothing bounds the chance of an early confirmation.")
        return "\n".join(lines)
