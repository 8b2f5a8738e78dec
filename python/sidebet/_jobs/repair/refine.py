"""Terms with a size for each group or series. They mend what the terms of the whole fleet leave."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import Array
from .candidates import conditions_for
from .sample import Sample
from .search import LEAST_SAVING
from .terms import Condition, Term

_MOST_CELLS = 24
#: A refinement's gain on the later rows must be this many standard errors.
_CLEAR = 1.5
_UNITS = "amount", "forecast"


class Caution(NamedTuple):
    """An owner gets no size unless its rows are off by `least` standard errors. If it `shrinks`, less just beyond."""

    least: float
    shrinks: bool

    def kept(self, deviations: Array) -> Array:
        excess = 1 - self.least**2 / np.maximum(deviations**2, self.least**2)
        return np.asarray(excess if self.shrinks else excess > 0)


_CAUTIONS = Caution(3.5, False), Caution(3, True), Caution(2, True), Caution(1, True)


class Refinement(NamedTuple):
    term: Term
    caution: Caution


class Owners:
    """The groups or the series of a sample, by number."""

    def __init__(self, sample: Sample, per: str, names: pl.Series | None = None) -> None:
        keys = sample.rows.owners(per).filter(sample.is_used)
        self.names = keys.unique().sort() if names is None else names
        #: One that is not among the names has the number after theirs.
        self.numbers = keys.replace_strict(
            self.names, pl.arange(len(self.names), eager=True), default=len(self.names)
        ).to_numpy()


def refinements(earlier: Sample, later: Sample, per: str, fleet: Sequence[Term]) -> Iterator[Refinement]:
    """Those that help on the later rows, in turn. Each is taken off the errors of both samples."""
    owners = Owners(earlier, per)
    if len(owners.names) < 2:
        return
    later_owners = Owners(later, per, owners.names).numbers
    for conditions in _cells(earlier, fleet):
        best, least = None, later.loss(later.errors) * (1 - LEAST_SAVING)
        for unit in _UNITS:
            term = Term(quantile=earlier.level, unit=unit, conditions=conditions, per=per)
            sizes, deviations = _sizes(earlier, owners, term)
            along = later.along(term)
            for caution in _CAUTIONS:
                kept = sizes * caution.kept(deviations)
                errors = later.errors - np.append(kept, 0)[later_owners] * along
                if (loss := later.loss(errors)) < least and _is_clear_gain(later, errors):
                    best = term, caution, kept, errors
                    # The options come plainest first, so a later one must be worth its place.
                    least = loss * (1 - LEAST_SAVING / 2)
        if best is not None:
            term, caution, kept, later.errors = best
            earlier.errors = earlier.errors - kept[owners.numbers] * earlier.along(term)
            yield Refinement(_with_sizes(term, owners, kept), caution)


def _is_clear_gain(later: Sample, errors: Array) -> bool:
    gains = later.objective.losses(later.errors) - later.objective.losses(errors)
    return bool(gains.sum() > _CLEAR * gains.std() * np.sqrt(len(gains)))


def refitted(sample: Sample, refinement: Refinement) -> Term:
    """The same term with the sizes that suit these rows. It is taken off their errors."""
    term = refinement.term
    owners = Owners(sample, str(term.per))
    sizes, deviations = _sizes(sample, owners, term)
    term = _with_sizes(term, owners, sizes * refinement.caution.kept(deviations))
    sample.errors = sample.errors - sample.change(term)
    return term


def _cells(sample: Sample, fleet: Sequence[Term]) -> list[tuple[Condition, ...]]:
    """The conditions of the fleet's first term, all rows, and then each label and band of horizons."""
    kinds = sample.rows.repair.features
    singles = [one for one in conditions_for(sample.rows, sample.level) if one.label is not None]
    singles += [one for term in fleet for one in term.conditions if kinds[one.feature] == "horizon"]
    first = [tuple(term.conditions) for term in fleet[:1]]
    return list(dict.fromkeys([*first, (), *((one,) for one in singles)]))[:_MOST_CELLS]


def _sizes(sample: Sample, owners: Owners, term: Term) -> tuple[Array, Array]:
    """For each owner: its best size, and by how many standard errors its rows are off."""
    along = sample.along(term)
    rows = np.flatnonzero(along)
    objective, errors, numbers, count = (
        sample.objective.of(rows),
        sample.errors[rows],
        owners.numbers[rows],
        len(owners.names),
    )
    if not len(rows):
        return np.zeros(count), np.zeros(count)
    pulls = objective.pulls(errors)
    # Squared errors differ in size from one owner to the next, where hits do not.
    variances = np.bincount(numbers, pulls**2 if objective.level is None else None, count)
    deviations = np.bincount(numbers, pulls, count) / np.sqrt(np.where(variances > 0, variances, 1))
    return objective.best_sizes(errors, along[rows], numbers, count), deviations


def _with_sizes(term: Term, owners: Owners, sizes: Array) -> Term:
    is_moved = sizes != 0
    return replace(
        term, sizes=dict(zip(owners.names.filter(is_moved), pl.Series(sizes[is_moved]).round_sig_figs(3), strict=True))
    )
