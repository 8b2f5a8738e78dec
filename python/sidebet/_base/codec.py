"""Options as JSON and back. Only sidebet's own classes can be named, so decoding runs nobody else's code."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from datetime import date, datetime
from typing import Any

import numpy as np

from .._core import InputError
from . import saved_format

#: A longer array of numbers is kept as bytes.
_MOST_LISTED = 1000


_CLASSES: dict[str, Callable[..., Any]] = {}
_NAMES: dict[type, str] = {}


def saved_as[T: type](name: str) -> Callable[[T], T]:
    """Let a dataclass be saved, with the fields that `saved_format.VALUES` lists under this name."""

    def register(kind: T) -> T:
        _CLASSES[name] = kind
        _NAMES[kind] = name
        return kind

    return register


def read_as(name: str, make: Callable[..., Any]) -> None:
    """Say what becomes of the fields of a type that only earlier releases saved."""
    _CLASSES[name] = make


def encode(value: Any) -> Any:
    if is_dataclass(value):
        if (kind := _NAMES.get(type(value))) is None:
            raise InputError(f"{type(value).__name__} is not one of sidebet's own classes, so it cannot be saved")
        entries = saved_format.saved(value, saved_format.VALUES[kind])
        return {"type": kind, **{name: encode(item) for name, item in entries.items()}}
    if isinstance(value, Mapping):
        return {"type": "pairs", "pairs": [encode(pair) for pair in value.items()]}
    if isinstance(value, date):
        return {"type": "datetime" if isinstance(value, datetime) else "date", "text": value.isoformat()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "if" and value.size > _MOST_LISTED:
        data = base64.b64encode(value.astype(dtype := value.dtype.newbyteorder("<")).tobytes()).decode()
        return {"type": "array", "dtype": dtype.str, "shape": value.shape, "base64": data}
    if isinstance(value, np.generic):
        return encode(value.item())
    if value is None or isinstance(value, str | int | float):
        return value
    if not hasattr(value, "__len__"):
        raise InputError(f"the option value {value!r} cannot be saved")
    return [encode(item) for item in value]


def decode(value: Any) -> Any:
    """Lists come back as tuples."""
    if isinstance(value, list):
        return tuple(map(decode, value))
    if not isinstance(value, dict):
        return value
    given = {name: decode(item) for name, item in value.items()}
    kind = given.pop("type")
    if kind == "pairs":
        return dict(given["pairs"])
    if kind == "array":
        return np.frombuffer(base64.b64decode(given["base64"]), given["dtype"]).reshape(given["shape"])
    if kind in ("date", "datetime"):
        return (date if kind == "date" else datetime).fromisoformat(given["text"])
    return _CLASSES[kind](**saved_format.restored(given, saved_format.VALUES[kind]))
