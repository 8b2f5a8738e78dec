"""Means, probabilities and shortfalls: those that the options name, and those that are known by their names."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ..._base.checks import by_level, column_name, distinct, listed
from ..._base.columns import is_text, is_zero_or_one, label_text
from ..._base.outputs import MEAN, PROBABILITY, SHORTFALL, Output
from ..._core import InputError
from ..._read.piece import folded
from . import catalogue
from .forms import Found, Wide

#: scoringutils has this for point forecasts and for probabilities alike.
_EITHER = "predicted"
_NAMES = {
    PROBABILITY: ("probability", "prob", "proba", "y_prob", "y_proba", "predicted_probability"),
    MEAN: ("mean", "yhat", "y_pred", "point", "point_forecast", "forecast", "prediction", _EITHER),
}
#: A cross-validation by Nixtla has these, and a column for each model.
_OF_NIXTLA = {"unique_id", "ds", "cutoff", "y"}


def named_points(probability: object, mean: object, shortfall: object) -> Found:
    """A list of several columns gives a model for each."""
    found: Found = {}

    def add(model: str | None, output: Output, name: object) -> None:
        found.setdefault(model, []).append((output, column_name(output.kind, name)))

    for kind, given in (PROBABILITY, probability), (MEAN, mean):
        if kind == PROBABILITY and isinstance(given, Mapping) and given:
            distinct("the labels of probability", map(label_text, given))
            for label, name in given.items():
                add(None, Output(kind, label_text(label)), name)
        elif given is not None:
            names = [given] if isinstance(given, str) else listed(kind, given) or [None]
            for name in names:
                add(column_name(kind, name) if len(names) > 1 else None, Output(kind), name)
    if shortfall is not None:
        for level, name in by_level("shortfall", shortfall).items():
            add(None, Output(SHORTFALL, level), name)
    return found


def recognised_points(names: Sequence[str]) -> Found:
    """The means or the probabilities among the columns of a table that has no other forecasts."""
    for kind, usual in _NAMES.items():
        own = [name for name in names if folded(name) in usual]
        if len(own) > 1:
            raise InputError(f"any of the columns {own} could be the forecast; pass {kind}=")
        if own:
            return {None: [(Output(kind), own[0])]}
    if set(map(folded, names)) >= _OF_NIXTLA:
        keys = {*_OF_NIXTLA, *catalogue.HORIZONS, "index", "fold"}
        return {name: [(Output(MEAN), name)] for name in names if folded(name) not in keys}
    return {}


def with_events_recognised(wide: Wide, outcome: str, before: Mapping[str | None, Mapping[Any, str]]) -> Wide:
    """Take scoringutils' `predicted` for a probability if its outcomes are yes or no, or if an earlier table did."""
    name = wide.models.get(None, {}).get(Output(MEAN))
    if name is None or folded(name) != _EITHER:
        return wide
    if before:
        is_event = Output(PROBABILITY) in before.get(None, {})
    else:
        is_event = outcome in wide.frame and _are_events(wide.frame[outcome], wide.frame[name])
    return wide._replace(models={None: {Output(PROBABILITY): name}}) if is_event else wide


def _are_events(outcomes: pl.Series, forecasts: pl.Series) -> bool:
    if outcomes.dtype == pl.Boolean or is_text(outcomes):
        return True
    are_numbers = outcomes.dtype.is_numeric() and forecasts.dtype.is_numeric()
    are_events = are_numbers and is_zero_or_one(outcomes) and bool(outcomes.max() == 1)
    return are_events and forecasts.is_between(0, 1).all()
