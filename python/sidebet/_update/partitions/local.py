"""Files too large for memory as partitions: runs of rows if grouped by series, and otherwise temporary files."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.files import scratch
from ..._base.progress import report_progress
from ..._base.threads import in_turn
from ..._read.files import blaming
from ..._read.input import Input
from ..._read.piece import Tabular
from ..._schema.gather import Tables
from ..._schema.mapper import Waits
from ..._schema.mapping import ColumnMap
from ..._schema.outline import Outline
from ..._schema.request import ColumnRequest
from ..part import Part
from .divided import PartitionTables

#: Files with more values than this in the columns used are read in partitions ...
MOST_VALUES = 1 << 28
#: ... of about this many.
PARTITION_VALUES = 1 << 25
#: A few are worked on at once, since reading and grouping each use one core.
_AT_ONCE = 3


class LocalPartitions:
    """The `Partitions` of files on this machine."""

    def __init__(self, outline: Outline, *, has_state: bool) -> None:
        self.mapping = outline.mapping
        self.blank = outline.blank
        self._outline = outline
        self._folder, self.close = scratch(self)
        #: About how many rows a partition has.
        self._rows = max(1, PARTITION_VALUES // sum(map(len, outline.columns)))
        self._heights = [[] if table is None else table.heights() for table in outline.tables]
        is_divided = [
            bool(keys) and (at == 0 or sum(self._heights[at]) > self._rows) for at, keys in enumerate(outline.keys)
        ]
        # A state's series must go where their keys send them, and so must those of any other table that is divided.
        cuts = None if has_state or any(is_divided[1:]) else self._cuts(outline.tables.forecasts)
        self._count = len(cuts) - 1 if cuts else -(-max(map(sum, self._heights)) // self._rows)
        #: For each table: what gives its share of a partition.
        self._readers: list[Callable[[int], Tabular]] = []
        for at, table in enumerate(outline.tables):
            if at == 0 and cuts:
                self._readers.append(partial(self._run_of_rows, cuts))
            elif is_divided[at]:
                self._readers.append(self._spilled(at))
            else:
                self._readers.append(partial(_whole, None if table is None else table.pick(outline.columns[at])))

    @classmethod
    def if_large(cls, request: ColumnRequest, tables: Tables, before: ColumnMap | None, waits: Waits) -> Self | None:
        """None if the tables fit in memory or cannot be divided."""
        table = tables.forecasts
        if request.keys.runs or not all(piece.is_scanned for piece in table.pieces):
            return None
        rows = sum(table.heights())
        if rows * len(table.names) <= MOST_VALUES:
            return None
        outline = Outline.of(request, tables, before, waits)
        can_divide = outline.mapping.series and not outline.mapping.variable
        is_large = rows * len(outline.columns[0]) > MOST_VALUES
        return cls(outline, has_state=before is not None) if can_divide and is_large else None

    def partition_of(self, keys: pl.DataFrame) -> Array:
        """Keys are hashed as text, since a file's may be text where another's are numbers. The hash is never stored."""
        return (keys.cast(pl.String).hash_rows() % self._count).to_numpy().astype(np.int64)

    def run[T](
        self, stage: str, work: Callable[[PartitionTables, Part | None], T], part_of: Callable[[int], Part] | None
    ) -> Iterator[T]:
        def one(number: int) -> T:
            return work([read(number) for read in self._readers], part_of(number) if part_of else None)

        return in_turn(one, range(self._count), stage, threads=_AT_ONCE, ahead=_AT_ONCE)

    def _run_of_rows(self, cuts: list[int], number: int) -> Input:
        return self._outline.tables.forecasts.sliced(self._heights[0], cuts[number], cuts[number + 1])

    def _cuts(self, data: Input) -> list[int] | None:
        """Where to cut the rows so that no series is in two partitions, if that can be done."""
        heights = self._heights[0]
        kinds = {name: self._outline.columns[0][name] for name in self._outline.keys[0]}
        total = sum(heights)
        size = self._rows
        cuts = [0]
        seen: list[pl.DataFrame] = []
        while cuts[-1] < total:
            report_progress("Finding the series", cuts[-1] / total)
            keys = data.sliced(heights, cuts[-1], cuts[-1] + size).pick(kinds)
            is_first = keys.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
            starts = is_first.arg_true()
            is_last = cuts[-1] + size >= total
            if len(starts) < 2 and not is_last:
                size *= 2
                continue
            seen.append(keys[starts if is_last else starts[:-1]].unique())
            if len(seen) > 1 and seen[-1].join(seen[-2], keys.columns, "semi").height:
                return None
            cuts.append(total if is_last else cuts[-1] + starts[-1])
            size = self._rows
        every = pl.concat(seen, how="vertical_relaxed")
        return cuts if every.n_unique() == every.height else None

    def _spilled(self, at: int) -> Callable[[int], Input]:
        """Deal a table's rows into partitions on disk, and return what reads one."""
        table, heights, columns = self._outline.tables[at], self._heights[at], self._outline.columns[at]
        assert table is not None
        blank, starts = table.sliced(heights, 0, 0).pick(columns), range(0, sum(heights), self._rows)

        def deal(start: int) -> Array:
            frame = table.sliced(heights, start, start + self._rows).pick(columns).rechunk()
            numbers = self.partition_of(frame[self._outline.keys[at]])
            frame = frame[np.argsort(numbers.astype(np.min_scalar_type(self._count)), kind="stable")]
            counts, ends = np.bincount(numbers, minlength=self._count), np.zeros(self._count + 1, np.int64)
            with (
                blaming(f"or write temporary files in {self._folder}"),
                (self._folder / f"{at}-{start}").open("wb") as file,
            ):
                for number, first in enumerate(counts.cumsum() - counts):
                    if counts[number]:
                        frame.slice(int(first), int(counts[number])).write_ipc(file)
                    ends[number + 1] = file.tell()
            return ends

        # There is a file for each run of rows, with a stretch for each partition.
        offsets = list(in_turn(deal, starts, f"Dividing {table.name} by series", threads=_AT_ONCE, ahead=_AT_ONCE))

        def stretches(number: int) -> Iterator[bytes]:
            for start, ends in zip(starts, offsets, strict=True):
                if ends[number] < ends[number + 1]:
                    with (self._folder / f"{at}-{start}").open("rb") as file:
                        file.seek(ends[number])
                        yield file.read(ends[number + 1] - ends[number])

        def read(number: int) -> Input:
            def take(wanted: list[str]) -> pl.DataFrame:
                frames = [pl.read_ipc(data, columns=wanted) for data in stretches(number)]
                return table.stack(frames or [blank]).rechunk()[wanted]

            return table.like(blank, take)

        return read


def _whole(table: pl.DataFrame | None, number: int) -> pl.DataFrame | None:
    """Every partition gets the whole of a table that is not divided."""
    return table
