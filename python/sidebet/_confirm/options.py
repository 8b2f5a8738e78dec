"""The options of a confirmation on tables, and the columns that they make the engine read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from .. import _tables
from .._checks import whole
from .._core import InputError
from .._engine import Rule
from .._layouts import ColumnMap
from .._plan import Labels, Options
from .._read import Input, Kind, folded
from ..corrections import Correction
from ..features import Feature
from ..sources import Categorical, Source
from .reference import Reference, earlier_rows
from .rows import inputs
from .rule import Comparison

_COLUMNS = "confirmed_at", "refuted_at", "decision", "component", "correction", "weight", "estimate", "largest_step"


@dataclass(frozen=True, kw_only=True)
class ConfirmOptions(Options):
    NOUN = "a confirmation"
    RESERVED = (*Options.RESERVED, *_COLUMNS)

    correction: Correction
    source: Source | None = None
    #: A table, until it has been read.
    reference: Any = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.comparison.rule(self.alpha, run_length=self.run_length, ranked=self.reference is not None)
        whole("seed", self.seed, 0, 2**64 - 1)
        if self.outcome is None:
            object.__setattr__(self, "outcome", self.comparison.given)
        if not isinstance(self.reference, Reference | None):
            object.__setattr__(self, "reference", self._read_reference())

    def _read_reference(self) -> Reference:
        assert self.source is not None
        frame, mapping = earlier_rows(self, self.reference, self.source)
        if mapping.time:
            self._refuse_seen(frame, mapping, " from the reference")
        return Reference.of(frame, mapping, self.source, self.seed)

    def _refuse_seen(self, frame: pl.DataFrame, mapping: ColumnMap, advice: str = "") -> None:
        for last in self.correction._last_times():
            _tables.refuse_seen(frame, mapping.keys, last, "the correction", advice)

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
        return {None: self.comparison.rule(self.alpha, steps, self.run_length, ranked=self.reference is not None)}

    def outcomes(self, frame: pl.DataFrame, mapping: ColumnMap) -> _tables.Source:
        if isinstance(self.source, Categorical):
            return _classes(frame, mapping, self.source)
        return super().outcomes(frame, mapping)

    def sources(
        self, frame: pl.DataFrame, mapping: ColumnMap, features: Sequence[Feature], before: Labels
    ) -> tuple[list[_tables.Source], Labels]:
        self._refuse_seen(frame, mapping)
        sources = [self.outcomes(frame, mapping), *inputs(frame, self.comparison)]
        if self.reference is not None:
            sources += [
                _tables.numbers(one, "") for one in self.reference.columns(frame, mapping, self.source, self.seed)
            ]
        return sources, {}

    def probe(self, mapping: ColumnMap) -> Rule | None:
        return self.comparison.rule(self.alpha) if self.comparison.given is None else None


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
