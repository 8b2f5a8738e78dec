"""A fixed correction row by row, with no outcomes: its payoffs, and the corrected predictive."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ... import _core
from ..._base.arrays import Array
from ..._base.checks import distinct, level, listed
from ..._base.engine import Column, Panel
from ..._core import InputError
from ..._panel.columns import PanelColumn, bad_row, number_column
from ..._read.input import open_table
from ..._read.piece import FileOptions, Tabular
from ...corrections import BeyondTolerance, Correction
from ...sources import Categorical, Parameters, Source
from .rule import ConfirmRule, Predictives


class Rows:
    """One fixed correction on the rows of a table."""

    def __init__(self, data: Tabular, source: Source, correction: Correction) -> None:
        predictives = Predictives(source, correction)
        if len(predictives.encoded) > 1 or predictives.encoded[0]["kind"] != "fixed":
            raise InputError(f"{type(correction).__name__} is not one fixed change to the source; pass the one to use")
        self.source = source
        self._rule = ConfirmRule(predictives, alpha=0.5)
        self._frame, self.height = table_of(data, predictives.columns)
        self._inputs = input_columns(self._frame, predictives)
        self._columns = [Column(one.values()) for one in self._inputs]

    def evaluate(self, outcomes: Array | float, *, strict: bool = True) -> Array:
        """Each row's log payoff at an outcome, and the mean and variance of its corrected predictive."""
        return self._evaluated(outcomes, partial(self._rule.core.evaluate, strict=strict)).reshape(-1, 3).T

    def _evaluated(self, outcomes: Array | float, evaluate: Callable[[Panel], Array]) -> Array:
        column = np.array(np.broadcast_to(outcomes, self.height), "f8")
        panel = Panel(np.array([0, self.height], np.uintp), [Column(column), *self._columns])
        try:
            return evaluate(panel)
        except _core.BadRow as fault:
            columns = [number_column(pl.Series("outcome", column), ""), *self._inputs]
            raise bad_row(fault, columns, "row {}".format) from None

    def uncorrected(self) -> Parameters:
        return parameters(self._frame, self.height, self.source)

    def by_class(self) -> Array:
        """The log payoff of each class, with shape (rows, classes)."""
        assert isinstance(self.source, Categorical)
        return self._evaluated(0, self._rule.core.evaluate_classes).reshape(-1, len(self.source.probabilities))

    def corrected(self) -> Parameters:
        """The parameters of the corrected predictive. A categorical one's are named by its labels."""
        values = self.uncorrected()
        if isinstance(self.source, Categorical):
            weighted = np.column_stack(list(values.values())) * np.exp(self.by_class())
            return dict(zip(values, (weighted / weighted.sum(1, keepdims=True)).T, strict=True))
        _, mean, variance = self.evaluate(0)
        return self.source.with_moments(values, mean, variance)


def input_columns(frame: pl.DataFrame, predictives: Predictives) -> list[PanelColumn]:
    return [number_column(frame[name], "an input of the prediction") for name in predictives.columns]


def table_of(data: Tabular, columns: Sequence[str], name: str = "the table") -> tuple[pl.DataFrame, int]:
    """Some columns of a table, and its number of rows even if they are none."""
    table = open_table(name, data, FileOptions())
    frame = table.pick(dict.fromkeys(columns, "number"))
    return frame, frame.height if columns else sum(table.heights())


def parameters(frame: pl.DataFrame, height: int, source: Any) -> Parameters:
    """A source's parameters as arrays."""
    given = (
        dict(zip(source.labels, source.probabilities.values(), strict=True))
        if isinstance(source, Categorical)
        else vars(source)
    )
    return {
        name: frame[value].cast(pl.Float64).to_numpy() if isinstance(value, str) else np.full(height, float(value))
        for name, value in given.items()
    }


def correct(data: Tabular, *, source: Source, correction: Correction, quantiles: Sequence[float] = ()) -> pl.DataFrame:
    """Apply a correction: the corrected predictive of each row of `data`, in order. No outcomes are needed.

    The columns are the source's parameters (or its labels' probabilities), and then `q0.9` and so on for each
    of `quantiles`. A row that lacks an input has nulls. `BeyondTolerance` gives its `alarm`.

    >>> import sidebet as sb
    >>> source, correction = sb.sources.Poisson("rate"), sb.corrections.MeanShift(2)
    >>> found = sb.correct(pl.DataFrame({"rate": [1.0, 8.0]}), source=source, correction=correction, quantiles=[0.9])
    >>> found.columns, found["q0.9"].to_list()
    (['mean', 'q0.9'], [5.0, 14.0])
    """
    levels = [level(value) for value in listed("quantiles", quantiles)]
    distinct("quantiles", levels)
    values = dict(Rows(data, source, applied(correction)).corrected())
    if levels:
        from scipy import stats

        law = source.law(stats, values)
        values |= {f"q{value}": law.ppf(value) for value in levels}
    return pl.DataFrame(values, nan_to_null=True)


def applied(correction: Correction) -> Correction:
    """The correction that a confirmation speaks for."""
    return correction.ends[1] if isinstance(correction, BeyondTolerance) else correction
