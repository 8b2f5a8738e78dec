"""What any fleet remembers: its latest dates, those still open, and where its evidence stands."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.arrays import NEVER, Array
from .._core import Sums


class Survey(NamedTuple):
    """The sums of an update's rows, and which of its fleets is meant. A ledger takes its own out."""

    sums: Sums
    fleet: int


@dataclass(frozen=True, kw_only=True)
class Ledger(ABC):
    """The evidence about one fleet, which has an e-process for each *side*. Every field is an array."""

    #: The last few dates that have closed, led by NEVER at first.
    times: Array
    #: For each side in turn: the log of its evidence now and at its highest.
    standing: Array
    #: The date on which each side crossed.
    crossed_at: Array
    #: How many updates brought rows for dates that had closed without them.
    setbacks: Array
    #: The dates that are still open.
    open_times: Array

    @classmethod
    @abstractmethod
    def empty(cls, rule: Any) -> Self: ...

    @staticmethod
    @abstractmethod
    def words_per_date(rule: Any) -> int:
        """How many numbers an update holds for each date, whether or not it has rows."""

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many rows have taken part."""

    @abstractmethod
    def forfeited(self, rule: Any) -> Self:
        """Give up the winnings so far, since the rows that came in time may have been picked by their outcomes."""

    @abstractmethod
    def _bet(self, rule: Any, survey: Survey, times: Array, closing: int) -> tuple[Self, Array | None]:
        """Do all of `after` but move the dates on."""

    @classmethod
    @abstractmethod
    def upgraded(cls, rule: Any, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        """The flat arrays of a ledger in today's format, given those of an earlier one."""

    @classmethod
    def _begun(cls, kept: int, starts: list[float], **own: Array) -> Self:
        return cls(
            times=np.full(kept, NEVER),
            standing=np.array([[start, 0.0] for start in starts]).ravel(),
            crossed_at=np.full(len(starts), NEVER),
            setbacks=np.zeros(1, np.int64),
            open_times=np.empty(0, np.int64),
            **own,
        )

    def after(self, rule: Any, survey: Survey, times: Array, closing: int) -> tuple[Self, Array | None]:
        """Take the sums of the dates that are open or new, and bet on those up to `closing`.

        With pooling, also return the advice for each of the dates kept before and of these.
        """
        ledger, advice = self._bet(rule, survey, times, closing)
        closed = int(np.searchsorted(times, closing, "right"))
        latest = np.concatenate([self.times, times[:closed]])[-len(self.times) :]
        return replace(ledger, times=latest, open_times=times[closed:].copy()), advice
