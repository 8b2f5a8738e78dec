"""The options of an audit of tables, the columns that they ask for, and the rules that read those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import polars as pl

from ..._base.checks import column_name, flag, listed
from ..._base.codec import saved_as
from ..._base.engine import Rule
from ..._base.outputs import is_quantile
from ..._core import InputError
from ..._panel.columns import PanelColumn, number_column
from ..._panel.features import has_column
from ..._results.data import ResultData
from ..._results.model import ModelResult
from ..._schema.layouts.forecasts import ForecastRequest
from ..._schema.mapping import ColumnMap
from ..._update.job import Job
from ...features import Feature
from ..quantile_options import QuantileOptions, flag_columns, flag_positions, quantile_request
from .ledger import AuditLedger
from .rule import AuditColumns, AuditRule, Betting, check_feature_names

_RESULT_COLUMNS = (
    *("horizon", "quantile", "feature", "rejected_at", "driver"),
    *("hit_rate", "tie_rate", "condition", "direction", "effect"),
)


@saved_as("audit")
@dataclass(frozen=True, kw_only=True)
class AuditOptions(QuantileOptions, Betting):
    """See `sidebet.audit`."""

    missing: str | None = "tie"
    quantiles: Mapping[float, str] | Sequence[float] | None = None
    models: Mapping[str, Mapping[float, str]] | Sequence[str] | None = None
    intervals: Mapping[float, Sequence[str]] | None = None
    level: float | None = None
    samples: str | Sequence[str] | None = None
    probability: str | Sequence[str] | Mapping[Any, str] | None = None
    mean: str | Sequence[str] | None = None
    shortfall: Mapping[float, str] | None = None
    features: Sequence[str | Feature] | None = None
    interactions: bool = False
    weight: str | None = None


class AuditJob(Job[AuditOptions, AuditRule]):
    NAME = "audit"
    NOUN = "an audit"
    OPTIONS = AuditOptions
    LEDGER = AuditLedger

    @classmethod
    def of(cls, options: AuditOptions) -> Self:
        # The core checks the numbers. A skeptic may name features, so it is checked once those are known.
        AuditRule(replace(options, skeptic=None), AuditColumns(forecasts={0.5: 1}), [1])
        if options.pool and options.keep_paths is not None:
            raise InputError("keep_paths cannot go with pool=True, since a pooled series cannot be replayed alone")
        forecasts = ForecastRequest(
            quantiles=options.quantiles,
            models=options.models,
            intervals=options.intervals,
            level=options.level,
            samples=options.samples,
            probability=options.probability,
            mean=options.mean,
            shortfall=options.shortfall,
            takes_any_kind=True,
        )
        is_named = options.outcome is not None and options.time is not None and forecasts.named_form is not None
        request = replace(
            quantile_request(options, forecasts, is_named=is_named, reserved=_RESULT_COLUMNS),
            features=None if options.features is None else _parsed(options.features),
            has_pairs=flag("interactions", options.interactions),
            weight=None if options.weight is None else column_name("weight", options.weight),
        )
        return cls(options, request)

    @property
    def is_pooled(self) -> bool:
        return self.options.pool

    @property
    def can_survey_as_it_bets(self) -> bool:
        return not self.is_pooled

    def columns(self, frame: pl.DataFrame, mapping: ColumnMap) -> list[PanelColumn]:
        forecasts = [number_column(frame[name], "a forecast") for name in mapping.forecasts]
        return [*forecasts, *flag_columns(self.options, frame)]

    def rules(
        self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]
    ) -> Mapping[str | None, AuditRule]:
        positions = count(1)
        forecasts = {name: next(positions) for name in mapping.forecasts}
        exclude, censored = flag_positions(self.options, positions)
        of_features = {feature: next(positions) if has_column(feature) else None for feature in features}
        rules = {}
        for model, names in mapping.models.items():
            columns = AuditColumns(
                forecasts={key: forecasts[name] for key, name in names.items()},
                names=names,
                classes=mapping.classes,
                features=of_features,
                exclude=exclude,
                censored=censored,
            )
            rules[model] = AuditRule(self.options, columns, steps, mapping.slack)
        return rules

    def probes(self, mapping: ColumnMap) -> Sequence[Rule]:
        if all(is_quantile(key) for outputs in mapping.models.values() for key in outputs):
            return []
        plain = AuditJob(replace(self.options, skeptic=None, run_length=None), self.request)
        return list(plain.rules(mapping, [1], ()).values())


AuditData = ResultData[AuditJob, AuditRule]
AuditModel = ModelResult[AuditJob, AuditRule]


def _parsed(features: object) -> tuple[Feature, ...]:
    parsed = []
    for feature in listed("features", features):
        if not isinstance(feature, str | Feature):
            raise InputError(
                f"a feature must be a column's name or come from sidebet.features, got {feature!r}. "
                "Expressions can read the future, so add yours as a column first"
            )
        parsed.append(Feature(column_name("a feature", feature), "column") if isinstance(feature, str) else feature)
    check_feature_names(parsed)
    return tuple(parsed)
