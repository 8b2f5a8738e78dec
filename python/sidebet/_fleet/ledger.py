"""What any fleet remembers: its latest dates, those still open, and where its evidence stands."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._engine import NEVER, Array


@dataclass(frozen=True, kw_only=True)
class Ledger(ABC):
    """Every field is an array, which is how it is saved. A fleet has one e-process for each *side*."""

    #: The last few dates that have closed, led by NEVER at first.
    times: Array
    #: For each side in turn: the log of its evidence now and at its highest.
    standing: Array
    #: The date on which each side crossed.
    crossed_at: Array
    #: How many updates brought rows for dates that had closed without them.
    lapses: Array
    #: The dates that are still open, and their census so far.
    open_times: Array
    open_census: Array

    @classmethod
    @abstractmethod
    def empty(cls, rule: Any) -> Self: ...

    @staticmethod
    @abstractmethod
    def census_words(rule: Any) -> int:
        """The size of one date's census."""

    @classmethod
    def unpacked(cls, rule: Any, packed: Array) -> Array:
        """From the core's census of some dates to one whose sums cannot overflow."""
        return packed.reshape(-1, cls.census_words(rule))

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many have taken part."""

    @abstractmethod
    def lapsed(self, rule: Any) -> Self:
        """With its winnings forfeited, since the rows that came in time may have been picked by their outcomes."""

    @abstractmethod
    def _bet(self, rule: Any, times: Array, census: Array, still_open: int) -> tuple[Self, Array, Array | None]:
        """Its own fields after these dates, each side's log evidence after each date, and any advice."""

    @classmethod
    def _begun(cls, rule: Any, kept: int, starts: list[float], **own: Array) -> Self:
        return cls(
            times=np.full(kept, NEVER),
            standing=np.array([[start, 0.0] for start in starts]).ravel(),
            crossed_at=np.full(len(starts), NEVER),
            lapses=np.zeros(1, np.int64),
            open_times=np.empty(0, np.int64),
            open_census=np.empty((0, cls.census_words(rule)), np.int64),
            **own,
        )

    def after(self, rule: Any, times: Array, census: Array, closing: int) -> tuple[Self, Array | None]:
        """Take the census of some new dates and close those up to `closing`.

        With pooling, also return the advice for each of the dates kept before and of the new ones.
        """
        census[np.searchsorted(times, self.open_times)] += self.open_census
        closed = int(np.searchsorted(times, closing, "right"))
        ledger, paths, advice = self._bet(rule, times[:closed], census[:closed], len(times) - closed)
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
            open_census=census[closed:].copy(),
        ), advice
