"""What a column of forecasts holds, and the claims that a model's columns make."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._core import InputError
from .codec import saved_as

QUANTILE, INTERVAL, PROBABILITY, MEAN, SHORTFALL = "quantile", "interval", "probability", "mean", "shortfall"
LOWER, UPPER = "lower", "upper"
_IN_ORDER = LOWER, UPPER, PROBABILITY, MEAN, SHORTFALL


@saved_as("output")
@dataclass(frozen=True)
class Output:
    """What a column holds, if it is no quantile. A quantile goes by its level alone."""

    kind: str
    #: The coverage of an interval, the level of a shortfall, or the label of a class.
    of: Any = None

    def __str__(self) -> str:
        if self.kind == PROBABILITY and self.of is not None:
            return f"p_{self.of}"
        return self.kind if self.of is None else f"{self.kind}_{self.of:g}"


#: A model's columns, each under its quantile level or its `Output`.
type Outputs[T] = Mapping[Any, T]


def is_quantile(key: object) -> bool:
    return not isinstance(key, Output)


def name_of(key: Any) -> str:
    """What to call a column that had no name."""
    return f"q{key:g}" if is_quantile(key) else str(key)


def in_order(keys: Iterable[Any]) -> list[Any]:
    """The quantiles by level, and then the others by kind."""
    return sorted(keys, key=lambda key: (-1, key) if is_quantile(key) else (_IN_ORDER.index(key.kind), key.of or ""))


def as_quantile(key: Any) -> Any:
    """The level that a bound would have if its interval were central. Anything else is left as it is."""
    if is_quantile(key) or key.kind not in (LOWER, UPPER):
        return key
    return round((1 + key.of if key.kind == UPPER else 1 - key.of) / 2, 12)


def with_bounds_as_quantiles[T](outputs: Outputs[T]) -> dict[Any, T]:
    columns = {as_quantile(key): column for key, column in outputs.items()}
    return {key: columns[key] for key in in_order(columns)}


def quantiles_among[T](outputs: Outputs[T]) -> dict[float, T]:
    """The quantiles, with the bounds of intervals among them."""
    return {key: column for key, column in with_bounds_as_quantiles(outputs).items() if is_quantile(key)}


def class_labels(keys: Iterable[Any]) -> list[str]:
    """The labels of the classes among some keys. An outcome is coded as its position among these."""
    return sorted({key.of for key in keys if not is_quantile(key) and key.kind == PROBABILITY and key.of is not None})


@dataclass(frozen=True)
class Claim[T]:
    """One forecast that is tested."""

    kind: str
    #: The level of a quantile or a shortfall, the coverage of an interval, or the label of a class.
    of: Any
    column: T
    #: An interval's lower bound, or a shortfall's quantile.
    second: T | None = None

    @property
    def is_counted(self) -> bool:
        """Whether it is judged by a share of hits. The others are *measured*: they are judged by averages."""
        return self.kind in (QUANTILE, INTERVAL)


def claims_of[T](outputs: Outputs[T]) -> list[Claim[T]]:
    """The quantiles, then the intervals, and then the measured claims."""
    claims: list[Claim[T]] = []
    for key in in_order(outputs):
        if is_quantile(key):
            claims.append(Claim(QUANTILE, key, outputs[key]))
        elif key.kind == UPPER:
            claims.append(Claim(INTERVAL, key.of, outputs[key], outputs[Output(LOWER, key.of)]))
        elif key.kind == SHORTFALL:
            if key.of not in outputs:
                raise InputError(f"a shortfall needs its value at risk too, as in quantiles={{{key.of:g}: ...}}")
            claims.append(Claim(SHORTFALL, key.of, outputs[key], outputs[key.of]))
        elif key.kind != LOWER:
            claims.append(Claim(key.kind, key.of, outputs[key]))
    return claims
