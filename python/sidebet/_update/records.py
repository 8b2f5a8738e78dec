"""The core's state for many series, in buckets that stay on disk if they are too many for memory."""

from collections.abc import Callable, Iterable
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
        words = rule.core.state_words()
        series = min(_BUCKET_BYTES // (4 * words), _MOST_BUCKET_SERIES)
        return cls(words, rule.core.small_words(), _LANES * max(1, series // _LANES))

    def read(self, bucket: Bucket, rows: int | None = None) -> Array:
        """A copy of a bucket's records, followed by fresh ones if more `rows` are wanted."""
        array = np.empty((rows or bucket.rows, self.words), "u4")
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
            np.ascontiguousarray(counts, "<u2" if counts.max() < 2**16 else "<u4"),
        )
        return StateFile.write(folder, ".bin", parts)

    def take(self, positions: Array) -> Array:
        """A copy of the records at these positions."""
        taken = np.empty((len(positions), self.words), "u4")
        numbers = positions // self.capacity
        for number in np.unique(numbers):
            bucket = self.buckets[number]
            array = self.read(bucket) if bucket.array is None else bucket.array
            chosen = numbers == number
            taken[chosen] = array[positions[chosen] % self.capacity]
        return taken

    def changed(
        self, positions: Array, work: Callable[[slice, Array], None], spill: Path | None, threads: int | None
    ) -> Self:
        """Like `visit`, but keeping what `work` does to the records. The buckets go to `spill`, if given."""

        def kept(old: Bucket, array: Array) -> Bucket:
            if old.file is not None and old.array is None:
                old.file.uncache()
            return Bucket(len(array), array) if spill is None else Bucket(len(array), file=self.written(array, spill))

        buckets = dict(enumerate(self.buckets)) | self.visit(positions, work, threads, kept)
        return replace(self, buckets=tuple(buckets.values()))

    def visit(
        self,
        positions: Array,
        work: Callable[[slice, Array], None],
        threads: int | None,
        then: Callable[[Bucket, Array], Any] | None = None,
    ) -> dict[int, Any]:
        """Show `work` copies of the records at these increasing positions, of which any new ones must follow on.

        It is given a slice of `positions` at a time. Return what `then` makes of each bucket and its new records.
        """
        count = int(positions[-1]) // self.capacity + 1 if len(positions) else 0
        buckets = [*self.buckets, *[Bucket(0)] * (count - len(self.buckets))]
        starts = np.searchsorted(positions, np.arange(count + 1) * self.capacity).tolist()

        def one(number: int) -> Any:
            chosen = slice(starts[number], starts[number + 1])
            own = positions[chosen] - number * self.capacity
            array = self.read(buckets[number], max(buckets[number].rows, int(own[-1]) + 1))
            records = array if len(own) == len(array) else array[own]
            work(chosen, records)
            if records is not array:
                array[own] = records
            return then and then(buckets[number], array)

        touched = [number for number in range(count) if starts[number] < starts[number + 1]]
        return dict(zip(touched, in_parallel(one, touched, threads, "Betting"), strict=True))

    def within(self, folder: Path, threads: int | None) -> Self:
        """With a file in this folder for every bucket."""

        def saved(bucket: Bucket) -> Bucket:
            file = bucket.file
            if bucket.array is not None and (file is None or file.path.parent != folder or not file.path.exists()):
                file = self.written(bucket.array, folder)
            assert file is not None
            return replace(bucket, file=file.within(folder))

        return replace(self, buckets=tuple(in_parallel(saved, self.buckets, threads, "Saving")))


def is_too_large_for_memory(series: int, records: Iterable[Records]) -> bool:
    """Whether a state with this many series under these rules stays on disk."""
    return 4 * series * sum(own.words for own in records) > MOST_IN_MEMORY
