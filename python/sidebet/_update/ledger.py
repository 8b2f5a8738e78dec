"""What any fleet remembers: its latest dates, and where its evidence stands."""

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
    """The evidence about one fleet, which has an e-process for each *side*. Every saved field is an array."""

    #: The last few dates that have closed, led by NEVER at first.
    times: Array
    #: For each side in turn: the log of its evidence now and at its highest.
    standing: Array
    #: The date on which each side crossed.
    crossed_at: Array
    #: The dates that were still open in a state of format 2, which has some of their rows in its sums alone.
    open_times: Array
    #: Whether a result has taken its evidence out, because outcomes came too late.
    is_void: bool = False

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

    def is_alarming(self, rule: Any) -> bool:
        """Whether it is worth an alarm, given that it is flagged."""
        return True

    def changes(self, rule: Any) -> Mapping[str, Any] | None:
        """The fields of `Changes` in the crate, if it has a change detector."""
        return None

    def afresh(self, rule: Any) -> Self:
        """A ledger for this rule with no evidence, whose dates go on from these."""
        return replace(self.empty(rule), times=self.times, open_times=self.open_times)

    @abstractmethod
    def _bet(self, rule: Any, survey: Survey, times: Array, closing: int) -> tuple[Self, Array | None]:
        """Do all of `after` but move the dates on."""

    @classmethod
    def upgraded(cls, rule: Any, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        """The flat arrays of a ledger in today's format, given those of an earlier one."""
        return arrays

    @classmethod
    def _begun(cls, kept: int, starts: list[float], **own: Any) -> Self:
        return cls(
            times=np.full(kept, NEVER),
            standing=np.array([[start, 0.0] for start in starts]).ravel(),
            crossed_at=np.full(len(starts), NEVER),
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
