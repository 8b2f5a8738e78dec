"""Options as JSON and back. Only sidebet's own classes can be named, so decoding runs nobody else's code."""

import base64
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from functools import cache
from typing import Any

import numpy as np

from ._core import InputError

#: A longer array of numbers is kept as bytes.
_MOST_LISTED = 1000


@cache
def _classes() -> dict[str, type]:
    from . import corrections, features, skeptics, sources
    from ._audit.options import AuditOptions
    from ._compare.options import CompareOptions
    from ._confirm.options import ConfirmOptions
    from ._confirm.reference import Reference
    from ._layouts import ColumnMap
    from ._repair import Repair, Scale, Term

    public = {
        f"{module.__name__.rpartition('.')[2]}.{name}": getattr(module, name)
        for module in (corrections, features, skeptics, sources)
        for name in module.__all__
    }
    others = {"audit": AuditOptions, "compare": CompareOptions, "confirm": ConfirmOptions, "mapping": ColumnMap}
    others |= {"reference": Reference, "repair": Repair, "scale": Scale, "term": Term}
    return {name: kind for name, kind in (public | others).items() if isinstance(kind, type)}


def encode(value: Any) -> Any:
    if is_dataclass(value):
        names = [name for name, kind in _classes().items() if kind is type(value)]
        if not names:
            raise InputError(f"{type(value).__name__} is not one of sidebet's own classes, so it cannot be saved")
        return {"type": names[0], **{one.name: encode(getattr(value, one.name)) for one in fields(value) if one.init}}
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
    return _classes()[kind](**given)
