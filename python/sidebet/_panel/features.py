"""The outcome and the features as columns of a panel."""

from collections.abc import Mapping, Sequence

import polars as pl

from .._base.columns import is_text, label_texts
from .._core import InputError
from .._schema.mapping import ColumnMap
from .._schema.request import ColumnRequest
from ..features import Feature, category, forecast_level, previous_hit, weekday
from .columns import (
    PanelColumn,
    calendar_column,
    category_column,
    labels_of,
    lone_class_column,
    number_column,
    sided_column,
)
from .pairs import labels_of_pairs, with_pairs

#: By feature: what each code of its `condition` stands for.
Labels = Mapping[str, list[str]]


def outcome_column(request: ColumnRequest, frame: pl.DataFrame, mapping: ColumnMap) -> PanelColumn:
    """The outcomes as numbers. A class becomes its position among the labels."""
    outcomes = frame[mapping.outcome]
    if request.classes is not None:
        labels = list(request.classes)
        if outcomes.dtype.is_integer() and labels == list(map(str, range(len(labels)))):
            return number_column(outcomes, "the outcome")
        return _class_column(frame, mapping, labels, f"the source's labels {list(request.classes.values())}")
    if len(mapping.classes) == 1:
        return lone_class_column(outcomes, mapping.classes[0])
    if mapping.classes:
        return _class_column(frame, mapping, mapping.classes, f"the labels that have probabilities, {mapping.classes}")
    if mapping.has_events and is_text(outcomes):
        choices = "0 and 1, unless a label is given as in probability={'yes': ...}"
        return _class_column(frame, mapping, ["0", "1"], choices)
    return number_column(outcomes, "the outcome")


def _class_column(frame: pl.DataFrame, mapping: ColumnMap, labels: list[str], choices: str) -> PanelColumn:
    outcomes = frame[mapping.outcome]
    texts = label_texts(outcomes)
    classes = texts.cast(pl.Enum(labels), strict=False)
    if classes.null_count() > texts.null_count():
        row = (classes.is_null() & texts.is_not_null()).arg_true()[0]
        place = mapping.keys.place(frame, row)
        raise InputError(f"column {mapping.outcome!r} must be one of {choices}, but {place} has {outcomes[row]!r}")
    return category_column(classes, labels)


def typed_features(request: ColumnRequest, frame: pl.DataFrame, mapping: ColumnMap) -> tuple[Feature, ...]:
    """The features of a request, now that the types of the columns are known."""
    features = _single_features(request, frame, mapping)
    return with_pairs(features) if request.has_pairs else features


def _single_features(request: ColumnRequest, frame: pl.DataFrame, mapping: ColumnMap) -> tuple[Feature, ...]:
    if request.features is None:
        defaults = [previous_hit()]
        if mapping.slack is None:  # No bet may depend on the values of samples.
            defaults.append(forecast_level())
        if frame[mapping.time].dtype in (pl.Date, pl.Datetime):
            defaults.append(weekday())
        return tuple(defaults)

    def typed(name: str) -> Feature:
        return category(name) if is_text(frame[name]) else Feature(name, "number")

    return tuple(typed(feature.name) if feature.kind == "column" else feature for feature in request.features)


def has_column(feature: Feature) -> bool:
    """Whether a feature needs a column of the panel. The core works out the others from the forecasts."""
    return feature.kind in ("calendar", "category", "number")


def feature_columns(
    frame: pl.DataFrame, mapping: ColumnMap, features: Sequence[Feature], before: Labels
) -> tuple[list[PanelColumn], Labels]:
    """The columns of the features that need one, and the labels from `before` with any new ones."""
    columns = []
    labels = {}
    for feature in features:
        name = feature.name
        if not has_column(feature):
            labels[name] = ["false", "true"] if feature.kind == "previous_hit" else ["low", "high"]
            continue
        if feature.kind == "calendar":
            column, labels[name] = calendar_column(name, frame[mapping.time])
        elif feature.kind == "category":
            labels[name] = labels_of(frame[name], before.get(name, []))
            column = category_column(frame[name], labels[name])
        elif is_text(frame[name]) and frame[name].null_count() < frame.height:
            raise InputError(
                f"feature {name!r} was numeric or blank in the first update and is now text; if it holds "
                f"labels, start a monitor with the feature category({name!r})"
            )
        else:
            column, labels[name] = sided_column(frame[name], before.get(name))
        columns.append(column)
    return columns, labels | labels_of_pairs(features, labels)
