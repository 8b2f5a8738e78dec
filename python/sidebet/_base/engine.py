"""What the Rust core takes and gives, whatever the job."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arrays import Array
from .checks import choice, whole

#: The types that the core reads in place.
NATIVE = tuple(map(np.dtype, ("f8", "f4", "i8", "i4", "u1")))


class Column(NamedTuple):
    """A column of a flattened, row-major matrix."""

    values: Array
    position: int = 0
    width: int = 1


class Calendar(NamedTuple):
    """The dates of some fleets. See `Calendar` in the crate."""

    members: NDArray[np.uint32]
    offsets: NDArray[np.uintp]
    times: NDArray[np.int64]
    closing: NDArray[np.int64]
    advice: NDArray[np.float32]


class Panel(NamedTuple):
    """The rows of many series. See `Panel` in the crate."""

    offsets: NDArray[np.uintp]
    columns: Sequence[Column]
    order: NDArray[np.uint32] | None = None
    time: Array | None = None
    horizon: NDArray[np.uint16] | None = None
    calendar: Calendar | None = None


class Residuals(NamedTuple):
    """Rows that make a reference, or that are placed in one. See `Residual` in the crate."""

    keys: list[str]
    #: The position of each row's series among the keys.
    series: NDArray[np.uint32]
    times: NDArray[np.int64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Engine(NamedTuple):
    """How the core runs. Results depend on none of it."""

    threads: int | None
    instructions: str | None

    @classmethod
    def using(cls, threads: int | None) -> Self:
        count = None if threads is None else whole("threads", threads, 1, 4096)
        return cls(count, os.environ.get("SIDEBET_INSTRUCTIONS") or None)


class LeftOut(NamedTuple):
    """How many rows of a panel the core did not play."""

    repeated: int
    late: int
    pending: int


#: For each part of a report: the names and values of its axes, outermost first.
Axes = Mapping[str, Mapping[str, Sequence[object]]]


class Rule(ABC):
    """A job with all its options fixed, as the core runs it. It gives a *report* on each series."""

    def __init__(self, job: str, options: Mapping[str, Any]) -> None:
        self.core = _core.Rule(job, options)
        self.alpha: float = options["alpha"]
        #: How many steps ahead the bets on each horizon take it to be.
        self.steps: list[int] = options["horizons"]

    @abstractmethod
    def axes(self, horizons: Sequence[int]) -> Axes:
        """What tells apart the records within each part of a report, given the names of the horizons."""

    @property
    @abstractmethod
    def reasons(self) -> Mapping[str, str]:
        """What the table `skipped` calls each count of rows in a report."""

    @cached_property
    def state_words(self) -> int:
        """The size of one series' record."""
        return self.core.state_words()

    @cached_property
    def small_words(self) -> int:
        """How many of those words are counts."""
        return self.core.small_words()

    @cached_property
    def report(self) -> np.dtype[np.void]:
        """The layout of one series' report."""
        parts = []
        for name, members, size, shape in self.core.schema():
            names, formats, offsets = zip(*members, strict=True)
            record = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
            parts.append((name, record, tuple(shape)))
        return np.dtype(parts)

    def update(self, engine: Engine, panel: Panel, state: Array | None, reports: Array | None) -> LeftOut:
        """Play a panel. That advances the `state` and fills the `reports`, if they are given."""
        return LeftOut(*self.core.update(engine, panel, *_flat(state, reports)))

    def update_and_survey(
        self, engine: Engine, panel: Panel, state: Array | None, reports: Array | None
    ) -> tuple[LeftOut, _core.Sums]:
        """For an audit: the same, and the sums over the rows played on each date of the panel's calendar."""
        left_out, sums = self.core.update_and_survey(engine, panel, *_flat(state, reports))
        return LeftOut(*left_out), sums

    def recall(self, engine: Engine, state: Array, reports: Array) -> None:
        """Fill the reports of series with this state."""
        self.core.recall(engine, state.reshape(-1), reports.view("u8"))

    def trace(
        self, panel: Panel, *parts: str, where: Any = ..., state: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """After each step of a panel: the number of the series, the time, and each `log_e` of `report[part][where]`."""
        numbered = np.arange(self.report.itemsize // 8, dtype="u8").view(self.report)
        words = np.concatenate([numbered[part]["log_e"].view("u8")[where].ravel() for part in parts])
        series, times, values = self.core.trace(panel, state, words.tolist())
        return series, times, values.view("f8")

    def flagged(self, evidence: Array | Mapping[str, Array]) -> Array:
        """Which of these records of `log_e` and `p_value` e-BH selects."""
        return _core.e_bh(np.ascontiguousarray(evidence["log_e"]), self.alpha)


def _flat(state: Array | None, reports: Array | None) -> tuple[Array | None, Array | None]:
    return None if state is None else state.reshape(-1), None if reports is None else reports.view("u8")


def settlement(missing: str | None) -> str:
    """What the core does with a missing outcome. With "zero" it meets none, since they have been filled in."""
    return "skip" if choice("missing", missing, ("tie", "skip", "zero")) == "skip" else "tie"
