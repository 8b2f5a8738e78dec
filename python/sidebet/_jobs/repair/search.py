"""The terms that hold for a whole fleet.

They are added one at a time, each where it promises most, and all are then sized again. A term is kept only if that
lowers the loss on later rows. None of this bears on validity, which comes from testing the repair on rows later still.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._base.arrays import Array
from ..._base.words import rounded
from .candidates import conditions_for
from .sample import Sample
from .terms import UNITS, Condition, Term

_MOST_TERMS = 30
#: The search ends after this many terms in a row that did not help.
_PATIENCE = 8
#: A term must be this many standard errors from 0, and save this share of the loss on the later rows.
_CLEAR = 3.0
LEAST_SAVING = 0.001
#: What a term's promise is divided by: for each condition or slope, for a horizon, and for each unit before its own.
_PER_CONDITION = 1.15
_PER_HORIZON = 1.5
_PER_UNIT = 1.01
#: Only so many conditions are tried in pairs.
_MOST_FACTORS = 48
#: Steps of the descent after each new term, and at the end.
_FEW_STEPS = 3
_MANY_STEPS = 20


def fleet_terms(earlier: Sample, later: Sample) -> list[Term]:
    """With the sizes that suit the earlier rows."""
    screen, fitted = _Screen(earlier), _Fitted(earlier)
    terms: list[Term] = []
    columns = np.empty((0, len(later.errors)))
    loss = later.loss(later.errors)
    misses = 0
    while len(terms) < _MOST_TERMS and misses < _PATIENCE and (term := screen.most_promising(fitted.errors)):
        trial = fitted.with_term(term, _FEW_STEPS)
        trial_columns = np.vstack([columns, later.along(term)])
        trial_loss = later.loss(later.errors - trial.sizes @ trial_columns)
        if trial_loss < loss * (1 - LEAST_SAVING):
            fitted, columns, loss, misses = trial, trial_columns, trial_loss, 0
            screen.allow_for(fitted.newest_direction())
            terms.append(term)
        else:
            misses += 1
    return [replace(term, size=float(size)) for term, size in zip(terms, fitted.sizes, strict=True)]


def sized(sample: Sample, terms: Sequence[Term]) -> list[Term]:
    """The same terms, with the sizes that suit these rows."""
    fitted = _Fitted(sample)
    for number, term in enumerate(terms, 1):
        fitted = fitted.with_term(term, _MANY_STEPS if number == len(terms) else 1)
    return [replace(term, size=rounded(size, 3)) for term, size in zip(terms, fitted.sizes, strict=True)]


class _Fitted:
    """The sizes of some terms on a sample."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._columns = np.empty((0, len(sample.errors)))
        self.sizes = np.empty(0)
        self.errors = sample.errors

    def with_term(self, term: Term, steps: int) -> _Fitted:
        """It takes Newton's steps, each as far as lowers the loss most."""
        sample, new = self._sample, _Fitted(self._sample)
        new._columns = np.vstack([self._columns, sample.along(term)])
        new.sizes = np.append(self.sizes, sample.objective.best_size(self.errors, new._columns[-1]))
        new.errors = self.errors - new.sizes[-1] * new._columns[-1]
        inverse = new._inverse_curvature()
        for _ in range(steps):
            direction = inverse @ (new._columns @ sample.objective.pulls(new.errors))
            along = direction @ new._columns
            length = sample.objective.best_size(new.errors, along)
            new.sizes = new.sizes + length * direction
            new.errors = new.errors - length * along
        return new

    def _inverse_curvature(self) -> Array:
        curvature = (self._columns * self._sample.stiffness) @ self._columns.T
        norms = np.sqrt(np.diag(curvature))
        scaling = np.outer(*[np.where(norms > 0, norms, 1)] * 2)
        return np.asarray(np.linalg.pinv(curvature / scaling, 1e-9, hermitian=True) / scaling)

    def newest_direction(self) -> Array:
        """What the last term adds that the others could not, with length 1."""
        weights = self._inverse_curvature()[-1]
        return np.asarray(weights @ self._columns / np.sqrt(weights[-1]) if weights[-1] > 0 else self.errors * 0)


class _Screen:
    """Judges every candidate at once. A candidate is a unit times two *factors*, each 1, a condition or a slope."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        rows, level = sample.rows, sample.level
        slopes = [name for name, kind in rows.repair.features.items() if kind == "number"]
        factors: list[Condition | str | None] = [None, *conditions_for(rows, level), *slopes]
        values = np.array([sample.along(_term(level, "amount", [factor])) for factor in factors], "f4")
        kept = self._most_telling(values)
        self._factors = [factors[at] for at in kept]
        self._values = values[kept]

        units = [sample.along(Term(quantile=level, unit=unit)) for unit in UNITS]
        self._units = {name: own / np.abs(own).max() for name, own in zip(UNITS, units, strict=True) if own.any()}
        self._stiffness = sample.stiffness / sample.stiffness.mean()
        #: By unit and two factors: the candidate's squared length, and what is left of that beside the terms so far.
        self._lengths = self._sums(self._stiffness, power=2)
        self._left = self._lengths.copy()
        self._variances = self._sums(np.ones(len(self._stiffness)), power=2)
        self._handicaps = self._handicapped()

    def _most_telling(self, values: Array) -> Array:
        pulls = self._sample.objective.pulls(self._sample.errors)
        strength = np.abs(values @ (pulls - pulls.mean())) / np.sqrt((values**2).sum(1) + 1)
        strength[0] = np.inf
        return np.sort(np.argsort(-strength, kind="stable")[:_MOST_FACTORS])

    def _sums(self, weights: Array, power: int = 1) -> Array:
        """For every candidate: the weighted sum of a power of its values."""
        values = self._values if power == 1 else self._values**power
        return np.array(
            [(values * (weights * unit**power).astype("f4")) @ values.T for unit in self._units.values()], "f8"
        )

    def _handicapped(self) -> Array:
        """A plainer term is preferred. It is infinite for two slopes, and for a pair that is listed twice."""
        kinds = self._sample.rows.repair.features
        is_horizon = [isinstance(one, Condition) and kinds[one.feature] == "horizon" for one in self._factors]
        each = np.where(is_horizon, _PER_HORIZON, _PER_CONDITION)
        each[0] = 1
        is_slope = np.array([isinstance(one, str) for one in self._factors])
        is_allowed = np.triu(~np.outer(is_slope, is_slope), 1)
        is_allowed[0, 0] = True
        pairs = np.where(is_allowed, np.outer(each, each), np.inf)
        return np.asarray(_PER_UNIT ** np.arange(len(self._units))[:, None, None] * pairs)

    def allow_for(self, direction: Array) -> None:
        self._left -= self._sums(self._stiffness * direction * np.sqrt(self._sample.stiffness.mean())) ** 2

    def most_promising(self, errors: Array) -> Term | None:
        """No candidate is offered twice."""
        pulls = self._sums(self._sample.objective.pulls(errors))
        with np.errstate(divide="ignore", invalid="ignore"):
            novelty = self._left / self._lengths
            is_clear = (novelty > 0.02) & (pulls**2 >= _CLEAR**2 * novelty * self._variances)
            promise = np.where(is_clear, pulls**2 / self._left / self._handicaps, 0)
        unit, first, second = np.unravel_index(promise.argmax(), promise.shape)
        if not promise[unit, first, second] > 0:
            return None
        self._handicaps[unit, first, second] = np.inf
        return _term(self._sample.level, list(self._units)[unit], [self._factors[first], self._factors[second]])


def _term(level: float, unit: str, factors: Sequence[Condition | str | None]) -> Term:
    conditions = [one for one in factors if isinstance(one, Condition)]
    slope = next((one for one in factors if isinstance(one, str)), None)
    return Term(quantile=level, unit=unit, conditions=conditions, slope=slope)
