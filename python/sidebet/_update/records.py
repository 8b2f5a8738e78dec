"""The core's state for many series, in buckets that stay on disk if they are too many for memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._base.arrays import Array
from .._base.engine import Rule
from .._base.state_files import StateFile
from .._base.threads import in_parallel

#: Small enough to stay in a processor's cache between the passes over it.
_BUCKET_BYTES = 4 << 20
#: A larger state is kept on disk.
MOST_IN_MEMORY = 256 << 20
_MOST_BUCKET_SERIES = 1 << 15
#: A bucket has a multiple of this many series, so that it fills the lanes.
_LANES = 16


#: Is shown some consecutive series, and their records.
Work = Callable[[slice, Array], None]


@dataclass(frozen=True)
class Bucket:
    """The records of some consecutive series, in memory, in a file or both."""

    rows: int
    array: Array | None = None
    file: StateFile | None = None


@dataclass(frozen=True)
class Records:
    """The core's record of each series under one rule."""

    #: The size of a record.
    words: int
    #: How many of the last words are counts. A file has them after the rest, in two bytes each if they all fit.
    small: int
    #: Series per bucket.
    capacity: int
    buckets: tuple[Bucket, ...] = ()

    @classmethod
    def of(cls, rule: Rule) -> Self:
        words = rule.state_words
        series = min(_BUCKET_BYTES // (4 * words), _MOST_BUCKET_SERIES)
        return cls(words, rule.small_words, _LANES * max(1, series // _LANES))

    def read(self, bucket: Bucket, rows: int | None = None) -> Array:
        """A copy of a bucket's records, followed by fresh ones if more `rows` are wanted."""
        array = np.empty((bucket.rows if rows is None else rows, self.words), "u4")
        wide = self.words - self.small
        array[bucket.rows :] = 0
        if bucket.array is not None:
            array[: bucket.rows] = bucket.array
        elif bucket.file is not None:
            data = bucket.file.read()
            split = 4 * wide * bucket.rows
            counts = "<u4" if len(data) == 4 * self.words * bucket.rows else "<u2"
            array[: bucket.rows, :wide] = np.frombuffer(data, "<u4", split // 4).reshape(bucket.rows, wide)
            array[: bucket.rows, wide:] = np.frombuffer(data, counts, offset=split).reshape(bucket.rows, self.small)
        return array

    def in_memory(self) -> Self:
        """The same records, with every bucket read from its file."""
        return replace(self, buckets=tuple(replace(bucket, array=self.read(bucket)) for bucket in self.buckets))

    def written(self, array: Array, folder: Path) -> StateFile:
        wide, counts = np.hsplit(array, [self.words - self.small])
        parts = (
            np.ascontiguousarray(wide, "<u4"),
            np.ascontiguousarray(counts, "<u2" if counts.max(initial=0) < 2**16 else "<u4"),
        )
        return StateFile.write(folder, ".bin", parts)

    def padded_for(self, rule: Rule) -> Self:
        """With zeros after each record, if the rule has grown. That is how a ranking takes in new models."""
        if rule.state_words == self.words:
            return self
        series = max((number * self.capacity + bucket.rows for number, bucket in enumerate(self.buckets)), default=0)
        records = self.take(np.arange(series))
        return self.of(rule).appended(0, np.pad(records, [(0, 0), (0, rule.state_words - self.words)]), None)

    def blank(self) -> Self:
        return replace(self, buckets=())

    def _bucket(self, number: int) -> Bucket:
        return self.buckets[number] if number < len(self.buckets) else Bucket(0)

    def take(self, positions: Array) -> Array:
        """A copy of the records at these positions. A series that has none yet gets a fresh one."""
        taken = np.empty((len(positions), self.words), "u4")
        numbers, places = np.divmod(positions, self.capacity)
        for number in np.unique(numbers):
            bucket = self._bucket(number)
            chosen = numbers == number
            rows = max(bucket.rows, int(places[chosen].max()) + 1)
            array = bucket.array if bucket.array is not None and rows == bucket.rows else self.read(bucket, rows)
            taken[chosen] = array[places[chosen]]
        return taken

    def appended(self, start: int, records: Array, spill: Path | None) -> Self:
        """With these records from the position `start` on, where there are none yet."""

        def put(series: slice, own: Array) -> None:
            skipped = max(start - series.start, 0)
            own[skipped:] = records[series.start + skipped - start : series.stop - start]

        return self.changed(np.arange(start + len(records)) >= start, put, spill, threads=1)

    def changed(self, is_wanted: Array, work: Work, spill: Path | None, threads: int | None) -> Self:
        """Like `visit`, but keeping what `work` does to the records. The buckets go to `spill`, if given."""

        def kept(old: Bucket, array: Array) -> Bucket:
            if old.file is not None and old.array is None:
                old.file.uncache()
            return Bucket(len(array), array) if spill is None else Bucket(len(array), file=self.written(array, spill))

        new = self.visit(is_wanted, work, threads, kept)
        count = max(len(self.buckets), max(new, default=-1) + 1)
        return replace(self, buckets=tuple(new.get(number) or self._bucket(number) for number in range(count)))

    def visit(
        self, is_wanted: Array, work: Work, threads: int | None, then: Callable[[Bucket, Array], Any] | None = None
    ) -> dict[int, Any]:
        """Show `work` a copy of each bucket that has a series that `is_wanted`, of all there are.

        Return what `then` makes of each such bucket and its new records.
        """

        def one(number: int) -> Any:
            series = slice(number * self.capacity, min((number + 1) * self.capacity, len(is_wanted)))
            array = self.read(self._bucket(number), series.stop - series.start)
            work(series, array)
            return then and then(self._bucket(number), array)

        starts = np.arange(0, len(is_wanted), self.capacity)
        numbers = np.flatnonzero(np.logical_or.reduceat(is_wanted, starts)).tolist() if len(starts) else []
        return dict(zip(numbers, in_parallel(one, numbers, threads, "Betting"), strict=True))

    def spilled(self, folder: Path | None) -> Self:
        """With every bucket on disk alone, if a folder is given."""
        if folder is None:
            return self
        return replace(self, buckets=tuple(replace(one, array=None) for one in self.within(folder, threads=1).buckets))

    def within(self, folder: Path, threads: int | None) -> Self:
        """With a file in this folder for every bucket."""

        def saved(bucket: Bucket) -> Bucket:
            file = bucket.file
            if not bucket.rows:
                return bucket
            if bucket.array is not None and (file is None or not file.is_in(folder)):
                file = self.written(bucket.array, folder)
            assert file is not None
            return replace(bucket, file=file.within(folder))

        return replace(self, buckets=tuple(in_parallel(saved, self.buckets, threads, "Saving")))
