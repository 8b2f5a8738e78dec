"""A frame's rows by series. Columns are never sorted: the engine reads rows where they lie."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Self

import numpy as np
import polars as pl

from .. import _core
from .._base.arrays import Array
from .._base.engine import Column, Panel
from .._schema.keys import Keys, check_times, to_ticks
from .columns import PanelColumn, bad_row

#: Columns that must be converted are done so in slabs of about this many values in all ...
_SLAB_VALUES = 1 << 23
_MOST_SLAB_SERIES = 1 << 15
#: ... but of enough series to fill the lanes of a few threads.
_SLAB_SERIES = 64
#: Any other large table is played in about this many slabs, so that progress can be shown.
_SLABS = 16
#: Rows that are looked at first, to see quickly that a frame is not grouped by series.
_GLANCE = 1 << 16
#: Runs of rows with one key are grouped in place of the rows, if they have this many on average.
_SHORTEST_RUNS = 4


@dataclass(frozen=True)
class Table:
    """A frame with a row per forecast, where each series' rows are, and the columns that the core is to read."""

    frame: pl.DataFrame
    keys: Keys
    #: The key of each series. It has no columns if there is just the one series.
    series: pl.DataFrame
    offsets: Array
    #: The rows of each series in turn, unless the frame has them so already.
    order: Array | None
    horizon: PanelColumn | None = None
    columns: Sequence[PanelColumn] = ()

    @classmethod
    def of(cls, frame: pl.DataFrame, keys: Keys) -> Self:
        check_times(frame[keys.time])
        if not keys.series:
            return cls(frame, keys, pl.DataFrame(), np.array([0, frame.height], np.uintp), None)
        ids = pl.DataFrame([frame[name] for name in keys.series])
        top = ids.head(_GLANCE)
        if len(_offsets_of_runs(top)) * _SHORTEST_RUNS > top.height and not _is_grouped(top):
            return cls(frame, keys, *_grouped(ids))
        # Each series' rows are in one run, or in a few long ones, as in a backtest that is sorted by cutoff.
        runs = _offsets_of_runs(ids)
        owners = ids[runs[:-1]]
        if _are_distinct(owners):
            return cls(frame, keys, owners, runs, None)
        series, first_runs, order = _grouped(owners)
        ends, rows = _ranges(runs, order)
        return cls(frame, keys, series, ends[first_runs], rows)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def reading(self, horizon: PanelColumn | None, columns: Sequence[PanelColumn]) -> Self:
        return replace(self, horizon=horizon, columns=columns)

    def slabs(self) -> Iterator[tuple[slice, int, Panel]]:
        """Panels of whole series, each with the numbers of its series and of its first row."""
        times = self.frame[self.keys.time]
        copied = sum(one.copies for one in self._all(times))
        # Rows that are not grouped by series are converted all at once.
        whole = None if self.order is None else self._panel(self.offsets, slice(None))
        first, rows = 0, _SLAB_VALUES // copied if copied and not whole else max(_SLAB_VALUES, len(times) // _SLABS)
        while first < len(self):
            start = int(self.offsets[first])
            last = min(
                len(self),
                first + _MOST_SLAB_SERIES,
                max(int(np.searchsorted(self.offsets, start + rows)), first + _SLAB_SERIES),
            )
            if whole is None or self.order is None:
                yield slice(first, last), *self.slab(slice(first, last))
            else:
                offsets, order = (
                    self.offsets[first : last + 1] - self.offsets[first],
                    self.order[start : self.offsets[last]],
                )
                yield slice(first, last), 0, whole._replace(offsets=offsets, order=order)
            first = last

    def slab(self, series: slice) -> tuple[int, Panel]:
        """The first row and the panel of some consecutive series. The frame must have each series' rows together."""
        offsets = self.offsets[series.start : series.stop + 1]
        return int(offsets[0]), self._panel(offsets - offsets[0], slice(int(offsets[0]), int(offsets[-1])))

    def take(self, series: Array) -> Panel:
        """A panel of some series."""
        return self._panel(*self.rows_of(series))

    def filtered(self, is_kept: Array) -> Self:
        """The same series in the same order, with only some of their rows. It has no columns."""
        grouped = is_kept if self.order is None else is_kept[self.order]
        offsets = np.concatenate([[0], grouped.cumsum()])[self.offsets].astype(np.uintp)
        order = None if self.order is None else (is_kept.cumsum() - 1)[self.order[grouped]].astype(np.uint32)
        return type(self)(self.frame.filter(is_kept), self.keys, self.series, offsets, order)

    def reading_only(self, is_kept: Array) -> Self:
        """The same, but with the columns that it has. Its frame has only the keys, which name a row in an error."""
        mask = pl.Series(is_kept)

        def kept(one: PanelColumn) -> PanelColumn:
            return one._replace(column=one.column.filter(mask))

        table = replace(self, frame=self.frame[self.keys.columns]).filtered(is_kept)
        return table.reading(self.horizon and kept(self.horizon), list(map(kept, self.columns)))

    def rows_of(self, series: Array) -> tuple[Array, Array]:
        """The offsets of some series among their own rows, and those rows."""
        offsets, rows = _ranges(self.offsets, series)
        return offsets, rows if self.order is None else self.order[rows]

    @property
    def first_rows(self) -> Array:
        """The position in the frame of each series' first row."""
        return self.offsets[:-1] if self.order is None else self.order[self.offsets[:-1]]

    @property
    def ticks(self) -> Array:
        """The time of each row, as the core reads it."""
        return to_ticks(self.frame[self.keys.time])

    def are_first_copies(self) -> Array:
        """Which rows do not repeat the keys of an earlier one."""
        return self.frame.select(pl.struct(self.keys.columns).is_first_distinct()).to_series().to_numpy()

    def times_only(self, times: Array) -> Panel:
        return Panel(self.offsets, [], self.order, times)

    def spread(self, values: Array) -> Array:
        """A value per row, from a value per series."""
        grouped = np.repeat(values, np.diff(self.offsets).astype(np.intp))
        if self.order is None:
            return grouped
        result = np.empty_like(grouped)
        result[self.order] = grouped
        return result

    @contextmanager
    def placing_faults(self, start: int) -> Iterator[None]:
        """Name the place of any row that the core refuses, in a panel that begins at row `start`."""
        try:
            yield
        except _core.Conflict as conflict:
            first, second, position = conflict.args
            column = self.columns[position].column
            values = column[start + first], column[start + second]
            raise self.keys.conflict(column.name, self.frame, start + first, *values) from None
        except _core.BadRow as fault:
            raise bad_row(fault, self.columns, partial(self.keys.place, self.frame), start) from None

    def _all(self, times: pl.Series) -> list[PanelColumn]:
        time = PanelColumn(times, to_ticks, native=isinstance(times.to_physical().dtype, pl.Int32 | pl.Int64))
        return [time, *([self.horizon] if self.horizon else []), *self.columns]

    def _panel(self, offsets: Array, rows: slice | Array) -> Panel:
        whole = isinstance(rows, slice) and rows in (slice(None), slice(0, self.frame.height))
        columns = self._all(self.frame[self.keys.time])
        time, *arrays = (one.convert(one.column if whole else one.column[rows]) for one in columns)
        horizon = arrays.pop(0) if self.horizon else None
        return Panel(offsets, [Column(array) for array in arrays], None, time, horizon)


def _offsets_of_runs(ids: pl.DataFrame) -> Array:
    """Where each run of equal keys begins, and where the last ends."""
    if ids.is_empty():
        return np.zeros(1, np.uintp)
    if ids.dtypes == [pl.Int64] and ids.n_chunks() == 1:
        return _core.offsets_of(ids.to_series().to_numpy())
    changes = reduce(or_, (column.slice(1) != column.slice(0, ids.height - 1) for column in ids))
    return np.concatenate([[0], changes.arg_true().to_numpy() + 1, [ids.height]]).astype(np.uintp)


def _are_distinct(owners: pl.DataFrame) -> bool:
    """Whether no key has two runs, given the key of each."""
    is_rising = owners.width == 1 and owners.dtypes[0].is_integer() and owners.to_series().is_sorted()
    return is_rising or owners.n_unique() == owners.height


def _is_grouped(ids: pl.DataFrame) -> bool:
    return _are_distinct(ids[_offsets_of_runs(ids)[:-1]])


def _grouped(ids: pl.DataFrame) -> tuple[pl.DataFrame, Array, Array]:
    """The distinct keys, their offsets, and the rows of each in turn."""
    row = "_".join(["row", *ids.columns])
    groups = ids.with_row_index(row).group_by(ids.columns, maintain_order=True).agg(row)
    offsets = np.concatenate([[0], groups[row].list.len().to_numpy()]).cumsum(dtype=np.uintp)
    return groups.drop(row), offsets, groups[row].explode().cast(pl.UInt32).to_numpy()


def _ranges(offsets: Array, chosen: Array) -> tuple[Array, Array]:
    """Some of the ranges between these offsets, end to end: their new offsets, and the positions in them."""
    starts, ends = (offsets[chosen + shift].astype(np.int64) for shift in (0, 1))
    new_offsets = np.concatenate([[0], np.cumsum(ends - starts)])
    # A table has fewer than 2³² rows, and unsigned sums wrap round to the right values.
    shifts = np.repeat((starts - new_offsets[:-1]).astype(np.uint32), ends - starts)
    return new_offsets.astype(np.uintp), np.arange(new_offsets[-1], dtype=np.uint32) + shifts
