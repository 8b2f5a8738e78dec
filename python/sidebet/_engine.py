"""What the Rust engine takes, whatever the rule."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ._checks import whole

Array = NDArray[Any]

#: The time of a crossing that has not happened.
NEVER = np.iinfo(np.int64).min
#: The types that the engine reads in place.
NATIVE = tuple(map(np.dtype, ("f8", "f4", "i8", "i4", "u1")))


class Column(NamedTuple):
    """A column of a flattened, row-major matrix."""

    values: Array
    position: int = 0
    width: int = 1


class Panel(NamedTuple):
    """Rows of many series. See `Panel` in the crate."""

    offsets: NDArray[np.uintp]
    columns: Sequence[Column]
    order: NDArray[np.uint32] | None = None
    time: Array | None = None
    horizon: NDArray[np.uint16] | None = None


class Machine(NamedTuple):
    """How to run. Results depend on none of it."""

    threads: int | None
    instructions: str | None

    @classmethod
    def using(cls, threads: int | None) -> Self:
        count = None if threads is None else whole("threads", threads, 1, 4096)
        return cls(count, os.environ.get("SIDEBET_INSTRUCTIONS") or None)
