"""What became of the rows on their way to the core."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl


@dataclass
class RowCounts:
    """How many rows were left out or matched on the way from the tables to the core, with any notes on that."""

    #: Rows by reason.
    left_out: Counter[str] = field(default_factory=Counter)
    #: By the name of a table that was joined: how many rows of forecasts it matched, and out of how many.
    joins: dict[str, tuple[int, int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def keep(self, frame: pl.DataFrame, kept: pl.Series, reason: str) -> pl.DataFrame:
        """Filter a frame, and count the other rows under `reason`."""
        if not (dropped := frame.height - int(kept.sum())):
            return frame
        self.left_out[reason] += dropped
        return frame.filter(kept)

    def adding(self, left_out: Mapping[str, int]) -> Self:
        """A copy with more rows left out."""
        return replace(self, left_out=self.left_out + Counter(left_out))

    def __add__(self, other: Self) -> Self:
        """The counts of two parts of a table together."""
        joins = dict(self.joins)
        for name, (matched, rows) in other.joins.items():
            before = joins.get(name, (0, 0))
            joins[name] = before[0] + matched, before[1] + rows
        return type(self)(self.left_out + other.left_out, joins, list(dict.fromkeys([*self.notes, *other.notes])))

    def lines(self) -> list[str]:
        """The joins that left rows unmatched, and the notes, in words."""
        joins = (
            f"{name} matched {matched:,} of {rows:,} rows ({100 * matched // max(rows, 1)}%)."
            for name, (matched, rows) in self.joins.items()
            if matched < rows
        )
        return [*joins, *dict.fromkeys(self.notes)]

    def join_table(self) -> pl.DataFrame:
        rows = [(name, rows, matched) for name, (matched, rows) in self.joins.items()]
        return pl.DataFrame(rows, schema={"table": pl.String, "rows": pl.Int64, "matched": pl.Int64}, orient="row")
