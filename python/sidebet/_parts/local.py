"""Files too large for memory as parts: runs of rows if they are grouped by series, and otherwise temporary files."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np
import polars as pl

from .. import _progress
from .._engine import Array
from .._gather import Outline, outline
from .._layouts import ColumnMap
from .._monitor.state import State
from .._output import scratch
from .._plan import Options
from .._read import Input
from .._read.files import blaming
from .rounds import Tables

T = TypeVar("T")

#: Files with more values than this in the columns used are read in parts ...
MOST_VALUES = 1 << 28
#: ... of about this many.
PART_VALUES = 1 << 25
_AT_ONCE = 3


class LocalParts:
    def __init__(self, found: Outline, *, has_state: bool) -> None:
        self.mapping, self.blank, self._found = found.mapping, found.blank, found
        data = found.tables[0]
        self._rows = max(1, PART_VALUES // sum(map(len, found.columns)))
        self._heights = [[] if table is None else table.heights() for table in found.tables]
        #: Which tables are divided. Every part gets the whole of any other.
        self._divided = [
            bool(keys) and (at == 0 or sum(self._heights[at]) > self._rows) for at, keys in enumerate(found.keys)
        ]
        self._whole = [
            None if table is None or is_divided else table.pick(columns)
            for table, columns, is_divided in zip(found.tables, found.columns, self._divided, strict=True)
        ]
        cuts = None if has_state or any(self._divided[1:]) or data is None else self._cuts(data)
        self._count = len(cuts) - 1 if cuts else -(-max(map(sum, self._heights)) // self._rows)
        self._folder, self.close = scratch(self)
        self._part: Callable[[int], Tables]
        if cuts and data is not None:
            self._part = lambda number: [
                data.sliced(self._heights[0], cuts[number], cuts[number + 1]),
                *self._whole[1:],
            ]
        else:
            readers = [self._spilled(at) if is_divided else None for at, is_divided in enumerate(self._divided)]
            self._part = lambda number: [
                read(number) if read else whole for read, whole in zip(readers, self._whole, strict=True)
            ]

    @classmethod
    def if_large(cls, options: Options, tables: Sequence[Input | None], before: ColumnMap | None) -> Self | None:
        data = tables[0]
        if data is None or options.runs or not all(piece.is_scanned for piece in data.pieces):
            return None
        if (rows := sum(data.heights())) * len(data.names) <= MOST_VALUES:
            return None
        found = outline(options, tables, before)
        is_large = found.mapping.series and not found.mapping.variable and rows * len(found.columns[0]) > MOST_VALUES
        return cls(found, has_state=before is not None) if is_large else None

    def part_of(self, keys: pl.DataFrame) -> Array:
        """Keys are hashed as text, since a file's may be text where another's are numbers. The hash is never stored."""
        return (keys.cast(pl.String).hash_rows() % self._count).to_numpy().astype(np.int64)

    def run(
        self, stage: str, work: Callable[[Tables, State | None], T], state_of: Callable[[int], State] | None
    ) -> Iterator[T]:
        def one(number: int) -> T:
            return work(self._part(number), state_of(number) if state_of else None)

        return _in_turn(one, range(self._count), stage)

    def _cuts(self, data: Input) -> list[int] | None:
        """Where to cut the rows so that no series is in two parts, if that can be done."""
        heights, kinds = self._heights[0], {name: self._found.columns[0][name] for name in self._found.keys[0]}
        cuts, seen, total, size = [0], list[pl.DataFrame](), sum(heights), self._rows
        while cuts[-1] < total:
            _progress.report("Finding the series", cuts[-1] / total)
            keys = data.sliced(heights, cuts[-1], cuts[-1] + size).pick(kinds)
            is_first = keys.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
            starts, is_last = is_first.arg_true(), cuts[-1] + size >= total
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
        """Deal a table's rows into parts on disk, and return what reads one."""
        table, heights, columns = self._found.tables[at], self._heights[at], self._found.columns[at]
        assert table is not None
        blank, starts = table.sliced(heights, 0, 0).pick(columns), range(0, sum(heights), self._rows)

        def deal(start: int) -> Array:
            frame = table.sliced(heights, start, start + self._rows).pick(columns).rechunk()
            numbers = self.part_of(frame[self._found.keys[at]])
            frame = frame[np.argsort(numbers.astype(np.min_scalar_type(self._count)), kind="stable")]
            counts, ends = np.bincount(numbers, minlength=self._count), np.zeros(self._count + 1, np.int64)
            with (
                blaming(f"or write temporary files in {self._folder}"),
                (self._folder / f"{at}-{start}").open("wb") as file,
            ):
                for number, first in enumerate(counts.cumsum() - counts):
                    if counts[number]:
                        frame.slice(first, counts[number]).write_ipc(file)
                    ends[number + 1] = file.tell()
            return ends

        # There is a file for each run of rows, with a stretch for each part.
        offsets = list(_in_turn(deal, starts, f"Dividing {table.name} by series"))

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


def _in_turn(work: Callable[[int], T], items: Sequence[int], stage: str) -> Iterator[T]:
    """The answers in order. A few are worked on at once, since reading and grouping each use one core."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        running = deque(pool.submit(work, item) for item in items[:_AT_ONCE])
        for done in range(len(items)):
            _progress.report(stage, done / len(items))
            answer = running.popleft().result()
            running.extend(pool.submit(work, item) for item in items[done + _AT_ONCE :][:1])
            yield answer
    finally:
        pool.shutdown(cancel_futures=True)
