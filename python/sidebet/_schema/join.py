"""Adding the columns of another table to the forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from .._core import InputError
from .keys import Keys, cast_by_way_of, cast_key, common_type, show

_MATCHED = "(matched)"


class Joined(NamedTuple):
    frame: pl.DataFrame
    #: Whether the other table had each row.
    matched: pl.Series
    #: Set if it had no value for any.
    complaint: str | None


@dataclass(frozen=True)
class Lookup:
    """Values by key."""

    name: str
    frame: pl.DataFrame
    on: Sequence[str]

    def is_finer_than(self, frame: pl.DataFrame, time: str) -> bool:
        """Whether it has many more times than a frame over the same stretch, as days have than months."""
        dtype = common_type(frame[time], self.frame[time], "times")
        ours, theirs = (cast_key(one[time].unique(), dtype) for one in (frame, self.frame))
        return len(ours) > 1 and theirs.is_between(ours.min(), ours.max()).sum() > 3 * len(ours)

    def typed_as(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Its rows whose keys can have the types that they have in a frame, with those types."""
        rows = self.frame
        for key in (key for key in self.on if rows[key].dtype != frame[key].dtype):
            dtype = common_type(frame[key], rows[key], f"column {key!r} of the table and of {self.name}")
            own, fits = cast_by_way_of(rows[key], dtype, frame[key].dtype)
            rows = rows.with_columns(own).filter(fits & own.is_not_null())
        return rows

    def distinct(self, keys: Keys) -> pl.DataFrame:
        """Its rows without copies. Two with the same keys must agree."""
        on, rows = list(self.on), self.frame
        if rows[on].n_unique() == rows.height:
            return rows
        rows = rows.fill_nan(None).unique(maintain_order=True).drop_nulls(on)
        clash = rows.filter(rows[on].is_duplicated())
        if clash.height:
            pair = clash.join(clash[on].head(1), on=on, maintain_order="left").head(2)
            column = next(column for column in pair.drop(on) if column.n_unique() > 1)
            raise InputError(
                f"{self.name} has two different values of {column.name!r} for {keys.place(pair, 0)} "
                f"({show(column[0])} and {show(column[1])})"
            )
        return rows

    def attach(self, frame: pl.DataFrame, keys: Keys) -> Joined:
        """Add the values to a frame, null where there are none."""
        name, on, other = self.name, list(self.on), self.frame
        columns = other.drop(on).columns
        types = {key: common_type(frame[key], other[key], f"column {key!r} of the table and of {name}") for key in on}
        left = pl.DataFrame([cast_key(frame[key], types[key]) for key in on])
        typed = other.with_columns(cast_key(other[key], types[key]) for key in on)
        right = replace(self, frame=typed).distinct(keys).with_columns(**{_MATCHED: True})
        joined = left.join(right, on=on, how="left", maintain_order="left")
        complaint = None
        if frame.height and joined[columns].null_count().row(0) == (frame.height,) * len(columns):
            sample = keys.place(other, 0) if other.height else "no rows"
            complaint = (
                f"{name} has no value for any row: the table has {keys.place(frame, 0)}, and {name} has {sample}"
            )
        return Joined(frame.hstack(joined[columns]), joined[_MATCHED].is_not_null(), complaint)
