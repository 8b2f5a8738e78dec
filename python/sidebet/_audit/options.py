"""The options of an audit of tables, checked as far as they can be without the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ._checks import column_name, distinct, whole
from ._core import MAX_HORIZON, InputError
from ._rule import Betting, by_level, check_feature_names
from ._tables import Keys
from .features import Feature
from .skeptics import Skeptic


@dataclass(frozen=True)
class AuditOptions:
    outcome: str
    #: Forecast columns by model and level. A model given through `quantiles=` has no name.
    models: dict[str | None, dict[float, str]]
    keys: Keys
    #: A column's kind is "column" until its type is known. None asks for the default features.
    features: tuple[Feature, ...] | None
    exclude: str | None
    betting: Betting
    threads: int | None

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
        options = cls(
            outcome=column_name("outcome", outcome),
            models=_models(quantiles, models),
            keys=_keys(series, time, horizon, origin, horizons),
            features=None if features is None else _features(features),
            exclude=None if exclude is None else column_name("exclude", exclude),
            betting=Betting(skeptic=skeptic, alpha=alpha, tolerance=tolerance, resolution=resolution, missing=missing),
            threads=threads,
        )
        roles: dict[str, Sequence[str | None]] = {
            "a forecast": options.forecasts,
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
        return options

    @property
    def forecasts(self) -> list[str]:
        return list(dict.fromkeys(column for model in self.models.values() for column in model.values()))

    @property
    def feature_columns(self) -> list[str]:
        return [feature.name for feature in self.features or () if feature.kind in ("column", "category")]

    @property
    def context(self) -> list[str]:
        """The columns that may come from a table of context."""
        return [*self.feature_columns, *([] if self.exclude is None else [self.exclude])]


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


def _listed(name: str, values: object) -> list[object]:
    if not isinstance(values, list | tuple | range):
        raise InputError(f"{name} must be a list, got {values!r}")
    return list(values)


def _keys(series: object, time: object, horizon: object, origin: object, horizons: object) -> Keys:
    if horizon is None and origin is None:
        raise InputError(
            "say how far ahead the forecasts look: horizon=1 for one row ahead, horizon='column', or origin='column' "
            "for the time of the last outcome the forecaster knew. It is never assumed, because forecasts "
            "further ahead overlap, and treating them as one step ahead rejects perfect forecasters"
        )
    names = [] if series is None else [series] if isinstance(series, str) else _listed("series", series)
    if horizon is not None and not isinstance(horizon, str):
        horizon = whole("horizon", horizon, 1, MAX_HORIZON)
    declared = [] if horizons is None else _listed("horizons", horizons)
    keys = Keys(
        series=tuple(column_name("series", name) for name in names),
        time=column_name("time", time),
        horizon=horizon,
        origin=None if origin is None else column_name("origin", origin),
        declared=tuple(whole("each of horizons", value, 1, MAX_HORIZON) for value in declared),
    )
    distinct("series, time, horizon and origin", keys.columns)
    return keys


def _features(features: object) -> tuple[Feature, ...]:
    parsed = []
    for feature in _listed("features", features):
        if not isinstance(feature, str | Feature):
            raise InputError(
                f"a feature must be a column's name or come from sidebet.features, got {feature!r}. "
                "Expressions can read the future, so add yours as a column first"
            )
        parsed.append(Feature(feature, "column") if isinstance(feature, str) else feature)
    check_feature_names(parsed)
    return tuple(parsed)
