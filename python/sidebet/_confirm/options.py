"""The options of a confirmation on tables, and the columns that they make the engine read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from .. import _core, _tables
from .._core import InputError
from .._engine import Column, Machine, Panel, Rule
from .._layouts import ColumnMap
from .._plan import Labels, Options
from .._read import Input, Kind, folded
from ..corrections import Correction
from ..features import Feature
from ..sources import Categorical, Source
from .rule import Comparison

_COLUMNS = "confirmed_at", "refuted_at", "decision", "component", "correction", "weight", "estimate", "largest_step"


@dataclass(frozen=True, kw_only=True)
class ConfirmOptions(Options):
    RESERVED = (*Options.RESERVED, *_COLUMNS)

    correction: Correction
    source: Source | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.comparison.rule(self.alpha, run_length=self.run_length)
        if self.outcome is None:
            object.__setattr__(self, "outcome", self.comparison.given)

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.source, self.correction)

    @property
    def is_named(self) -> bool:
        return self.outcome is not None and self.time is not None

    @property
    def inputs(self) -> Mapping[str, Kind]:
        return dict.fromkeys(self.comparison.columns, "number")

    @property
    def outcome_kind(self) -> Kind:
        return "label" if isinstance(self.source, Categorical) else "number"

    @property
    def worked_out(self) -> list[str]:
        return self.comparison.worked_out

    def complete(self, mapping: ColumnMap, table: Input, lacking: list[str]) -> ColumnMap:
        if mapping.horizon is not None or mapping.keys.origin is not None:
            return mapping
        for name in (name for name in table.names if folded(name) == "horizon"):
            if set(_tables.as_text(table.pick({name: "label"})[name].unique())) not in ({"0"}, {"1"}, set()):
                lacking.append(f"the table has a column {name!r}; pass horizon={name!r}, or horizon=1 to ignore it")
        return replace(mapping, horizon=1)

    def check(self, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
        # Only a tilt that the caller has worked out may be read from the outcome's own column.
        outcome = mapping.outcome
        if outcome in (*mapping.keys.columns, *self.inputs) and outcome != self.comparison.given:
            raise InputError(
                f"the outcome {outcome!r} is also a key or an input of the prediction, which is look-ahead"
            )
        super().check(mapping, forecasts)

    def rules(self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]) -> Mapping[str | None, Rule]:
        return {None: self.comparison.rule(self.alpha, steps, self.run_length)}

    def outcomes(self, frame: pl.DataFrame, mapping: ColumnMap) -> _tables.Source:
        if isinstance(self.source, Categorical):
            return _classes(frame, mapping, self.source)
        return super().outcomes(frame, mapping)

    def sources(
        self, frame: pl.DataFrame, mapping: ColumnMap, features: Sequence[Feature], before: Labels
    ) -> tuple[list[_tables.Source], Labels]:
        return [self.outcomes(frame, mapping), *inputs(frame, self.comparison)], {}

    def check_waiting(self, frame: pl.DataFrame, mapping: ColumnMap) -> None:
        if frame.height and self.comparison.given is None:
            sources = self.sources(frame, mapping, (), {})[0]
            outcomes, *others = (one.convert(one.column) for one in sources)
            columns = [Column(one) for one in (np.where(np.isnan(outcomes), 0, outcomes), *others)]
            rule, panel = self.comparison.rule(self.alpha), Panel(np.array([0, frame.height], np.uintp), columns)
            try:
                rule.update(Machine.using(self.threads), panel, None, None)
            except _core.BadRow as fault:
                raise _tables.bad_row(fault, sources, partial(mapping.keys.place, frame)) from None


def _classes(frame: pl.DataFrame, mapping: ColumnMap, source: Categorical) -> _tables.Source:
    """Outcomes as positions among the source's labels."""
    outcomes, labels = frame[mapping.outcome], source._labels
    if outcomes.dtype.is_integer() and labels == list(map(str, range(len(labels)))):
        return _tables.numbers(outcomes, "the outcome")
    texts = _tables.as_text(outcomes)
    classes = texts.cast(pl.Enum(labels), strict=False)
    if classes.null_count() > texts.null_count():
        row = (classes.is_null() & texts.is_not_null()).arg_true()[0]
        raise InputError(
            f"column {mapping.outcome!r} must be one of the source's labels {list(source.probabilities)}, "
            f"but {mapping.keys.place(frame, row)} has {outcomes[row]!r}"
        )
    return _tables.category(classes, labels)


def inputs(frame: pl.DataFrame, comparison: Comparison) -> list[_tables.Source]:
    return [_tables.numbers(frame[name], "an input of the prediction") for name in comparison.columns]
