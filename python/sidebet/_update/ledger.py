"""What any fleet remembers: its latest dates, those still open, and where its evidence stands."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._base.arrays import NEVER, Array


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
    #: The dates that are still open, and their sums so far.
    open_times: Array
    open_sums: Array

    @classmethod
    @abstractmethod
    def empty(cls, rule: Any) -> Self: ...

    @staticmethod
    @abstractmethod
    def words_per_date(rule: Any) -> int:
        """How many numbers the sums of one date have."""

    @classmethod
    def unpacked(cls, rule: Any, packed: Array) -> Array:
        """Turn the core's sums of some dates into ones that cannot overflow."""
        return packed.reshape(-1, cls.words_per_date(rule))

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many rows have taken part."""

    @abstractmethod
    def forfeited(self, rule: Any) -> Self:
        """Give up the winnings so far, since the rows that came in time may have been picked by their outcomes."""

    @abstractmethod
    def _bet(self, rule: Any, times: Array, date_sums: Array, still_open: int) -> tuple[Self, Array, Array | None]:
        """Bet on the sums of some dates that have closed.

        Return the ledger with the subclass's fields brought up to date, each side's log evidence after each date, and
        with pooling the advice, which also covers the dates that are `still_open`.
        """

    @classmethod
    @abstractmethod
    def upgraded(cls, rule: Any, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        """The flat arrays of a ledger in today's format, given those of an earlier one."""

    @classmethod
    def _begun(cls, rule: Any, kept: int, starts: list[float], **own: Array) -> Self:
        return cls(
            times=np.full(kept, NEVER),
            standing=np.array([[start, 0.0] for start in starts]).ravel(),
            crossed_at=np.full(len(starts), NEVER),
            setbacks=np.zeros(1, np.int64),
            open_times=np.empty(0, np.int64),
            open_sums=np.empty((0, cls.words_per_date(rule)), np.int64),
            **own,
        )

    def after(self, rule: Any, times: Array, date_sums: Array, closing: int) -> tuple[Self, Array | None]:
        """Take the sums of some new dates and close those up to `closing`.

        With pooling, also return the advice for each of the dates kept before and of the new ones.
        """
        date_sums[np.searchsorted(times, self.open_times)] += self.open_sums
        closed = int(np.searchsorted(times, closing, "right"))
        ledger, paths, advice = self._bet(rule, times[:closed], date_sums[:closed], len(times) - closed)
        standing, crossed_at = self.standing.reshape(-1, 2).copy(), self.crossed_at.copy()
        for side, path in enumerate(paths if paths.size else ()):
            standing[side] = path[-1], np.nanmax(path, initial=standing[side, 1])
            if crossed_at[side] == NEVER:
                crossed_at[side] = [*times[:closed][path >= -math.log(rule.alpha)][:1], NEVER][0]
        return replace(
            ledger,
            times=np.concatenate([self.times, times[:closed]])[-len(self.times) :],
            standing=standing.ravel(),
            crossed_at=crossed_at,
            open_times=times[closed:].copy(),
            open_sums=date_sums[closed:].copy(),
        ), advice
