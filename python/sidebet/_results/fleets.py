"""What any result says about its fleets."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from .. import _core
from .._base.arrays import Array
from .._base.words import plural
from .._core import InputError
from .._update.fleet.calendar import TOO_LARGE
from .._update.ledger import Ledger
from .model import AnyModel


class FleetResults:
    """The fleets of one model. A `side` is 0 but for the champion of a comparison, which is 1."""

    def __init__(self, model: AnyModel) -> None:
        self._model = model
        self._group = model.plan.mapping.group
        #: The number of each series' fleet.
        self.members: Array = model.history.traits.members[model.positions]
        #: By number. There are none if the model has one series, or if they are too large.
        self.ledgers: dict[int, Any] = {}
        if len(model) > 1 and (every := model.history.fleets.ledgers):
            self.ledgers = {number: every[model.rule_name][number] for number in np.unique(self.members).tolist()}

    def flagged(self, side: int = 0) -> list[int]:
        """The numbers of the fleets that e-BH selects."""
        log_e = np.array([ledger.standing[2 * side] for ledger in self.ledgers.values()], "f8")
        return list(compress(self.ledgers, _core.e_bh(log_e, self._model.rule.alpha)))

    def names(self, numbers: Any) -> pl.Series:
        """The groups of these fleets."""
        return self._model.history.fleets.keys[str(self._group)].gather(numbers)

    def with_group(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop the numbers in a frame's column `fleet`. If there are groups, put their names first."""
        rest = frame.drop("fleet")
        return rest if self._group is None else rest.insert_column(0, self.names(frame["fleet"]))

    def evidence(self, side: int = 0, part: str = "series") -> dict[str, Any]:
        """`log_e`, `p_value`, `rejected_at` and `flagged` by fleet. A lone series has that `part` of its own report."""
        model = self._model
        if len(model) < 2:
            log_e, p_value, crossed_at = (
                model.reports[part][name].copy() for name in ("log_e", "p_value", "crossed_at")
            )
        elif not self.ledgers:
            raise InputError(f"{TOO_LARGE}; take fewer at a time")
        else:
            ledgers = self.ledgers.values()
            log_e, peak = np.array([ledger.standing.reshape(-1, 2)[side] for ledger in ledgers]).T.copy()
            p_value = np.exp(-peak)
            crossed_at = np.array([ledger.crossed_at[side] for ledger in ledgers])
        flagged = _core.e_bh(log_e, model.rule.alpha)
        return {"log_e": log_e, "p_value": p_value, "rejected_at": model.plan.times(crossed_at), "flagged": flagged}

    def table(self, **more: Any) -> pl.DataFrame:
        """The table `fleet`. `more` has further columns, by fleet."""
        evidence = self.evidence()
        numbers, sizes = np.unique(self.members, return_counts=True)
        rows = [ledger.rows for ledger in self.ledgers.values()] or self._model.reports["series"]["n"]
        frame = pl.DataFrame({"fleet": numbers, "series": sizes, "n": np.array(rows, np.int64)})
        frame = self.with_group(frame.with_columns(**evidence, **more).fill_nan(None))
        return self._model.named(frame if self._group is None else frame.sort(self._group))

    def handicaps(self) -> Iterator[str]:
        """Say why a lack of evidence may mean little."""
        ledgers: list[Ledger] = list(self.ledgers.values())
        if not ledgers:
            if len(self._model) > 1:
                yield f"There is no fleet verdict: {TOO_LARGE.removesuffix(' for a verdict')}."
            return
        setbacks = max(int(ledger.setbacks[0]) for ledger in ledgers)
        rows = sum(ledger.rows for ledger in ledgers)
        total = int(self._model.reports["series"]["n"].sum())
        if setbacks:
            yield (
                f"The fleet's evidence was set back by {plural(setbacks, 'update')} with rows for dates that had "
                "closed. Send each date whole, or send its forecasts ahead."
            )
        elif 2 * rows < total:
            yield (
                f"Only {rows:,} of {total:,} rows count towards the fleet. "
                "Give series on different calendars different groups, and send each date whole."
            )
