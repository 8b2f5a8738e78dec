"""Files too large for memory as parts: runs of rows if they are grouped by series, and otherwise temporary files."""

import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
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
        for number in range(self._count):
            _progress.report(stage, number / self._count)
            with _progress.muted():
                answer = work(self._part(number), state_of(number) if state_of else None)
            yield answer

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
        """Deal a table's rows into a file for each part, and return what reads one."""
        table, heights, columns = self._found.tables[at], self._heights[at], self._found.columns[at]
        assert table is not None
        blank, sizes = table.sliced(heights, 0, 0).pick(columns), [list[int]() for _ in range(self._count)]

        def path(number: int) -> Path:
            return self._folder / f"{at}-{number}"

        for start in range(0, sum(heights), self._rows):
            _progress.report(f"Dividing {table.name} by series", start / sum(heights))
            frame = table.sliced(heights, start, start + self._rows).pick(columns).rechunk()
            numbers = self.part_of(frame[self._found.keys[at]])
            frame, counts = (
                frame[np.argsort(numbers.astype(np.min_scalar_type(self._count)), kind="stable")],
                np.bincount(numbers),
            )
            for number, first in zip(
                np.flatnonzero(counts).tolist(), (counts.cumsum() - counts)[counts > 0], strict=True
            ):
                frame.slice(first, counts[number]).write_ipc(buffer := io.BytesIO())
                with blaming(f"or write temporary files in {tempfile.gettempdir()}"), path(number).open("ab") as file:
                    sizes[number].append(file.write(buffer.getbuffer()))

        def read(number: int) -> Input:
            def take(wanted: list[str]) -> pl.DataFrame:
                if not sizes[number]:
                    return blank[wanted]
                with path(number).open("rb") as file:
                    return table.stack(
                        [pl.read_ipc(file.read(size), columns=wanted) for size in sizes[number]]
                    ).rechunk()[wanted]

            return table.like(blank, take)

        return read
