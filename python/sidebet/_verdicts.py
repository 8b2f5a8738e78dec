"""What any result says about its fleets."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from . import _core
from ._core import InputError
from ._engine import Array
from ._fleet import TOO_LARGE, Ledger
from ._part import Part
from ._results import Result
from ._words import plural


class Verdicts:
    """The fleets of one model. A `side` is 0 but for the champion of a comparison."""

    def __init__(self, result: Result[Any, Any], part: Part[Any]) -> None:
        self._result, self._part = result, part
        #: The number of each series' fleet.
        self.members: Array = result._history.traits().members[part.positions]
        every = None if len(part) < 2 else result._history.fleets().ledgers
        #: By number. There are none if the model has one series, or if they are too large.
        self.ledgers: dict[int, Any] = (
            {at: every[part.slot][at] for at in np.unique(self.members).tolist()} if every else {}
        )

    def flagged(self, side: int = 0) -> list[int]:
        log_e = np.array([ledger.standing[2 * side] for ledger in self.ledgers.values()], "f8")
        return list(compress(self.ledgers, _core.e_bh(log_e, self._part.rule.alpha)))

    def names(self, numbers: Any) -> pl.Series:
        """The groups of these fleets."""
        return self._result._history.fleets().keys[str(self._result.mapping.group)].gather(numbers)

    def with_group(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With the number in its column `fleet` replaced by the group, first, if there are groups."""
        rest = frame.drop("fleet")
        return rest if self._result.mapping.group is None else rest.insert_column(0, self.names(frame["fleet"]))

    def evidence(self, side: int = 0, report: str = "series") -> dict[str, Any]:
        """`log_e`, `p_value`, `rejected_at` and `flagged` by fleet. One series is a fleet with its own `report`."""
        if len(self._part) < 2:
            own = self._part.reports[report]
            log_e, p_value, crossed = (own[name].copy() for name in ("log_e", "p_value", "crossed_at"))
        elif not self.ledgers:
            raise InputError(f"{TOO_LARGE}; take fewer at a time")
        else:
            log_e, peak = np.array([one.standing.reshape(-1, 2)[side] for one in self.ledgers.values()]).T.copy()
            p_value, crossed = np.exp(-peak), np.array([one.crossed_at[side] for one in self.ledgers.values()])
        flagged = _core.e_bh(log_e, self._part.rule.alpha)
        return {"log_e": log_e, "p_value": p_value, "rejected_at": self._result._times("", crossed), "flagged": flagged}

    def table(self, **more: Any) -> pl.DataFrame:
        """`more` has further columns, by fleet."""
        evidence, (fleets, sizes) = self.evidence(), np.unique(self.members, return_counts=True)
        rows = [one.rows for one in self.ledgers.values()] or self._part.reports["series"]["n"]
        frame = pl.DataFrame({"fleet": fleets, "series": sizes, "n": np.array(rows, np.int64)})
        frame = self.with_group(frame.with_columns(**evidence, **more).fill_nan(None))
        return self._part.named(frame if self._result.mapping.group is None else frame.sort(frame.columns[0]))

    def handicaps(self) -> Iterator[str]:
        """Why a lack of evidence may mean little."""
        own: list[Ledger] = list(self.ledgers.values())
        rows, total = sum(ledger.rows for ledger in own), int(self._part.reports["series"]["n"].sum())
        if not own:
            yield from [f"There is no fleet verdict: {TOO_LARGE.removesuffix(' for a verdict')}."] * (
                len(self._part) > 1
            )
        elif lapses := max(int(ledger.lapses[0]) for ledger in own):
            yield (
                f"The fleet's evidence was set back by {plural(lapses, 'update')} with rows for dates that had closed. "
                "Send each date whole, or send its forecasts ahead."
            )
        elif 2 * rows < total:
            yield (
                f"Only {rows:,} of {total:,} rows count towards the fleet. "
                "Give series on different calendars different groups, and send each date whole."
            )
