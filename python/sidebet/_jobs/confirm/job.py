"""The options of a confirmation on tables, the columns that they ask for, and the rule that reads those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from ..._base.checks import choice, whole
from ..._base.codec import saved_as
from ..._base.engine import Rule
from ..._panel.columns import PanelColumn, number_column
from ..._results.data import ResultData
from ..._results.model import ModelResult
from ..._schema.mapping import ColumnMap
from ..._schema.request import ColumnRequest
from ..._schema.seen import refuse_seen
from ..._update.job import RESULT_COLUMNS, Job, Options
from ...corrections import Correction
from ...features import Feature
from ...sources import Categorical, Source
from .reference import Reference, earlier_rows
from .rows import input_columns
from .rule import ConfirmRule, Predictives

_RESULT_COLUMNS = (
    *("confirmed_at", "refuted_at", "decision", "component"),
    *("correction", "weight", "estimate", "largest_step"),
)


@saved_as("confirm")
@dataclass(frozen=True, kw_only=True)
class ConfirmOptions(Options):
    """See `sidebet.confirm`."""

    correction: Correction
    source: Source | None = None
    #: A table, or the `Reference` that it has been reduced to.
    reference: Any = None
    seed: int = 0


@dataclass(frozen=True)
class ConfirmJob(Job[ConfirmOptions, ConfirmRule]):
    NAME = "confirm"
    NOUN = "a confirmation"
    OPTIONS = ConfirmOptions

    predictives: Predictives

    @classmethod
    def of(cls, options: ConfirmOptions) -> Self:
        predictives = Predictives(options.source, options.correction)
        # The core checks the numbers.
        ConfirmRule(predictives, options.alpha, run_length=options.run_length, is_ranked=options.reference is not None)
        choice("missing", options.missing, (None, "skip", "zero"))
        whole("seed", options.seed, 0, 2**64 - 1)
        if options.outcome is None:
            options = replace(options, outcome=predictives.stand_in)
        request = _request(options, predictives)
        predictives.check_missing(options.missing)
        if isinstance(options.reference, Reference | None):
            return cls(options, request, predictives)

        assert options.source is not None
        frame, mapping = earlier_rows(request, options.reference, options.source)
        if mapping.time:
            _refuse_rows_fitted_on(options.correction, frame, mapping, " from the reference")
        options = replace(options, reference=Reference.of(frame, mapping, options.source, options.seed))
        return cls(options, _request(options, predictives), predictives)

    def columns(self, frame: pl.DataFrame, mapping: ColumnMap) -> list[PanelColumn]:
        options = self.options
        _refuse_rows_fitted_on(options.correction, frame, mapping)
        columns = input_columns(frame, self.predictives)
        if options.reference is not None:
            placement = options.reference.placement(frame, mapping, options.source, options.seed)
            columns += [number_column(column, "a place in the reference") for column in placement]
        return columns

    def rules(
        self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]
    ) -> Mapping[str | None, ConfirmRule]:
        options = self.options
        is_ranked = options.reference is not None
        return {None: ConfirmRule(self.predictives, options.alpha, steps, options.run_length, is_ranked=is_ranked)}

    def probes(self, mapping: ColumnMap) -> Sequence[Rule]:
        return [ConfirmRule(self.predictives, self.options.alpha)] if self.predictives.stand_in is None else []


ConfirmData = ResultData[ConfirmJob, ConfirmRule]
ConfirmModel = ModelResult[ConfirmJob, ConfirmRule]


def _request(options: ConfirmOptions, predictives: Predictives) -> ColumnRequest:
    source = options.source
    classes = dict(zip(source.labels, source.probabilities, strict=True)) if isinstance(source, Categorical) else None
    return ColumnRequest(
        keys=options,
        files=options,
        is_named=options.outcome is not None and options.time is not None,
        reserved=(*RESULT_COLUMNS, *_RESULT_COLUMNS),
        others=dict.fromkeys(predictives.columns, "number"),
        missing=options.missing,
        classes=classes,
        payoffs=predictives.payoffs,
        stand_in=predictives.stand_in,
        assumes_one_step=True,
    )


def _refuse_rows_fitted_on(correction: Correction, frame: pl.DataFrame, mapping: ColumnMap, advice: str = "") -> None:
    for last in correction.last_times():
        refuse_seen(frame, mapping.keys, last, "the correction", advice)
