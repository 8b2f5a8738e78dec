"""The parts that a monitor holds, each with its share of a delivery that is in memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._base.threads import in_turn
from .._panel.table import Table
from .._schema.keys import Keys
from .._schema.mapping import ColumnMap
from . import part as parts
from .arrival.intake import Delivery, Intake
from .part import Part, find

#: Each part that is being worked on takes memory.
_MOST_AT_ONCE = 8


class HeldParts:
    """They are `Parts`."""

    def __init__(self, mapping: ColumnMap, getters: Sequence[Callable[[], Part]], threads: int | None) -> None:
        self.mapping = mapping
        self.threads = threads if len(getters) == 1 else 1
        self._getters = getters
        self._at_once = threads or min(2 * (os.cpu_count() or 1), _MOST_AT_ONCE)

    @classmethod
    def of(cls, mapping: ColumnMap, held: Sequence[Part], threads: int | None) -> Self:
        """With no delivery."""
        return cls(mapping, [partial(held.__getitem__, number) for number in range(len(held))], threads)

    @classmethod
    def given(cls, intake: Intake, held: Sequence[Part], delivery: Delivery, threads: int | None) -> Self:
        """With a delivery. A part that is on disk takes its share anew in each pass, so that it need not be kept."""
        shares = _shares(intake.mapping.keys, held, intake.typed(delivery))
        held = [*held, *[Part.empty(intake.blank, intake.mapping)] * (len(shares) - len(held))]

        def getter(part: Part, share: Delivery) -> Callable[[], Part]:
            kept: list[Part] = []

            def get() -> Part:
                delivered = kept[0] if kept else intake.delivered(part, share)
                if part.rows.frame is not None:
                    kept[:] = [delivered]
                return delivered

            return get

        return cls(intake.mapping, list(map(getter, held, shares, strict=True)), threads)

    def glance[T](self, work: Callable[[Part], T]) -> Iterator[T]:
        return self.run("Looking", work)

    def run[T](self, stage: str, work: Callable[[Part], T]) -> Iterator[T]:
        if len(self._getters) == 1:
            return iter([work(self._getters[0]())])
        return in_turn(lambda get: work(get()), self._getters, stage, threads=self._at_once, ahead=self._at_once)

    def reading_as(self, mapping: ColumnMap) -> Self:
        return self

    def spill_while_playing(self, spill: Path | None) -> Path | None:
        return spill

    def kept(self, played: Iterable[Part], spill: Path | None) -> tuple[Part, ...]:
        return tuple(played)


def _shares(keys: Keys, held: Sequence[Part], delivery: Delivery) -> list[Delivery]:
    """Each part's share of a delivery. New series fill up the last part, and then make new ones."""
    rows, actuals = delivery
    names = [name for name in keys.of_outcomes if name != keys.time]
    is_divided = actuals is not None and set(names) <= set(actuals.on)
    frames = [rows, *([actuals.frame] if actuals is not None and is_divided else [])]
    if not names or (len(held) <= 1 and sum(map(len, held)) + sum(map(len, frames)) <= parts.MOST_SERIES):
        return [delivery]

    known = [part.outcome_keys(keys) for part in held] or [rows[names].clear()]
    numbers = np.repeat(np.arange(len(known)), [frame.height for frame in known])
    series = pl.concat(known, rechunk=True)
    owners = []
    for frame in frames:
        series, numbers, own = _owners(frame, replace(keys, series=tuple(names), model=None), series, numbers)
        owners.append(own)
    count = max(len(held), int(numbers.max(initial=0)) + 1)
    divided = [_divided(frame, own, count) for frame, own in zip(frames, owners, strict=True)]
    if actuals is None or not is_divided:
        return [Delivery(share, actuals) for share in divided[0]]
    return [Delivery(share, replace(actuals, frame=outcomes)) for share, outcomes in zip(*divided, strict=True)]


def _owners(frame: pl.DataFrame, keys: Keys, series: pl.DataFrame, numbers: Array) -> tuple[pl.DataFrame, Array, Array]:
    """Add a frame's new series to those known and to the `numbers` of their parts. Also return each row's part."""
    if frame.is_empty():
        return series, numbers, numbers[:0]
    if frame[list(keys.series)].equals(series):
        return series, numbers, numbers
    table = Table.of(frame, keys)
    positions = find(series, series.height, table.series)
    is_new = positions < 0
    last = int(numbers.max(initial=0))
    places = np.count_nonzero(numbers == last) + np.arange(is_new.sum())
    positions[is_new] = len(numbers) + np.arange(len(places))
    numbers = np.concatenate([numbers, last + places // parts.MOST_SERIES])
    return pl.concat([series, table.series.filter(is_new)], rechunk=True), numbers, table.spread(numbers[positions])


def _divided(frame: pl.DataFrame, owners: Array, count: int) -> list[pl.DataFrame]:
    if (owners[1:] < owners[:-1]).any():
        frame = frame[np.argsort(owners.astype(np.min_scalar_type(count)), kind="stable")]
    sizes = np.bincount(owners, minlength=count)
    return [
        frame.slice(start, size) for start, size in zip((sizes.cumsum() - sizes).tolist(), sizes.tolist(), strict=True)
    ]
