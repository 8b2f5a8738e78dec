"""The terms of a repair, and all else that is needed to work out what they add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._base.checks import Moment, by_level, checked_moment, choice, column_name, listed, number
from ..._base.codec import saved_as
from ..._core import InputError
from ..._panel.columns import BLANK_LABEL

#: What a term's size is a multiple of. The first two are the forecast's own size and 1. The `gap` is that between the
#: outermost quantiles, `usual` is the usual size of the series' forecasts, and `excess` is how far the forecast is
#: above its own usual level.
UNITS = "forecast", "amount", "gap", "usual", "excess"
KINDS = "flag", "label", "calendar", "number", "forecast", "horizon"
#: The features that every table has, and the scale that has the usual size of each series.
FORECAST = "forecast_level"
HORIZON = "(horizon)"
USUAL = "(usual)"
#: A term may have a size for each of these.
OWNERS = "group", "series"
#: These roles may be given a number or a truth value in place of a column.
_NUMBERED_ROLES = "is_named", "horizon", "first", "lag"


@saved_as("repair.condition")
@dataclass(frozen=True, kw_only=True)
class Condition:
    """That a feature has a `label`, or else that it is `above` one value and `up_to` another, where those are given.

    A number is in its own units and a horizon is a lead. The forecast is its excess, as a share of the usual size.
    """

    feature: str
    label: str | None = None
    above: float | None = None
    up_to: float | None = None


@saved_as("repair.term")
@dataclass(frozen=True, kw_only=True)
class Term:
    """Adds its size times its unit to one forecast, in the rows that meet all its conditions."""

    quantile: float
    size: float = 0.0
    unit: str
    conditions: Sequence[Condition] = ()
    #: A number by whose steps from its usual level the term is multiplied.
    slope: str | None = None
    #: If it is one of the `OWNERS`, each of those has its own size in `sizes`, or else none.
    per: str | None = None
    sizes: Mapping[str, float] = field(default_factory=dict)
    #: How much worse the validation rows would have been without it: in mean loss, or in money.
    saving: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "conditions", tuple(self.conditions))

    @property
    def features(self) -> list[str]:
        return [*(condition.feature for condition in self.conditions), *([] if self.slope is None else [self.slope])]


@saved_as("scale")
@dataclass(frozen=True, kw_only=True)
class Scale:
    """A number is measured in steps from its usual level: its series' mean, or for a new series that of all."""

    step: float
    mean: float
    means: Mapping[str, float]


@saved_as("repair.validation")
@dataclass(frozen=True, kw_only=True)
class Validation:
    """How the terms did on the latest rows, when they had been fitted on the others."""

    rows: int
    #: The mean loss without them and with them, or with `cost` the total in money.
    before: float
    after: float
    #: What a unit too few and a unit too many cost, and the level whose forecast is taken for the amount ordered.
    cost: Sequence[float] | None = None
    ordered: float | None = None


def scale_name(feature: str, kind: str, level: float) -> str:
    return f"{feature} {level:g}" if kind == "forecast" else feature


@dataclass(frozen=True, kw_only=True)
class RepairTerms:
    """All that a repair consists of, checked."""

    terms: Sequence[Term]
    #: The last time whose outcomes it saw.
    last_time: Moment
    #: The column of each level, and the name of their model if it has one. A mean has the level 0.5.
    forecasts: Mapping[float, str]
    model: str | None = None
    is_mean: bool = False
    #: The roles that the audit gave to other columns.
    columns: Mapping[str, Any]
    #: The kind of each feature in use, and the scale of each number.
    features: Mapping[str, str] = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    #: The labels that each text feature had, if they were few.
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: If terms differ by horizon: how far ahead each looks, as a horizon or in seconds or steps since the origin.
    leads: Mapping[int, float] = field(default_factory=dict)
    #: Forecasts that move are rounded to multiples of this.
    resolution: float | None = None
    #: Whether no outcome was negative, so that no forecast is made so.
    is_positive: bool = False
    #: Features at fault that it cannot use.
    unused: Sequence[str] = ()
    validation: Validation | None = None

    def __post_init__(self) -> None:
        for name, value in {
            "last_time": checked_moment("last_time", self.last_time),
            "forecasts": by_level("forecasts", self.forecasts),
            "terms": tuple(listed("terms", self.terms)),
            "columns": {role: tuple(one) if isinstance(one, list) else one for role, one in self.columns.items()},
            "features": dict(self.features.items()),
            "labels": {name: tuple(map(str, labels)) for name, labels in self.labels.items()},
            "unused": tuple(self.unused),
        }.items():
            object.__setattr__(self, name, value)
        for name in (*self.forecasts.values(), *self.features, "" if self.model is None else self.model):
            column_name("each name in a repair", name)
        for role, value in self.columns.items():
            for one in value if role == "series" and isinstance(value, tuple) else [value]:
                if not isinstance(one, str | int | None if role in _NUMBERED_ROLES else str | None):
                    raise InputError(f"the {role} of a repair must be a column's name, got {one!r}")
        self._check_numbers()
        for term in self.terms:
            self._check(term)

    def _check_numbers(self) -> None:
        steps = [] if self.resolution is None else [self.resolution]
        for scale in self.scales.values():
            steps.append(scale.step)
            for mean in scale.mean, *scale.means.values():
                number("a mean", mean)
        for step in steps:
            if number("a step", step) <= 0:
                raise InputError(f"the steps of a repair must be positive, got {step}")
        for lead in self.leads.values():
            number("a lead", lead)
        if (validation := self.validation) is not None:
            for value in validation.rows, validation.before, validation.after:
                number("each number of a validation", value)
            choice("the level that is ordered", validation.ordered, [None, *self.forecasts])

    def _check(self, term: Term) -> None:
        for size in term.size, *term.sizes.values(), 0 if term.saving is None else term.saving:
            number("the size of a term", size)
        choice("the quantile of a term", term.quantile, list(self.forecasts))
        choice("the unit of a term", term.unit, UNITS)
        if choice("what a term has sizes for", term.per, [None, *OWNERS]) == "group":
            column_name("the group column", self.columns.get("group"))
        for feature in term.features:
            choice("the feature of a term", feature, list(self.features))
            choice("the kind of a feature", self.features[feature], KINDS)
        for condition in term.conditions:
            self._check_condition(condition)
        for name in self.scales_of(term):
            choice("a scale that a term needs", name, list(self.scales))

    def _check_condition(self, condition: Condition) -> None:
        kind = self.features[condition.feature]
        ends = [number("the end of a band", end) for end in (condition.above, condition.up_to) if end is not None]
        if kind in ("flag", "label", "calendar") or (kind == "number" and condition.label == BLANK_LABEL):
            if not isinstance(condition.label, str):
                raise InputError(f"a condition on {condition.feature!r} needs a label, got {condition.label!r}")
        elif condition.label is not None or not ends or (kind == "horizon" and not self.leads):
            raise InputError(f"a condition on {condition.feature!r} needs a band, and one on horizons their leads")

    def scales_of(self, term: Term) -> list[str]:
        """The names of the scales that a term needs."""
        has_band = any(self.features[one.feature] == "forecast" for one in term.conditions)
        names = [] if term.slope is None else [scale_name(term.slope, self.features[term.slope], term.quantile)]
        if has_band or term.unit == "excess":
            names.append(scale_name(FORECAST, "forecast", term.quantile))
        return [*names, USUAL] if has_band or term.unit == "usual" else names
