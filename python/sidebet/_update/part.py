"""Some series of a monitor, with their checkpoint and their window. A large monitor is worked on part by part."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from .._base import saved_format
from .._base.arrays import NEVER, Array
from .._core import InputError
from .._schema.keys import Keys, retyped
from .._schema.mapping import ColumnMap
from .._schema.row_counts import RowCounts
from .records import Records
from .stored import Stored
from .window.marks import CELLS, Marks
from .window.order import POSITION
from .window.types import stacked

#: A part has at most about this many series, taking all the models of one as one.
MOST_SERIES = 1 << 15
#: What is known of a series besides its evidence, and where each begins.
_STANDING = {
    # The last time that has left the window, and the time after which its present test began.
    "settled": pl.lit(NEVER, pl.Int64),
    "since": pl.lit(-(NEVER + 1), pl.Int64),
    # How many outcomes came or changed too late for its own bets, and for those of its fleet.
    "late": pl.lit(0, pl.Float32),
    "late_for_fleet": pl.lit(0, pl.Float32),
    "is_retired": pl.lit(False),
    # The sum of its weights, and how many rows had one.
    "weights": pl.lit(0, pl.Float64),
    "weighted_rows": pl.lit(0, pl.UInt32),
}


@dataclass(frozen=True)
class News:
    """What a delivery brought to a part."""

    counts: Counter[str] = field(default_factory=Counter)
    #: Whether any forecast was new or had changed, and whether any outcome was.
    has_forecasts: bool = False
    has_outcomes: bool = False
    #: How many outcomes were new, and the age of each that was a revision.
    outcomes: int = 0
    ages: Array = field(default_factory=lambda: np.empty(0, np.int64))
    #: Set if the part has read its tables itself.
    mapping: ColumnMap | None = None
    row_counts: RowCounts = field(default_factory=RowCounts)


@dataclass(frozen=True, kw_only=True)
class Part:
    """All the models of a series are in one part, since they share its outcomes. It is never changed in place."""

    #: The key of each series. All else is by position in it. It has no columns if there is just the one series.
    series: pl.DataFrame
    #: The columns of `_STANDING`, and the `group` if there are groups.
    standing: pl.DataFrame
    #: The checkpoint, by the name of each rule. A rule that has yet to play a row is left out.
    records: Mapping[str | None, Records]
    #: See `window.marks`.
    rings: Stored
    #: The window, with positions in place of keys, and in the order of `window.order`.
    rows: Stored
    #: The outcomes that have no forecast yet.
    early: pl.DataFrame
    #: The rows that have left the window, for the series in `keep_paths`.
    history: pl.DataFrame
    #: See `Schedule.recent`.
    origins: pl.DataFrame | None = None
    news: News = field(default_factory=News)
    #: The files of its other tables, once it has been saved. A changed copy has none.
    saved: dict[str, Stored] = field(default_factory=dict, init=False)

    @classmethod
    def empty(cls, blank: pl.DataFrame, mapping: ColumnMap) -> Self:
        """With no series yet, for rows with these columns."""
        keys = mapping.keys
        return cls(
            series=pl.DataFrame([blank[name] for name in keys.series]),
            standing=new_standing(0),
            records={},
            rings=_stored(np.empty((0, CELLS), "u1")),
            rows=Stored(blank.drop(keys.series).with_columns(pl.Series(POSITION, [], pl.UInt32))),
            early=blank[[*keys.of_outcomes, mapping.outcome]],
            history=blank,
        )

    def __len__(self) -> int:
        return self.standing.height

    def window(self) -> pl.DataFrame:
        """The rows of the window, with their keys."""
        rows = self.rows.read()
        return rows.with_columns(*self.series[rows[POSITION]]) if self.series.width else rows

    def with_window(self, rows: pl.DataFrame) -> Self:
        return replace(self, rows=Stored(rows.drop(self.series.columns)))

    def marks(self, step: int | None) -> Marks:
        return Marks(self._rings(), self.standing["settled"].to_numpy(), step)

    def _rings(self) -> Array:
        """Series that are new since the rings were last written have blank ones."""
        rings = self.rings.read().to_series().to_numpy().reshape(-1, CELLS)
        return rings if len(rings) == len(self) else np.pad(rings, [(0, len(self) - len(rings)), (0, 0)])

    def with_rings(self, rings: Array) -> Self:
        return replace(self, rings=_stored(rings))

    def has_begun(self) -> Array:
        """Which series have had a row, as against none since they were told to forget."""
        has_begun = self.standing["settled"].to_numpy() != NEVER
        if not has_begun.all():
            has_begun[self.rows.read()[POSITION].to_numpy()] = True
        return np.asarray(has_begun)

    def fleet_keys(self, mapping: ColumnMap) -> pl.DataFrame:
        """The model and group of each series. It has no columns if all are one fleet."""
        models = [] if mapping.model is None else [self.series[mapping.model]]
        groups = [self.standing["group"].alias(str(mapping.group))] if "group" in self.standing else []
        return pl.DataFrame([*models, *groups])

    def admitting(self, keys: pl.DataFrame, groups: pl.Series | None) -> tuple[Self, Array]:
        """Add any of these series that are new. Also return the position of each."""
        positions = find(self.series, len(self), keys)
        is_new = positions < 0
        if groups is not None and len(self):
            groups = retyped(groups, self.standing["group"].alias(groups.name))
            has_moved = groups.filter(~is_new).ne_missing(self.standing["group"][positions[~is_new]])
            for moved in positions[~is_new][has_moved.to_numpy()][:1].tolist():
                raise InputError(f"a series must stay in one group, but {self.series.row(moved)} was in another before")
        if not is_new.any():
            return self, positions
        positions[is_new] = len(self) + np.arange(is_new.sum())
        standing = new_standing(int(is_new.sum()))
        standing = standing if groups is None else standing.with_columns(group=groups.filter(is_new))
        series = pl.concat([self.series, keys.filter(is_new)], rechunk=True) if keys.width else keys
        return replace(self, series=series, standing=stacked([self.standing, standing]).rechunk()), positions

    def matching(self, frame: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        """A frame's rows once for each series that agrees with them in these keys, with its keys and position."""
        series = pl.DataFrame([*self.series, pl.Series(POSITION, np.arange(len(self)), pl.UInt32)])
        return frame.join(series, on) if on else frame.join(series, how="cross")

    def spilled(self, folder: Path | None) -> Self:
        """With its window and its marks on disk, if a folder is given."""
        return (
            self if folder is None else replace(self, rings=self.rings.spilled(folder), rows=self.rows.spilled(folder))
        )

    def taken(self, is_chosen: Array, early: pl.DataFrame) -> Self:
        """A part in memory with only some of the series, and with these outcomes that have no forecast."""
        positions = np.flatnonzero(is_chosen)
        series = self.series[positions]
        rows = self.rows.read()
        owners = rows[POSITION].to_numpy()
        is_kept = is_chosen[owners]
        new_positions = is_chosen.cumsum() - 1
        renumbered = pl.Series(POSITION, new_positions[owners[is_kept]], pl.UInt32)
        return type(self)(
            series=series,
            standing=self.standing[positions],
            records={name: own.blank().appended(0, own.take(positions), None) for name, own in self.records.items()},
            rings=_stored(self._rings()[positions]),
            rows=Stored(rows.filter(is_kept).with_columns(renumbered)),
            early=early,
            history=self.history.join(series, series.columns, "semi"),
            origins=None if self.origins is None else self.origins.join(series, series.columns, "semi"),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self], spill: Path | None = None) -> Self:
        """One part with the series of all these in turn. Its records go to `spill`, if given."""
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        records: dict[str | None, Records] = {}
        for start, part in zip(starts, parts, strict=False):
            for name, own in part.records.items():
                records[name] = records.get(name, own.blank()).appended(start, own.take(np.arange(len(part))), spill)
        rows = [
            part.rows.read().with_columns(pl.col(POSITION) + start) for start, part in zip(starts, parts, strict=False)
        ]
        origins = [part.origins for part in parts if part.origins is not None]
        return cls(
            series=stacked([part.series for part in parts]).rechunk(),
            standing=stacked([part.standing for part in parts]).rechunk(),
            records=records,
            rings=_stored(np.concatenate([part._rings() for part in parts])),
            rows=Stored(stacked(rows).rechunk()),
            early=stacked([part.early for part in parts]),
            history=stacked([part.history for part in parts]),
            origins=stacked(origins) if origins else None,
        ).spilled(spill)

    def outcome_keys(self, keys: Keys) -> pl.DataFrame:
        """The keys, without the model, of the series whose rows belong here."""
        names = [name for name in keys.series if name != keys.model]
        if keys.model is None and self.early.is_empty():
            return self.series
        return pl.concat([self.series[names], self.early[names]]).unique(maintain_order=True)


def new_standing(series: int) -> pl.DataFrame:
    return pl.select(value.alias(name) for name, value in _STANDING.items())[np.zeros(series, "u4")]


def find(series: pl.DataFrame, count: int, keys: pl.DataFrame) -> Array:
    """The position of each key among the keys of `count` series, or -1."""
    if not series.width:
        return np.full(max(keys.height, 1), count - 1)
    if keys.equals(series):
        return np.arange(count)
    found = keys.join(series.with_row_index(POSITION), series.columns, "left", maintain_order="left")
    return found[POSITION].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def _stored(rings: Array) -> Stored:
    return Stored(pl.DataFrame({saved_format.MARKS: rings.reshape(-1)}))
