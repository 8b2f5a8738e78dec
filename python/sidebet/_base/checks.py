"""Checks on single arguments, with errors that give the argument, the rule and the value."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date, datetime
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._core import InputError

_MOST_LISTED = 1_000_000
#: A whole number, or a date or time as ISO 8601 text.
Moment = int | str


def number(name: str, value: object) -> float:
    huge = isinstance(value, int) and value.bit_length() > 1023
    if isinstance(value, bool) or not isinstance(value, Real) or huge or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, got {value!r}")
    return float(value)


def whole(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, got {value!r}")
    return int(value)


def column_name(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be the name of a column, got {value!r}")
    if value == "*" or (value.startswith("^") and value.endswith("$")):
        raise InputError(f"{name} is {value!r}, which Polars reads as a pattern; rename that column")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, got {value!r}")
    return value


def listed(name: str, values: object) -> list[object]:
    if not isinstance(values, list | tuple | range | np.ndarray) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{name} must be a list, got {values!r}")
    if len(values[: _MOST_LISTED + 1]) > _MOST_LISTED:
        raise InputError(f"{name} may list at most {_MOST_LISTED:,} values")
    return list(values)


def distinct(name: str, values: Iterable[object]) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise InputError(f"{name} has {value!r} twice")
        seen.add(value)


def level(value: object) -> float:
    """A quantile level, rid of arithmetic noise such as that in 0.35000000000000003."""
    result = round(number("a quantile level", value), 12)
    if not 0 < result < 1:
        hint = f"; did you mean {result / 100:g}?" if 1 < result < 100 else ""
        raise InputError(f"a quantile level must be strictly between 0 and 1, got {value!r}{hint}")
    return result


def by_level(name: str, quantiles: Any) -> dict[float, Any]:
    """Check the levels of a mapping and put them in order."""
    if not isinstance(quantiles, Mapping) or not quantiles:
        raise InputError(f"{name} must map quantile levels to forecasts, such as {{0.9: ...}}, got {quantiles!r}")
    levels = [level(key) for key in quantiles]
    distinct(name, levels)
    return dict(sorted(zip(levels, quantiles.values(), strict=True), key=lambda item: item[0]))


def choice[T](name: str, value: T, allowed: Sequence[object]) -> T:
    if not isinstance(value, Hashable) or value not in allowed:
        raise InputError(f"{name} must be {' or '.join(map(repr, allowed[:20]))}, got {value!r}")
    return value


def checked_moment(name: str, value: object) -> Moment:
    """Check a time that a user gave."""
    text = value.isoformat() if isinstance(value, date) else value
    try:
        if isinstance(text, str):
            datetime.fromisoformat(text)
            return text
        if isinstance(text, int) and text.bit_length() < 64:
            return text
    except ValueError:
        pass
    raise InputError(f"{name} must be a whole number, a date or a time such as '2024-03-02', got {value!r}")
