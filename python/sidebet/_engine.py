"""What the Rust engine takes and gives, whatever the rule."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._checks import choice, whole

if TYPE_CHECKING:
    from ._fleet import Ledger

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


class Calendar(NamedTuple):
    """See `Calendar` in the crate."""

    members: NDArray[np.uint32]
    offsets: NDArray[np.uintp]
    times: NDArray[np.int64]
    closing: NDArray[np.int64]
    advice: NDArray[np.float32]


class Panel(NamedTuple):
    """Rows of many series. See `Panel` in the crate."""

    offsets: NDArray[np.uintp]
    columns: Sequence[Column]
    order: NDArray[np.uint32] | None = None
    time: Array | None = None
    horizon: NDArray[np.uint16] | None = None
    calendar: Calendar | None = None


class Machine(NamedTuple):
    """How to run. Results depend on none of it."""

    threads: int | None
    instructions: str | None

    @classmethod
    def using(cls, threads: int | None) -> Self:
        count = None if threads is None else whole("threads", threads, 1, 4096)
        return cls(count, os.environ.get("SIDEBET_INSTRUCTIONS") or None)


#: The fields of `Evidence` and `Span` in the crate.
EVIDENCE = [("log_e", "f8"), ("p_value", "f8"), ("crossed_at", "i8")]
SPAN = [("steps", "u8"), ("first", "i8"), ("last", "i8")]
#: Those of `Changes`.
CHANGES = [
    ("level", "f8"),
    *((name, "i8") for name in ("first_alarm", "last_alarm", "began")),
    *((name, "u4") for name in ("alarms", "cause")),
    ("condition", "f4"),
    ("expert", "u4"),
]


class Rule:
    """An audit, a comparison or a confirmation as the core runs it."""

    #: What keeps the evidence of a fleet, if its series form any.
    ledger: ClassVar[type["Ledger"]]

    def __init__(self, core: _core.Rule, report: np.dtype[np.void], alpha: float) -> None:
        self.core, self.report, self.alpha = core, report, alpha

    def update(
        self, machine: Machine, panel: Panel, state: Array | None, reports: Array | None
    ) -> tuple[int, int, int]:
        """Advance `state` and fill `reports`. Return the rows that were repeated, late and pending."""
        flat, words = None if state is None else state.reshape(-1), None if reports is None else reports.view("u8")
        return self.core.update(machine, panel, flat, words)

    def recall(self, machine: Machine, state: Array, reports: Array) -> None:
        """Fill the reports of series with this state."""
        self.core.recall(machine, state.reshape(-1), reports.view("u8"))

    def trace(
        self, panel: Panel, *parts: str, where: Any = ..., state: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """After each step: the number of the series, the time, and each `log_e` of `report[part][where]`."""
        report = np.arange(self.report.itemsize // 8, dtype="u8").view(self.report)
        words = np.concatenate([report[part]["log_e"].view("u8")[where].ravel() for part in parts])
        series, times, values = self.core.trace(panel, state, words.tolist())
        return series, times, values.view("f8")

    def flagged(self, series: Array) -> Array:
        return _core.e_bh(np.ascontiguousarray(series["log_e"]), self.alpha)


def settlement(missing: str) -> str:
    """What the core does with a missing outcome. With "zero" it meets none, since they have been filled in."""
    return "skip" if choice("missing", missing, ("tie", "skip", "zero")) == "skip" else "tie"


def rate(count: Array, rows: Array) -> Array:
    """A share of rows, NaN where there are none."""
    shares = np.full(rows.shape, np.nan)
    np.divide(count, rows, out=shares, where=rows > 0)
    return shares
