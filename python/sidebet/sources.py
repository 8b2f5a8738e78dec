"""Sources: the predictive distribution in use today, which a correction is compared with.

Each parameter is a column's name or a number.

>>> Normal(mean="mu", sd=0.8)
Normal(mean='mu', sd=0.8)
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._base.arrays import Array
from ._base.checks import distinct
from ._base.codec import saved_as
from ._base.columns import label_text
from ._core import InputError

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Gamma",
    "LogDensity",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "Source",
    "StudentT",
]

Value = str | float
#: Turns an argument's name and value into what the core reads.
Encode = Callable[[str, object], dict[str, Any]]
Parameters = Mapping[str, Array]


@dataclass(frozen=True)
class Source:
    """The base of the sources in this module."""

    def for_core(self, encode: Encode) -> dict[str, Any]:
        """The source as the core reads it."""
        return {
            "kind": type(self).__name__.lower(),
            **{name: encode(name, value) for name, value in vars(self).items()},
        }

    def law(self, stats: Any, values: Parameters) -> Any:
        """Its frozen distribution in `scipy.stats`."""
        raise InputError(f"{type(self).__name__} has no numeric outcomes to take quantiles or moments of")

    def with_moments(self, values: Parameters, mean: Array, variance: Array) -> Parameters:
        """The parameters of the member of the family that a correction gave these moments."""
        return {**values, "mean": mean}


@saved_as("sources.Normal")
@dataclass(frozen=True)
class Normal(Source):
    """A normal distribution with this mean and standard deviation."""

    mean: Value
    sd: Value

    def law(self, stats: Any, values: Parameters) -> Any:
        return stats.norm(values["mean"], values["sd"])

    def with_moments(self, values: Parameters, mean: Array, variance: Array) -> Parameters:
        return {"mean": mean, "sd": np.sqrt(variance)}


@saved_as("sources.StudentT")
@dataclass(frozen=True)
class StudentT(Source):
    """Student's t with this mean and standard deviation, and `df` degrees of freedom. Those must be over 2."""

    mean: Value
    sd: Value
    df: Value

    def law(self, stats: Any, values: Parameters) -> Any:
        freedom = values["df"]
        if np.any(freedom <= 2) or np.any(values["sd"] <= 0):
            raise InputError("StudentT needs df above 2 and a positive sd")
        return stats.t(freedom, values["mean"], values["sd"] * np.sqrt((freedom - 2) / freedom))

    def with_moments(self, values: Parameters, mean: Array, variance: Array) -> Parameters:
        return {**values, "mean": mean, "sd": np.sqrt(variance)}


@saved_as("sources.Bernoulli")
@dataclass(frozen=True)
class Bernoulli(Source):
    """An outcome of 1 (or true) with probability `p`, and otherwise 0."""

    p: Value

    def for_core(self, encode: Encode) -> dict[str, Any]:
        return Binomial(1, self.p).for_core(encode)

    def law(self, stats: Any, values: Parameters) -> Any:
        return stats.bernoulli(values["p"])

    def with_moments(self, values: Parameters, mean: Array, variance: Array) -> Parameters:
        return {"p": mean}


@saved_as("sources.Binomial")
@dataclass(frozen=True)
class Binomial(Source):
    """Successes in `n` trials, each with probability `p`."""

    n: Value
    p: Value

    def law(self, stats: Any, values: Parameters) -> Any:
        return stats.binom(values["n"], values["p"])

    def with_moments(self, values: Parameters, mean: Array, variance: Array) -> Parameters:
        trials = np.maximum(values["n"], 1)
        return {**values, "p": np.minimum(mean / trials, 1)}


@saved_as("sources.Poisson")
@dataclass(frozen=True)
class Poisson(Source):
    """Counts with this mean and the same variance."""

    mean: Value

    def law(self, stats: Any, values: Parameters) -> Any:
        return stats.poisson(values["mean"])


@saved_as("sources.NegativeBinomial")
@dataclass(frozen=True)
class NegativeBinomial(Source):
    """Counts with this mean and a variance of `mean + mean**2 / size`."""

    mean: Value
    size: Value

    def for_core(self, encode: Encode) -> dict[str, Any]:
        return super().for_core(encode) | {"kind": "negative_binomial"}

    def law(self, stats: Any, values: Parameters) -> Any:
        # Beyond this size it is Poisson to eight digits, and SciPy's p would round to 1.
        mean = values["mean"]
        size = np.where(mean > 0, np.minimum(values["size"], 1e8 * mean), 1)
        return stats.nbinom(size, size / (size + mean))


@saved_as("sources.Gamma")
@dataclass(frozen=True)
class Gamma(Source):
    """Positive outcomes with a mean of `shape * scale`."""

    shape: Value
    scale: Value

    def law(self, stats: Any, values: Parameters) -> Any:
        return stats.gamma(values["shape"], scale=values["scale"])

    def with_moments(self, values: Parameters, mean: Array, variance: Array) -> Parameters:
        return {**values, "scale": mean / values["shape"]}


@saved_as("sources.Categorical")
@dataclass(frozen=True)
class Categorical(Source):
    """The probability of each label, such as `{"cat": "p_cat", "dog": "p_dog"}`. The outcome is a label."""

    probabilities: Mapping[Any, Value]

    def for_core(self, encode: Encode) -> dict[str, Any]:
        distinct("the source's labels", self.labels)
        pairs = self.probabilities.items()
        return {"kind": "categorical", "probabilities": [encode(f"P({label!r})", value) for label, value in pairs]}

    @property
    def labels(self) -> list[str]:
        if not isinstance(self.probabilities, Mapping):
            raise InputError(f"Categorical takes a probability for each label, got {self.probabilities!r}")
        return [label_text(label) for label in self.probabilities]

    def positions(self, labels: Iterable[object]) -> list[int]:
        known, positions = {text: position for position, text in enumerate(self.labels)}, []
        for label in labels:
            if (text := label_text(label)) not in known:
                raise InputError(
                    f"the correction names the label {label!r}, but the source has {list(self.probabilities)}"
                )
            positions.append(known[text])
        return positions


@saved_as("sources.LogDensity")
@dataclass(frozen=True)
class LogDensity(Source):
    """Any other source, as a column of its log density at each outcome. Pair it with `corrections.LogDensity`."""

    column: str

    def for_core(self, encode: Encode) -> dict[str, Any]:
        return {"kind": "other"}
