"""The terms of a repair, and all else that is needed to work out what they add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._base.checks import Moment, by_level, checked_moment, choice, column_name, listed, number, whole
from ..._base.codec import saved_as
from ..._core import InputError
from ..._panel.columns import BLANK_LABEL

#: What a term's size is a multiple of: the forecast's own size, 1, or the gap between the outermost quantiles.
UNITS = "forecast", "amount", "gap"
KINDS = "flag", "label", "calendar", "number", "forecast"


@saved_as("term")
@dataclass(frozen=True, kw_only=True)
class Term:
    """Adds `size` times its unit to one quantile, in the rows that meet all its conditions."""

    quantile: float
    size: float
    unit: str
    feature: str | None = None
    #: The label that the feature must have. A number has only "(blank)"; with None the term is a slope.
    condition: str | None = None
    horizon: int | None = None
    group: str | None = None
    #: The position of its series in the repair's `cohorts`.
    cohort: int | None = None


@saved_as("scale")
@dataclass(frozen=True, kw_only=True)
class Scale:
    """A number is measured in steps from its usual level: its series' mean, or for a new series that of all."""

    step: float
    mean: float
    means: Mapping[str, float]


def scale_name(term: Term, kind: str) -> str:
    return f"{term.feature} {term.quantile:g}" if kind == "forecast" else str(term.feature)


@dataclass(frozen=True, kw_only=True)
class RepairTerms:
    """All that a repair consists of, checked."""

    terms: Sequence[Term]
    #: The last time whose outcomes it saw.
    last_time: Moment
    #: The column of each level, and the name of their model if it has one.
    forecasts: Mapping[float, str]
    model: str | None = None
    #: The roles that the audit gave to other columns.
    columns: Mapping[str, Any]
    #: The kind of each feature in use, and the scale of each number.
    features: Mapping[str, str] = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    #: The labels that each text feature had, if they were few.
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: The keys of the series that a term may be confined to.
    cohorts: Sequence[Sequence[str]] = ()
    #: If terms differ by horizon: how far ahead each looks, as a horizon or in seconds or steps since the origin.
    leads: Mapping[int, float] = field(default_factory=dict)
    #: Forecasts that move are rounded to multiples of this.
    resolution: float | None = None
    #: Whether no outcome was negative, so that no forecast is made so.
    is_positive: bool = False
    #: Features at fault that it cannot use.
    unused: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, value in {
            "last_time": checked_moment("last_time", self.last_time),
            "forecasts": by_level("forecasts", self.forecasts),
            "terms": tuple(listed("terms", self.terms)),
            "cohorts": tuple(tuple(map(str, keys)) for keys in self.cohorts),
            "columns": {role: tuple(one) if isinstance(one, list) else one for role, one in self.columns.items()},
            "labels": {name: tuple(map(str, labels)) for name, labels in self.labels.items()},
            "unused": tuple(self.unused),
        }.items():
            object.__setattr__(self, name, value)
        for name in (*self.forecasts.values(), *self.features, "" if self.model is None else self.model):
            column_name("each name in a repair", name)
        for role, value in self.columns.items():
            for one in value if role == "series" and isinstance(value, tuple) else [value]:
                if not isinstance(one, str | int | None):
                    raise InputError(f"the {role} of a repair must be a column's name, got {one!r}")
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
        for term in self.terms:
            self._check(term)

    def _check(self, term: Term) -> None:
        number("the size of a term", term.size)
        choice("the quantile of a term", term.quantile, list(self.forecasts))
        choice("the unit of a term", term.unit, UNITS)
        choice("the horizon of a term", term.horizon, [None, *self.leads])
        if term.cohort is not None:
            whole("the cohort of a term", term.cohort, 0, len(self.cohorts) - 1)
        if term.group is not None:
            column_name("the group column", self.columns.get("group"))
        if choice("the feature of a term", term.feature, [None, *self.features]) is not None:
            kind = choice("the kind of a feature", self.features[str(term.feature)], KINDS)
            if kind == "forecast" or (kind == "number" and term.condition != BLANK_LABEL):
                choice("a slope", (scale_name(term, kind), term.condition), [(name, None) for name in self.scales])
            elif not isinstance(term.condition, str):
                raise InputError(f"a term on {term.feature!r} needs a label as its condition, got {term.condition!r}")
