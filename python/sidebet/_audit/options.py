"""The options of an audit of tables, and the columns that they make the engine read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Self

import polars as pl

from .. import _tables
from .. import features as built_in
from .._checks import column_name, listed
from .._core import InputError
from .._fleet import FleetOptions
from .._layouts import ColumnMap, ForecastOptions
from .._plan import Labels
from .._read import Input, Kind
from ..features import Feature
from .rule import AuditRule, Betting, check_feature_names

_COLUMNS = "horizon quantile feature rejected_at driver hit_rate tie_rate condition direction effect"
_NUMBERS = "alpha", "tolerance", "resolution", "missing", "run_length", "pool"


@dataclass(frozen=True, kw_only=True)
class AuditOptions(FleetOptions, ForecastOptions, Betting):
    NOUN = "an audit"
    RESERVED = (*FleetOptions.RESERVED, *_COLUMNS.split())

    features: Sequence[str | Feature] | None = None
    weight: str | None = None

    def __post_init__(self) -> None:
        FleetOptions.__post_init__(self)
        ForecastOptions.__post_init__(self)
        if self.pool and self.keep_paths is not None:
            raise InputError("keep_paths cannot go with pool=True, since a pooled series cannot be replayed alone")
        # The core checks the numbers. Have it do so before any table is read.
        AuditRule(Betting(**{name: getattr(self, name) for name in _NUMBERS}), {0.5: 1}, [1], {}, None)

    @cached_property
    def _features(self) -> tuple[Feature, ...] | None:
        """A column's kind is "column" until its type is known. None asks for the default features."""
        return None if self.features is None else _parse(self.features)

    @property
    def is_named(self) -> bool:
        return self.outcome is not None and self.time is not None and self._given is not None

    @property
    def inputs(self) -> Mapping[str, Kind]:
        kinds: dict[str, Kind] = {"column": "feature", "category": "label"}
        columns = {feature.name: kinds[feature.kind] for feature in self._features or () if feature.kind in kinds}
        weight: dict[str, Kind] = {} if self.weight is None else {column_name("weight", self.weight): "number"}
        return {**weight, **super().inputs, **columns}

    @property
    def forecasting(self) -> ForecastOptions:
        return self

    def complete(self, mapping: ColumnMap, table: Input, lacking: list[str]) -> ColumnMap:
        mapping = super().complete(mapping, table, lacking)
        return replace(mapping, weight=self.weight) if self.weight else mapping

    @property
    def bet_on(self) -> list[str]:
        """A weight only ranks findings, so it may be the outcome."""
        return [name for name in self.inputs if name != self.weight or name in (self.group, self.exclude, *self._names)]

    @property
    def _names(self) -> list[str]:
        return [feature.name for feature in self._features or ()]

    def rules(
        self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]
    ) -> Mapping[str | None, AuditRule]:
        forecasts = mapping.forecasts
        later = count(1 + len(forecasts))
        positions = {one: next(later) if one.kind in ("calendar", "category", "number") else None for one in features}
        exclude = None if self.exclude is None else next(later)
        censored = None if self.censored is None else next(later)

        def rule(quantiles: Mapping[float, str]) -> AuditRule:
            columns = {level: 1 + forecasts.index(name) for level, name in quantiles.items()}
            return AuditRule(self, columns, steps, positions, exclude, mapping.slack, censored=censored)

        return {model: rule(quantiles) for model, quantiles in mapping.models.items()}

    def sources(
        self, frame: pl.DataFrame, mapping: ColumnMap, features: Sequence[Feature], before: Labels
    ) -> tuple[list[_tables.Source], Labels]:
        sources = [self.outcomes(frame, mapping)]
        sources += [_tables.numbers(frame[name], "a forecast") for name in mapping.forecasts]
        labels = {}
        for feature in features:
            name = feature.name
            labels[name] = ["false", "true"] if feature.kind == "previous_hit" else ["low", "high"]
            if feature.kind == "calendar":
                source, labels[name] = _tables.calendar(name, frame[mapping.time])
                sources.append(source)
            elif feature.kind == "category":
                labels[name] = _tables.labels_of(frame[name], before.get(name, []))
                sources.append(_tables.category(frame[name], labels[name]))
            elif feature.kind == "number":
                if _tables.is_text(frame[name]) and frame[name].null_count() < frame.height:
                    raise InputError(
                        f"feature {name!r} was numeric or blank in the first update and is now text; if it holds "
                        f"labels, start a monitor with the feature category({name!r})"
                    )
                source, labels[name] = _tables.sided(frame[name], before.get(name))
                sources.append(source)
        return sources + self.flags(frame), labels

    def with_features(self, features: Sequence[Feature]) -> Self:
        return replace(self, features=features, skeptic=None)

    def features_of(self, frame: pl.DataFrame, mapping: ColumnMap) -> tuple[Feature, ...]:
        if self._features is None:
            dated = frame[mapping.time].dtype in (pl.Date, pl.Datetime)
            level = [built_in.forecast_level()] if mapping.slack is None else []
            return built_in.previous_hit(), *level, *([built_in.weekday()] if dated else [])

        def typed(name: str) -> Feature:
            return built_in.category(name) if _tables.is_text(frame[name]) else Feature(name, "number")

        return tuple(typed(feature.name) if feature.kind == "column" else feature for feature in self._features)


def _parse(features: object) -> tuple[Feature, ...]:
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
