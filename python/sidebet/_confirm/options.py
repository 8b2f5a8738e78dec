"""The options of a confirmation on tables, and the columns that they make the engine read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from .. import _tables
from .._checks import choice, whole
from .._core import InputError
from .._engine import Rule
from .._layouts import HORIZONS, ISSUED, ColumnMap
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
        if choice("missing", self.missing, (None, "skip", "zero")) == "zero" and not self.counts_things:
            raise InputError("missing='zero' needs a source whose outcomes are numbers")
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

    @property
    def counts_things(self) -> bool:
        return self.outcome_kind == "number" and self.comparison.given is None

    def complete(self, mapping: ColumnMap, table: Input, lacking: list[str]) -> ColumnMap:
        if mapping.horizon is not None or mapping.keys.origin is not None:
            return mapping
        lacking.extend(self._signs_of_horizons(mapping, table, assume_any=True))
        return replace(mapping, horizon=1)

    def check_later(self, mapping: ColumnMap, table: Input) -> None:
        if self.horizon is None and mapping.horizon == 1 and mapping.keys.origin is None:
            for sign in self._signs_of_horizons(mapping, table, assume_any=False):
                raise InputError(f"{sign}. This monitor has taken horizon 1, so that needs a new one")

    def _signs_of_horizons(self, mapping: ColumnMap, table: Input, *, assume_any: bool) -> Iterator[str]:
        """Taking forecasts further ahead as one step ahead confirms corrections that are not needed.

        With `assume_any`, a table that shows no rows, as one on a cluster does, may have any values.
        """
        taken = {*mapping.keys.columns, mapping.outcome, *self.worked_out}
        for name in (name for name in table.names if name not in taken):
            if folded(name) in HORIZONS:
                column = table.peek(name).unique().drop_nulls()
                values = _tables.plain_text(column.dt.to_string() if column.dtype == pl.Duration else column)
                has_fractions = values.str.contains(r"^-?\d*\.\d+$").any()
                is_one_step = set(values) in ({"0"}, {"1"}) or (values.is_empty() and not assume_any)
                if not is_one_step and not (has_fractions and name in self.inputs):
                    yield f"the table has a column {name!r}; pass horizon={name!r}, or horizon=1 to ignore it"
            elif folded(name) in ISSUED and name in table.dated() and assume_any and _reach_far(table, name, mapping):
                yield (
                    f"the table has a column {name!r}, so its forecasts may look more than one step ahead; pass "
                    "horizon=, or origin= for the time of the last outcome that the forecaster knew"
                )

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


def _reach_far(table: Input, issued: str, mapping: ColumnMap) -> bool:
    """Whether some forecast may have been issued before the time that precedes its own."""
    if mapping.time not in table.dated():
        return True
    times = table.peek(mapping.time, "time").dt.epoch("s")
    leads = times - table.peek(issued, "time").dt.epoch("s")
    step = times.unique().sort().diff().min()
    return step is None or bool((leads > step).any())
