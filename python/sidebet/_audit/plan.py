"""Fits an audit's options to a table: what each feature is, which columns the engine reads, and the rules."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from . import _tables
from . import features as built_in
from ._core import InputError
from ._options import AuditOptions
from ._rule import Rule
from ._tables import Schedule, Table
from .features import Feature


@dataclass(frozen=True)
class Plan:
    options: AuditOptions
    schedule: Schedule
    features: tuple[Feature, ...]
    #: What each code of a feature's `condition` stands for.
    labels: dict[str, list[str]]
    time_type: pl.DataType
    #: By model.
    rules: dict[str | None, Rule]

    @classmethod
    def of(cls, options: AuditOptions, frame: pl.DataFrame, before: Self | None) -> tuple[Self, Table]:
        """Plan an update. All but the labels are fixed by the first."""
        table = Table.of(frame, options.keys)
        schedule, horizon = Schedule.of(table, before.schedule if before else None)
        times = frame[options.keys.time]
        features = before.features if before else _resolve(options, frame)

        sources = [_tables.numbers(frame[options.outcome], "the outcome")]
        sources += [_tables.numbers(frame[name], "a forecast") for name in options.forecasts]
        positions: dict[Feature, int | None] = {}
        labels = {}
        for feature in features:
            name, position = feature.name, len(sources)
            labels[name] = ["false", "true"] if feature.kind == "previous_hit" else ["low", "high"]
            if feature.kind == "calendar":
                source, labels[name] = _tables.calendar(name, times)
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
        if options.exclude is not None:
            exclude = len(sources)
            sources.append(_tables.flags(frame[options.exclude]))

        def rule(quantiles: dict[float, str]) -> Rule:
            columns = {level: 1 + options.forecasts.index(name) for level, name in quantiles.items()}
            return Rule(options.betting, columns, list(schedule.steps.values()), positions, exclude)

        rules = before.rules if before else {model: rule(quantiles) for model, quantiles in options.models.items()}
        return cls(options, schedule, features, labels, times.dtype, rules), table.reading(horizon, sources)

    def after(self, table: Table) -> Self:
        return replace(self, schedule=self.schedule.after(table))


def _resolve(options: AuditOptions, frame: pl.DataFrame) -> tuple[Feature, ...]:
    if options.features is None:
        dated = frame[options.keys.time].dtype in (pl.Date, pl.Datetime)
        return built_in.previous_hit(), built_in.forecast_level(), *([built_in.weekday()] if dated else [])

    def typed(name: str) -> Feature:
        return built_in.category(name) if _tables.is_text(frame[name]) else Feature(name, "number")

    return tuple(typed(feature.name) if feature.kind == "column" else feature for feature in options.features)
