"""Corrections: the changes to a source that `sidebet.confirm` can test. Choose one before you see the outcomes.

`along` names a numeric column that scales a change row by row. `where` names a boolean column, and confines
the change to the rows in which it is true. The formulas are in `docs/confirm.md`.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any

import numpy as np

from . import sources
from ._base import codec
from ._base.checks import checked_moment, column_name, listed, number
from ._base.codec import saved_as
from ._core import MAX_COMPONENTS, InputError
from .sources import Encode, Source

__all__ = [
    "BeyondTolerance",
    "Combined",
    "Correction",
    "ExponentialTilt",
    "Fitted",
    "LabelShift",
    "LearnedShift",
    "LearnedTilt",
    "LogDensity",
    "MeanShift",
    "Mixture",
    "Tilt",
    "VarianceScale",
]

CoreOptions = dict[str, Any]


@dataclass(frozen=True)
class Correction:
    """The base of the corrections in this module."""

    def components(self) -> list[tuple[float, Correction]]:
        """The whole wealth paths that it averages, with weights that sum to 1."""
        return [(1.0, self)]

    def for_core(self, source: Source | None, encode: Encode) -> CoreOptions:
        """A component as the core reads it."""
        return {"kind": "fixed", "steps": self._steps(source, encode), "against": []}

    def _steps(self, source: Source | None, encode: Encode) -> list[CoreOptions]:
        """The changes that it makes to the source, in turn."""
        raise InputError(f"{type(self).__name__} is not one fixed change to the source, which is needed here")

    def last_times(self) -> list[int | str]:
        """Those of the fitted corrections in it."""
        values = (one for value in vars(self).values() for one in (value if _is_list(value) else [value]))
        return [time for value in values if isinstance(value, Correction) for time in value.last_times()]

    def to_json(self) -> str:
        return json.dumps(codec.encode(self))

    @staticmethod
    def from_json(text: str | bytes) -> Correction:
        try:
            if isinstance(correction := codec.decode(json.loads(text)), Correction):
                return correction
        except KeyError, RecursionError, TypeError, ValueError:
            pass
        raise InputError("this is not the JSON of a correction")

    def __str__(self) -> str:
        """The call that makes it, without options left at None."""
        shown = [
            (field, getattr(self, field.name)) for field in sorted(fields(self), key=lambda one: bool(one.kw_only))
        ]
        parts = [
            (f"{field.name}=" if field.kw_only else "") + _show(value) for field, value in shown if value is not None
        ]
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclass(frozen=True)
class _Change(Correction):
    _: KW_ONLY
    where: str | None = None

    def _change(self, source: Source | None, encode: Encode) -> CoreOptions:
        raise NotImplementedError

    def _steps(self, source: Source | None, encode: Encode) -> list[CoreOptions]:
        within = _column_or_one("where", self.where, encode)
        return [{"change": self._change(source, encode), "within": within}]

    @property
    def size(self) -> Any:
        """The argument that says how large the change is."""
        return getattr(self, fields(self)[1].name)

    def resized(self, size: Any) -> _Change:
        return replace(self, **{fields(self)[1].name: size})


@saved_as("corrections.MeanShift")
@dataclass(frozen=True)
class MeanShift(_Change):
    """Add `amount`, times `along` if given, to the mean. A normal source keeps its variance.

    Any other numeric source keeps its family and its other parameter (`n`, `size` or `shape`).
    """

    amount: float
    _: KW_ONLY
    along: str | None = None

    def _change(self, source: Source | None, encode: Encode) -> CoreOptions:
        return {
            "kind": "shift",
            "amount": number("a shift", self.amount),
            "along": _column_or_one("along", self.along, encode),
        }


@saved_as("corrections.VarianceScale")
@dataclass(frozen=True)
class VarianceScale(_Change):
    """Multiply the variance of a normal source by `factor`."""

    factor: float

    def _change(self, source: Source | None, encode: Encode) -> CoreOptions:
        return {"kind": "scale", "factor": number("a variance scale", self.factor)}


@saved_as("corrections.LabelShift")
@dataclass(frozen=True)
class LabelShift(_Change):
    """Reweight outcomes and normalise.

    `weights` maps labels to weights, for a categorical or Bernoulli source; a label left out has weight 1.
    Or it is a number beta, which weighs a numeric outcome y by exp(beta * y).
    """

    weights: Mapping[Any, float] | float

    def _change(self, source: Source | None, encode: Encode) -> CoreOptions:
        if not isinstance(self.weights, Mapping):
            return ExponentialTilt(number("a label shift", self.weights))._change(source, encode)
        binary = isinstance(source, sources.Bernoulli)
        classes = sources.Categorical({0: 0, 1: 0}) if binary else source
        if not isinstance(classes, sources.Categorical):
            raise InputError("class weights need a Categorical or Bernoulli source; for exp(beta * y), pass beta")
        positions = classes.positions(int(one) if binary and isinstance(one, bool) else one for one in self.weights)
        weights = [1.0] * len(classes.probabilities)
        for position, (label, weight) in zip(positions, self.weights.items(), strict=True):
            weights[position] = number(f"the weight of {label!r}", weight)
        if not binary:
            return {"kind": "weights", "weights": weights}
        if min(weights) <= 0:
            raise InputError(f"the weights of a Bernoulli source must be positive, got {self.weights}")
        return ExponentialTilt(math.log(weights[1]) - math.log(weights[0]))._change(source, encode)


@saved_as("corrections.ExponentialTilt")
@dataclass(frozen=True)
class ExponentialTilt(_Change):
    """Multiply the density by exp(sum of coefficient * along * statistic) and normalise.

    Each argument is one value or a list with one per term. An `along` of None is the constant 1. A `statistic`
    is "y" (the default); for a normal source also "residual", (y - mean) / sd**2, or "square",
    (y - mean)**2 / (2 * sd**2); and for a categorical source a label, whose indicator it is.
    """

    coefficients: float | Sequence[float]
    _: KW_ONLY
    along: str | Sequence[str | None] | None = None
    statistic: Any = None

    def _change(self, source: Source | None, encode: Encode) -> CoreOptions:
        def each(name: str, value: Any, count: int) -> list[Any]:
            values = list(value) if _is_list(value) else [value] * count
            if len(values) != count or not count:
                raise InputError(f"{name} needs one entry for each of the tilt's coefficients, got {value!r}")
            return values

        count = len(listed("coefficients", self.coefficients)) if _is_list(self.coefficients) else 1
        sizes, alongs, names = (
            each(name, getattr(self, name), count) for name in ("coefficients", "along", "statistic")
        )
        terms = zip(sizes, alongs, _statistics(names, source), strict=True)
        return {
            "kind": "tilt",
            "terms": [
                {
                    "coefficient": number("a coefficient", size),
                    "along": _column_or_one("along", along, encode),
                    "statistic": statistic,
                }
                for size, along, statistic in terms
            ],
        }


@saved_as("corrections.Combined")
@dataclass(frozen=True)
class Combined(Correction):
    """One correction made of several, applied in turn.

    >>> print(Combined([MeanShift(0.45, along="g"), VarianceScale(1.8, where="night")]))
    Combined([MeanShift(0.45, along='g'), VarianceScale(1.8, where='night')])
    """

    corrections: Sequence[Correction]

    def _steps(self, source: Source | None, encode: Encode) -> list[CoreOptions]:
        return [step for part in _corrections(self.corrections) for step in part._steps(source, encode)]


@saved_as("corrections.Fitted")
@dataclass(frozen=True)
class Fitted(Correction):
    """A correction that was fitted on outcomes up to `last_time`, and so may be tested only on later ones.

    `sidebet.propose` makes one. `last_time` is a whole number, a date or a time, or their ISO 8601 text.
    """

    correction: Correction
    _: KW_ONLY
    last_time: Any

    def __post_init__(self) -> None:
        _corrections([self.correction])
        object.__setattr__(self, "last_time", checked_moment("last_time", self.last_time))

    def _steps(self, source: Source | None, encode: Encode) -> list[CoreOptions]:
        return self.correction._steps(source, encode)

    def last_times(self) -> list[int | str]:
        return [self.last_time, *self.correction.last_times()]


@saved_as("corrections.Mixture")
@dataclass(frozen=True)
class Mixture(Correction):
    """Split the first unit of wealth among several corrections, equally unless `weights` says otherwise.

    A crossing speaks for the whole family, not for its best member.
    """

    corrections: Sequence[Correction]
    weights: Sequence[float] | None = None

    def components(self) -> list[tuple[float, Correction]]:
        parts = _corrections(self.corrections)
        given = [1] * len(parts) if self.weights is None else listed("weights", self.weights)
        weights = [number("a weight", weight) for weight in given]
        if len(weights) != len(parts) or min(weights) <= 0:
            raise InputError(f"a mixture needs a positive weight for each of its {len(parts)} corrections, got {given}")
        components, total = list[tuple[float, Correction]](), sum(weights)
        for outer, part in zip(weights, parts, strict=True):
            components += [(outer / total * inner, one) for inner, one in part.components()]
            if len(components) > MAX_COMPONENTS:
                raise InputError(f"a mixture has 1 to {MAX_COMPONENTS} corrections, with those of any mixtures in it")
        return components


@saved_as("corrections.BeyondTolerance")
@dataclass(frozen=True, kw_only=True)
class BeyondTolerance(Correction):
    """Compare `alarm` with `tolerated` instead of with the source.

    The two must differ only in size, and `alarm` may be the larger or the smaller. Any member of their family
    that is no further towards `alarm` than `tolerated` is confirmed with probability at most `alpha`.
    """

    tolerated: Correction
    alarm: Correction

    def for_core(self, source: Source | None, encode: Encode) -> CoreOptions:
        tolerated, alarm = self.ends
        return {"kind": "fixed", "steps": alarm._steps(source, encode), "against": tolerated._steps(source, encode)}

    @property
    def ends(self) -> tuple[_Change, _Change]:
        tolerated, alarm = self.tolerated, self.alarm
        if isinstance(tolerated, _Change) and isinstance(alarm, _Change) and _differ_in_size(tolerated, alarm):
            return tolerated, alarm
        raise InputError(
            f"tolerated and alarm must be the same kind of change in two sizes, got {tolerated} and {alarm}"
        )


@saved_as("corrections.LearnedShift")
@dataclass(frozen=True, kw_only=True)
class LearnedShift(Correction):
    """Bet on the ridge estimate of a shift along one direction, from the outcomes known so far.

    The coefficient shifts the mean of a normal source, and tilts any other numeric one in y. It can confirm that
    the source is wrong, but never refutes.

    The defaults do not depend on any unit: the ridge is the information in one typical row, and no row is shifted by
    more than 1.5 standard deviations. Otherwise `prior` is the ridge, a precision, and the coefficient stays within
    ±`bound`. The paper has `prior=1, bound=1.5`.
    """

    along: str | None = None
    prior: float | None = None
    bound: float | None = None

    def for_core(self, source: Source | None, encode: Encode) -> CoreOptions:
        return _learned("plug_in", [self.along], self.prior, self.bound, encode)


@saved_as("corrections.LearnedTilt")
@dataclass(frozen=True, kw_only=True)
class LearnedTilt(Correction):
    """Like `LearnedShift`, along several directions at once, by the online Newton step.

    None among `along` is the constant 1. Here `bound` limits each row's whole shift.
    """

    along: Sequence[str | None] = (None,)
    prior: float | None = None
    bound: float | None = None

    def for_core(self, source: Source | None, encode: Encode) -> CoreOptions:
        return _learned("newton", listed("along", self.along), self.prior, self.bound, encode)


@saved_as("corrections.LogDensity")
@dataclass(frozen=True)
class LogDensity(Correction):
    """Any other corrected predictive, as a column of its log density at each outcome.

    The source must be a `sources.LogDensity`. Both densities must integrate to 1.
    """

    column: str

    def for_core(self, source: Source | None, encode: Encode) -> CoreOptions:
        if not isinstance(source, sources.LogDensity):
            raise InputError("corrections.LogDensity needs source=sources.LogDensity(...)")
        return {
            "kind": "densities",
            "corrected": _column("a log density", self.column, encode),
            "source": _column("a log density", source.column, encode),
        }


@saved_as("corrections.Tilt")
@dataclass(frozen=True, kw_only=True)
class Tilt(Correction):
    """Any other tilt h, as a column of log h at each outcome and the log of its mean under the source.

    `normaliser` says what that mean is: "exact", or a certified "upper_bound", which cannot refute. No source
    is needed.
    """

    log_tilt: str
    log_normaliser: str | float
    normaliser: str

    def for_core(self, source: Source | None, encode: Encode) -> CoreOptions:
        if not isinstance(self.normaliser, str) or self.normaliser not in ("exact", "upper_bound"):
            raise InputError(
                f"normaliser must be 'exact' or 'upper_bound', got {self.normaliser!r}. An estimate will not do, even "
                "an unbiased Monte Carlo one: dividing by it makes the mean payoff exceed 1"
            )
        return {
            "kind": "given",
            "log_tilt": _column("log_tilt", self.log_tilt, encode),
            "log_normaliser": encode("log_normaliser", self.log_normaliser),
            "exact": self.normaliser == "exact",
        }


def _statistics(names: Sequence[Any], source: Source | None) -> list[object]:
    if isinstance(source, sources.Categorical):
        return [{"class": position} for position in source.positions(names)]
    for name in names:
        if _is_list(name) or name not in (None, "y", "residual", "square"):
            raise InputError(f"statistic must be 'y', 'residual' or 'square', got {name!r}")
    return ["outcome" if name in (None, "y") else name for name in names]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or bool(getattr(value, "ndim", 0))


def _differ_in_size(first: _Change, second: _Change) -> bool:
    return str(first.resized(0)) == str(second.resized(0)) and not np.array_equal(first.size, second.size)


def _show(value: Any) -> str:
    if _is_list(value):
        return f"[{', '.join(map(_show, value))}]"
    return str(value) if isinstance(value, Correction | np.number) else repr(value)


def _corrections(values: object) -> list[Correction]:
    given = listed("corrections", values)
    parts = [part for part in given if isinstance(part, Correction)]
    if not parts or len(parts) < len(given):
        raise InputError(f"corrections must be a list of one or more from sidebet.corrections, got {values!r}")
    return parts


def _column(name: str, value: object, encode: Encode) -> Any:
    return encode(name, column_name(name, value))["column"]


def _column_or_one(name: str, column: object, encode: Encode) -> CoreOptions:
    return encode(name, 1 if column is None else column_name(name, column))


def _learned(
    method: str, along: Sequence[object], prior: float | None, bound: float | None, encode: Encode
) -> CoreOptions:
    given = {"prior": prior, "bound": bound}
    sizes = {name: None if size is None else number(name, size) for name, size in given.items()}
    return {
        "kind": "learned",
        "method": method,
        "along": [_column_or_one("along", one, encode) for one in along],
        **sizes,
    }
