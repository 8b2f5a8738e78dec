"""Some rows, with the errors that one of their forecasts has so far."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._base.arrays import Array
from .candidates import LARGEST
from .objective import Objective
from .rows import RepairedRows
from .terms import Term


class Sample:
    """Its arrays have only the rows that are used: those with this forecast."""

    def __init__(self, rows: RepairedRows, outcome: str, level: float, terms: Sequence[Term] = ()) -> None:
        self.rows = rows
        self.level = level
        with np.errstate(invalid="ignore"):
            errors = rows.numbers(outcome) - rows.forecasts[level]
        self.is_used = np.abs(errors) < LARGEST
        self.errors = errors[self.is_used] - sum(map(self.change, terms))
        self.objective = Objective(None if rows.repair.is_mean else level, rows.is_censored[self.is_used])

    def along(self, term: Term) -> Array:
        return np.asarray(self.rows.along(term)[self.is_used])

    def change(self, term: Term) -> Array:
        return np.asarray(self.rows.change(term)[self.is_used])

    def loss(self, errors: Array) -> float:
        return float(self.objective.losses(errors).sum())

    @cached_property
    def stiffness(self) -> Array:
        """How fast each row's pull changes with its forecast. In pinball loss that is less where errors are larger."""
        if self.objective.level is None or not len(self.errors):
            return np.ones(len(self.errors))
        series = self.rows.keys.rank("dense").to_numpy()[self.is_used]
        sizes = np.abs(self.errors)
        # A series with few rows borrows from the others.
        spreads = (np.bincount(series, sizes) + np.median(sizes)) / (np.bincount(series) + 1)
        return np.asarray(1 / np.maximum(spreads[series], 1e-3 * sizes.mean() or 1))
