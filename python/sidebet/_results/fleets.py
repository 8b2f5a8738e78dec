"""What any result says about its fleets."""

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._base.words import plural
from .._core import InputError
from .._update.fleet.calendar import TOO_LARGE
from .._update.ledger import Ledger
from .model import AnyModel, beside
from .sentences import CURE_FOR_LATENESS


def group_in(row: Mapping[str, Any], group: str) -> Any:
    """The group in a row of a table that has them, given the name of the user's column."""
    return row.get(f"{group}_", row[group])


class FleetResults:
    """The fleets of one model. A `side` is 0 except in a comparison, whose ledger has four.

    A lone series has its own verdict, and makes a fleet only `even_alone`.
    """

    def __init__(self, model: AnyModel, *, even_alone: bool = False) -> None:
        self._model = model
        self._group = model.plan.mapping.group
        #: The number of each series' fleet.
        self.members: Array = model.history.traits.members[model.positions]
        #: By number. There are none if the model has one series, or if they are too large.
        self.ledgers: dict[int, Any] = {}
        if (len(model) > 1 or even_alone) and (every := model.history.fleets.ledgers):
            self.ledgers = {number: every[model.rule_name][number] for number in np.unique(self.members).tolist()}

    def flagged(self, side: int = 0) -> list[int]:
        """The numbers of the fleets that e-BH selects."""
        return list(compress(self.ledgers, self._flags(side)))

    def _flags(self, side: int) -> Array:
        return np.asarray(self._model.rule.flagged(self._standings(side)))

    def alarming(self) -> list[int]:
        """The numbers of the flagged fleets that are worth an alarm."""
        return [number for number in self.flagged() if self.ledgers[number].is_alarming(self._model.rule)]

    def _standings(self, side: int) -> dict[str, Array]:
        standings = np.array([ledger.standing.reshape(-1, 2)[side] for ledger in self.ledgers.values()])
        log_e, log_peak = standings.reshape(-1, 2).T
        return {"log_e": log_e, "p_value": np.exp(-log_peak)}

    def names(self, numbers: Any) -> pl.Series:
        """The groups of these fleets."""
        return self._model.history.fleets.keys[str(self._group)].gather(numbers)

    def with_group(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop the numbers in a frame's column `fleet`. If there are groups, put their names first."""
        rest = frame.drop("fleet")
        return rest if self._group is None else rest.insert_column(0, beside(self.names(frame["fleet"]), rest.columns))

    def by_group(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The same as a table of the result: in order of group, and with the model's name."""
        table = self.with_group(frame)
        return self._model.named(table if self._group is None else table.sort(pl.first(), maintain_order=True))

    def evidence(self, side: int = 0, part: str = "series") -> dict[str, Any]:
        """`log_e`, `p_value`, `rejected_at` and `flagged` by fleet. A lone series has that `part` of its own report."""
        model = self._model
        if len(model) < 2:
            standings = {name: model.reports[part][name].copy() for name in ("log_e", "p_value")}
            crossed_at = model.reports[part]["crossed_at"].copy()
            flagged = model.rule.flagged(standings)
        elif not self.ledgers:
            raise InputError(f"{TOO_LARGE}; take fewer at a time")
        else:
            standings = self._standings(side)
            crossed_at = np.array([ledger.crossed_at[side] for ledger in self.ledgers.values()])
            flagged = self._flags(side)
        return {**standings, "rejected_at": model.plan.times(crossed_at), "flagged": flagged}

    def table(self, **more: Any) -> pl.DataFrame:
        """The table `fleet`. `more` has further columns, by fleet."""
        evidence = self.evidence()
        numbers, sizes = np.unique(self.members, return_counts=True)
        rows = [ledger.rows for ledger in self.ledgers.values()] or self._model.reports["series"]["n"]
        frame = pl.DataFrame({"fleet": numbers, "series": sizes, "n": np.array(rows, np.int64)})
        return self.by_group(frame.with_columns(**evidence, **more).fill_nan(None))

    def handicaps(self) -> Iterator[str]:
        """Say why a lack of evidence may mean little."""
        ledgers: list[Ledger] = list(self.ledgers.values())
        if not ledgers:
            if len(self._model) > 1:
                yield f"There is no fleet verdict: {TOO_LARGE.removesuffix(' for a verdict')}."
            return
        void = sum(ledger.is_void for ledger in ledgers)
        rows = sum(ledger.rows for ledger in ledgers)
        total = int(self._model.reports["series"]["n"].sum())
        if void:
            whose = "the fleet" if len(ledgers) == 1 else plural(void, "fleet")
            yield (
                f"The evidence about {whose} is void: it may be due to outcomes that came or changed too late. "
                + CURE_FOR_LATENESS
            )
        elif 2 * rows < total:
            yield (
                f"Only {rows:,} of {total:,} rows count towards the fleet. Give series on different calendars "
                "different groups, and send the rows of each date within the window."
            )
