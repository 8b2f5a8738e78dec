"""The options of an audit of tables, and the columns that they make the engine read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from .. import _tables
from .. import features as built_in
from .._checks import column_name, listed
from .._core import InputError
from .._plan import Fitted, Options, Plan
from .._tables import Keys, Table
from ..features import Feature
from ..skeptics import Skeptic
from .rule import AuditRule, Betting, by_level, check_feature_names

_COLUMNS = (
    "horizon",
    "quantile",
    "feature",
    "rejected_at",
    "driver",
    "hit_rate",
    "tie_rate",
    "condition",
    "direction",
    "effect",
)


@dataclass(frozen=True)
class AuditOptions(Options):
    #: Forecast columns by model and level. A model given through `quantiles=` has no name.
    models: dict[str | None, dict[float, str]]
    #: A column's kind is "column" until its type is known. None asks for the default features.
    features: tuple[Feature, ...] | None
    exclude: str | None
    betting: Betting

    @classmethod
    def parse(
        cls,
        *,
        outcome: str,
        time: str,
        quantiles: Mapping[float, str] | None = None,
        models: Mapping[str, Mapping[float, str]] | None = None,
        series: str | Sequence[str] | None = None,
        horizon: int | str | None = None,
        origin: str | None = None,
        horizons: Sequence[int] | None = None,
        features: Sequence[str | Feature] | None = None,
        skeptic: Skeptic | None = None,
        alpha: float = 0.05,
        tolerance: float = 0.0,
        resolution: float | None = None,
        missing: str = "tie",
        exclude: str | None = None,
        threads: int | None = None,
    ) -> Self:
        if horizon is None and origin is None:
            raise InputError(
                "say how far ahead the forecasts look: horizon=1 for one row ahead, horizon='column', or "
                "origin='column' for the time of the last outcome the forecaster knew. It is never assumed, because "
                "forecasts further ahead overlap, and treating them as one step ahead rejects perfect forecasters"
            )
        options = cls(
            outcome=column_name("outcome", outcome),
            models=_models(quantiles, models),
            keys=Keys.parse(series, time, horizon, origin, horizons),
            features=None if features is None else _features(features),
            exclude=None if exclude is None else column_name("exclude", exclude),
            betting=Betting(skeptic=skeptic, alpha=alpha, tolerance=tolerance, resolution=resolution, missing=missing),
            threads=threads,
        )
        roles: dict[str, Sequence[str | None]] = {
            "a forecast": options.own,
            "a feature": options.feature_columns,
            "exclude=": [exclude],
            "a key": options.keys.columns,
        }
        for role, columns in roles.items():
            if outcome in columns:
                raise InputError(
                    f"the outcome {outcome!r} is also given as {role}. That is look-ahead: it was not known when the "
                    "forecast was made. For past outcomes, use the feature sidebet.features.previous_error()"
                )
        options.check_names([*_COLUMNS, *([] if models is None else ["model"])])
        return options

    @property
    def own(self) -> list[str]:
        """The columns of forecasts."""
        return list(dict.fromkeys(column for model in self.models.values() for column in model.values()))

    @property
    def feature_columns(self) -> list[str]:
        return [feature.name for feature in self.features or () if feature.kind in ("column", "category")]

    @property
    def context(self) -> list[str]:
        return [*self.feature_columns, *([] if self.exclude is None else [self.exclude])]

    def fit(self, table: Table, horizons: Sequence[int], before: Plan[Self, AuditRule] | None) -> Fitted:
        frame = table.frame
        features = next(iter(before.rules.values())).features if before else self._resolve(frame)
        sources = [_tables.numbers(frame[self.outcome], "the outcome")]
        sources += [_tables.numbers(frame[name], "a forecast") for name in self.own]
        positions: dict[Feature, int | None] = {}
        labels = {}
        for feature in features:
            name, position = feature.name, len(sources)
            labels[name] = ["false", "true"] if feature.kind == "previous_hit" else ["low", "high"]
            if feature.kind == "calendar":
                source, labels[name] = _tables.calendar(name, frame[self.keys.time])
                sources.append(source)
            elif feature.kind == "category":
                labels[name] = _tables.labels_of(frame[name], before.labels[name] if before else [])
                sources.append(_tables.category(frame[name], labels[name]))
            elif feature.kind == "number":
                if _tables.is_text(frame[name]):
                    raise InputError(f"feature {name!r} was numeric in the first update and is now text")
                labels[name] = _tables.sides(frame[name], before.labels[name] if before else None)
                sources.append(_tables.numbers(frame[name], "a feature"))
            positions[feature] = position if len(sources) > position else None
        exclude = None
        if self.exclude is not None:
            exclude = len(sources)
            sources.append(_tables.flags(frame[self.exclude]))

        def rule(quantiles: dict[float, str]) -> AuditRule:
            columns = {level: 1 + self.own.index(name) for level, name in quantiles.items()}
            return AuditRule(self.betting, columns, horizons, positions, exclude)

        rules = before.rules if before else {model: rule(quantiles) for model, quantiles in self.models.items()}
        return Fitted(rules, sources, labels)

    def _resolve(self, frame: pl.DataFrame) -> tuple[Feature, ...]:
        if self.features is None:
            dated = frame[self.keys.time].dtype in (pl.Date, pl.Datetime)
            return built_in.previous_hit(), built_in.forecast_level(), *([built_in.weekday()] if dated else [])

        def typed(name: str) -> Feature:
            return built_in.category(name) if _tables.is_text(frame[name]) else Feature(name, "number")

        return tuple(typed(feature.name) if feature.kind == "column" else feature for feature in self.features)


def _models(
    quantiles: Mapping[float, str] | None, models: Mapping[str, Mapping[float, str]] | None
) -> dict[str | None, dict[float, str]]:
    def columns(name: str, mapping: Mapping[float, str]) -> dict[float, str]:
        return {level: column_name(f"{name}[{level}]", column) for level, column in by_level(name, mapping).items()}

    if quantiles is not None and models is None:
        return {None: columns("quantiles", quantiles)}
    if quantiles is not None or models is None:
        raise InputError("pass exactly one of quantiles={0.9: 'q90', ...} and models={'ets': {0.9: 'ets_q90'}, ...}")
    if not isinstance(models, Mapping) or not models or not all(isinstance(name, str) for name in models):
        raise InputError(f"models must map names to quantiles, such as {{'ets': {{0.9: 'ets_q90'}}}}, got {models!r}")
    return {name: columns(f"models[{name!r}]", mapping) for name, mapping in models.items()}


def _features(features: object) -> tuple[Feature, ...]:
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
