"""The options of a confirmation on tables, and the columns that they make the engine read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from .. import _core, _tables
from .._checks import column_name
from .._core import InputError
from .._engine import Column, Machine, Panel, Rule
from .._plan import Fitted, Options, Plan
from .._tables import Keys, Table
from ..corrections import Correction
from ..sources import Categorical, Source
from .rule import Comparison

_COLUMNS = "confirmed_at", "refuted_at", "decision", "component", "correction", "weight", "estimate", "largest_step"


@dataclass(frozen=True)
class ConfirmOptions(Options):
    comparison: Comparison
    alpha: float

    @classmethod
    def parse(
        cls,
        *,
        time: str,
        correction: Correction,
        outcome: str | None = None,
        source: Source | None = None,
        series: str | Sequence[str] | None = None,
        horizon: int | str | None = None,
        origin: str | None = None,
        horizons: Sequence[int] | None = None,
        alpha: float = 0.05,
        threads: int | None = None,
    ) -> Self:
        comparison = Comparison(source, correction)
        comparison.rule(alpha)
        keys = Keys.parse(series, time, 1 if horizon is None and origin is None else horizon, origin, horizons)
        outcome = column_name("outcome", comparison.given if outcome is None else outcome)
        # Only a tilt that the caller has worked out may be read from the outcome's own column.
        if outcome in (*keys.columns, *comparison.columns) and outcome != comparison.given:
            raise InputError(
                f"the outcome {outcome!r} is also a key or an input of the prediction, which is look-ahead"
            )
        options = cls(outcome, keys, threads, comparison, alpha)
        options.check_names(_COLUMNS)
        return options

    @property
    def context(self) -> list[str]:
        return self.comparison.columns

    @property
    def worked_out(self) -> list[str]:
        return self.comparison.worked_out

    def fit(self, table: Table, horizons: Sequence[int], before: Plan[Self, Rule] | None) -> Fitted:
        frame, source = table.frame, self.comparison.source
        if isinstance(source, Categorical):
            outcome = self._classes(frame, source)
        else:
            outcome = _tables.numbers(frame[self.outcome], "the outcome")
        rules: Mapping[str | None, Rule]
        rules = before.rules if before else {None: self.comparison.rule(self.alpha, horizons)}
        return Fitted(rules, [outcome, *inputs(frame, self.comparison)])

    def check_waiting(self, frame: pl.DataFrame) -> None:
        if frame.height and self.comparison.given is None:
            sources = [_tables.numbers(pl.zeros(frame.height, eager=True), ""), *inputs(frame, self.comparison)]
            rule, columns = self.comparison.rule(self.alpha), [Column(one.convert(one.column)) for one in sources]
            panel = Panel(np.array([0, frame.height], np.uintp), columns)
            try:
                rule.update(Machine.using(self.threads), panel, None, np.empty(1, rule.report))
            except _core.BadRow as fault:
                raise _tables.bad_row(fault, sources, partial(self.keys.place, frame)) from None

    def _classes(self, frame: pl.DataFrame, source: Categorical) -> _tables.Source:
        """Outcomes as positions among the source's labels."""
        outcomes, labels = frame[self.outcome], source._labels
        if outcomes.dtype.is_integer() and labels == list(map(str, range(len(labels)))):
            return _tables.numbers(outcomes, "the outcome")
        texts = _tables.as_text(outcomes)
        classes = texts.cast(pl.Enum(labels), strict=False)
        if classes.null_count() > texts.null_count():
            row = (classes.is_null() & texts.is_not_null()).arg_true()[0]
            raise InputError(
                f"column {self.outcome!r} must be one of the source's labels {list(source.probabilities)}, "
                f"but {self.keys.place(frame, row)} has {outcomes[row]!r}"
            )
        return _tables.Source(classes, lambda run: run.to_physical().cast(pl.Float32).to_numpy())


def inputs(frame: pl.DataFrame, comparison: Comparison) -> list[_tables.Source]:
    return [_tables.numbers(frame[name], "an input of the prediction") for name in comparison.columns]
