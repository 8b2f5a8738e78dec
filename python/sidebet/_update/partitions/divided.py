"""Tables in partitions, as the parts of an update. Nothing here knows where the partitions are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._core import InputError
from ..._panel.features import typed_features
from ..._read.piece import Tabular
from ..._schema.gather import Earlier, Gathered, Tables, gather
from ..._schema.mapper import Waits
from ..._schema.mapping import ColumnMap
from ..._schema.request import ColumnRequest
from .. import part as parts
from ..arrival.intake import Delivery, Intake
from ..fleet.calendar import Fleets
from ..job import AnyJob
from ..part import Part
from ..state import State
from ..window.clock import Clock

#: The forecasts, actuals and context of one partition.
PartitionTables = Sequence[Tabular]


class Partitions(Protocol):
    """Tables that have been divided, so that each series is in one partition."""

    #: The roles of the columns, before any row has been read.
    mapping: ColumnMap
    #: The columns in use, with no rows.
    blank: pl.DataFrame

    def close(self) -> object:
        """Let go of any temporary files."""

    def partition_of(self, keys: pl.DataFrame) -> Array:
        """The number of the partition that each of these series belongs to."""

    def run[T](
        self, stage: str, work: Callable[[PartitionTables, Part | None], T], part_of: Callable[[int], Part] | None
    ) -> Iterator[T]:
        """What `work` makes of every partition's tables and of its series so far, in any order."""


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Reads a partition's tables into its part. It can be pickled."""

    job: AnyJob
    earlier: Earlier
    #: The columns of the monitor's rows, if it has had any.
    blank: pl.DataFrame | None
    clock: Clock
    fleets: Fleets
    #: Features that are left blank, with no rows.
    unread: pl.DataFrame

    @classmethod
    def of(cls, job: AnyJob, state: State | None, partitions: Partitions) -> Self:
        return cls(
            job=job,
            earlier=Earlier(partitions.mapping, is_fixed=state is not None and state.is_fixed),
            blank=None if state is None else state.blank,
            clock=Clock() if state is None else state.clock,
            fleets=Fleets() if state is None else Fleets(state.fleets.keys),
            unread=pl.DataFrame(),
        )

    def without_numbers(self, blank: pl.DataFrame) -> Self:
        """Numeric features need no agreeing on, so a first look need not read them."""
        features = typed_features(self.job.request, blank, self.earlier.mapping)
        return replace(self, unread=blank.select(one.name for one in features if one.kind == "number"))

    def apply[T](self, work: Callable[[Part], T], tables: PartitionTables, part: Part | None) -> T:
        gathered = self.gathered(tables, None if part is None else part.series)
        blank = gathered.frame.clear() if self.blank is None else self.blank
        intake = Intake(job=self.job, mapping=gathered.mapping, blank=blank, clock=self.clock, fleets=self.fleets)
        part = Part.empty(blank, gathered.mapping) if part is None else part
        part = intake.delivered(part, intake.typed(Delivery(gathered.frame, gathered.outcomes)))
        return work(replace(part, news=replace(part.news, mapping=gathered.mapping, row_counts=gathered.row_counts)))

    def gathered(self, tables: PartitionTables, series: pl.DataFrame | None) -> Gathered:
        request = self._request()
        forecasts, actuals, context = tables
        wanted = *request.inputs, *self.earlier.mapping.of_outcome[1:]
        if self.unread.width and context is not None and not any(name in context for name in wanted):
            context = None
        opened = Tables.of(request, forecasts, actuals, context)
        # The outline has been refused already if it lacks outcomes that it must have.
        gathered = gather(request, opened, self.earlier._replace(series=series), waits=Waits.ALWAYS)
        blanks = {one.name: pl.lit(None, one.dtype) for one in self.unread if one.name not in gathered.frame}
        return replace(gathered, frame=gathered.frame.with_columns(**blanks))

    def _request(self) -> ColumnRequest:
        request = self.job.request
        if request.features is None or not self.unread.width:
            return request
        return replace(request, features=tuple(one for one in request.features if one.name not in self.unread))


@dataclass(frozen=True)
class DividedParts:
    """They are `Parts`. Each pass reads the tables anew."""

    partitions: Partitions
    reader: Reader
    part_of: Callable[[int], Part] | None

    @classmethod
    def of(cls, job: AnyJob, state: State | None, partitions: Partitions) -> Self:
        reader = Reader.of(job, state, partitions)
        return cls(partitions, reader, None if state is None else _redivided(state, partitions))

    @property
    def mapping(self) -> ColumnMap:
        return self.reader.earlier.mapping

    @property
    def threads(self) -> int | None:
        threads: int | None = self.reader.job.options.threads
        return threads

    def glance[T](self, work: Callable[[Part], T]) -> Iterator[T]:
        reader = self.reader.without_numbers(self.partitions.blank) if self.part_of is None else self.reader
        return self.partitions.run("Looking", partial(reader.apply, work), self.part_of)

    def run[T](self, stage: str, work: Callable[[Part], T]) -> Iterator[T]:
        return self.partitions.run(stage, partial(self.reader.apply, work), self.part_of)

    def reading_as(self, mapping: ColumnMap) -> Self:
        return replace(self, reader=replace(self.reader, earlier=Earlier(mapping, is_fixed=True)))

    def spill_while_playing(self, spill: Path | None) -> Path | None:
        """A part may be played on another machine."""
        return None

    def kept(self, played: Iterable[Part], spill: Path | None) -> tuple[Part, ...]:
        """Small parts are put together, and written out as they come."""
        kept = []
        waiting: list[Part] = []
        for part in played:
            if sum(map(len, waiting)) >= parts.MOST_SERIES // 2:
                kept.append(Part.joined(waiting, spill))
                waiting = []
            waiting.append(part)
        kept.append(Part.joined(waiting, spill))
        refuse_split_series(kept)
        return tuple(kept)


def refuse_split_series(kept: Sequence[Part]) -> None:
    series = pl.concat(part.series for part in kept)
    if series.n_unique() < series.height:
        raise InputError("a series is in two parts of the table; its keys must have the same types throughout")


def _redivided(state: State, partitions: Partitions) -> Callable[[int], Part]:
    """What gives the state's series that belong to each partition, as one part."""
    names = list(state.plan.mapping.series)
    numbers = partitions.partition_of(pl.concat([state.series[names], *(part.early[names] for part in state.parts)]))
    of_early = np.split(numbers[len(state) :], np.cumsum([part.early.height for part in state.parts])[:-1])
    shares = list(zip(state.by_part(numbers[: len(state)]), of_early, strict=True))

    def part_of(number: int) -> Part:
        return Part.joined(
            [part.taken(own == number, part.early.filter(early == number)) for (part, own), early in shares]
        )

    return part_of
