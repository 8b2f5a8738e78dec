"""A table of earlier outcomes, reduced to a few order statistics of each series' residuals.

The core ranks new residuals among them: see `src/correction/ranks.rs`. Every draw that it needs is a hash of the seed,
the series and the row, so that results do not depend on batches, the order of rows or other series.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import xxhash

from .. import _tables
from .._core import CELLS, InputError
from .._engine import NEVER, Array
from .._layouts import ColumnMap, recognise
from .._plan import Options
from .._read import Kind, Tabular, folded, open_table
from ..corrections import LabelShift
from ..sources import Gamma, Normal, Source
from .rows import Rows, parameters
from .rule import Comparison

MOST_SERIES = 1_000_000
#: The cells are equally wide in normal scores, and the outermost begin this far out.
_REACH = 3.0
_SMOOTHING, _TIE, _WITHIN = range(3)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reference:
    #: The key of each series as text. Empty if all share one reference.
    keys: tuple[str, ...]
    #: By series: its rows, the last of their times in microseconds or as it came, and the edges of its cells.
    rows: Array
    last: Array
    edges: Array
    #: The draws that break ties with each edge.
    ties: Array

    def __post_init__(self) -> None:
        for name in "rows", "last", "edges", "ties":  # Short ones are saved as lists.
            object.__setattr__(self, name, np.asarray(getattr(self, name)))

    def __repr__(self) -> str:
        return f"a reference of {self.rows.sum():,} rows"

    @classmethod
    def of(cls, frame: pl.DataFrame, mapping: ColumnMap, source: Source, seed: int) -> Self:
        low, high = _residuals(frame, mapping, source)
        times = _moments(frame[mapping.time]) if mapping.time else np.full(frame.height, NEVER)
        keys = _tables.key_texts(frame, mapping.series)
        rows = (
            pl.DataFrame({"key": keys, "low": low, "high": high, "time": times}).drop_nans().sort("key", "low", "high")
        )
        if rows.is_empty():
            raise InputError("the reference has no row with an outcome and the source's parameters")
        series = rows.group_by("key", maintain_order=True).agg(pl.len(), pl.max("time"))
        if series.height > MOST_SERIES:
            raise InputError(
                f"a reference may have {MOST_SERIES:,} series, got {series.height:,}; take fewer at a time"
            )
        counts = series["len"].to_numpy().astype(np.int64)
        starts, owners = counts.cumsum() - counts, np.repeat(np.arange(len(counts)), counts)
        # Counting down from -2^62 keeps these draws apart from those of rows that are tested.
        draws = _Draws(np.repeat(_hashes(series["key"], seed), counts), starts[owners] - np.arange(len(owners)) - 2**62)
        values, ties = _smoothed(rows["low"].to_numpy(), rows["high"].to_numpy(), draws), draws.of(_TIE)
        order = pl.DataFrame({"a": owners, "b": values, "c": ties}).with_row_index().sort(*"abc")["index"].to_numpy()
        chosen = order[starts[:, None] + _cuts(counts[:, None], np.arange(1, CELLS)) - 1]
        names = tuple(series["key"]) if mapping.series else ()
        return cls(
            keys=names, rows=counts, last=series["time"].to_numpy(), edges=values[chosen] + 0.0, ties=ties[chosen]
        )

    @cached_property
    def _keys(self) -> pl.Series:
        return pl.Series(self.keys, dtype=pl.String)

    def columns(self, frame: pl.DataFrame, mapping: ColumnMap, source: Source, seed: int) -> list[pl.Series]:
        """Those of `Reference` in the crate."""
        keys, times = _tables.key_texts(frame, mapping.keys.series), _moments(frame[mapping.time])
        distinct = keys.unique()
        series, owners = (
            keys.replace_strict(distinct, range(len(distinct)), return_dtype=pl.Int64),
            np.zeros(len(keys), int),
        )
        if self.keys:
            found = distinct.replace_strict(self._keys, range(len(self.keys)), default=-1, return_dtype=pl.Int64)
            owners = found.to_numpy()[series.to_numpy()]
        for row in np.flatnonzero((owners < 0) | (times <= self.last[owners]))[:1].tolist():
            place = mapping.keys.place(frame, row)
            raise InputError(
                f"the reference must hold earlier outcomes of each series, but for {place} it has "
                + (
                    "none; without its series columns it serves all"
                    if owners[row] < 0
                    else "one that is no earlier; if its times are on another clock, leave their column out"
                )
            )
        draws = _Draws(_hashes(distinct, seed)[series.to_numpy()], times)
        values, ties, cells = (
            _smoothed(*_residuals(frame, mapping, source), draws),
            draws.of(_TIE),
            np.zeros(len(keys), int),
        )
        for step in 2 ** np.arange(CELLS.bit_length() - 1)[::-1]:
            edge = owners * (CELLS - 1) + cells + step - 1
            edges = self.edges.ravel()[edge]
            is_above, tied = values > edges, np.flatnonzero(values == edges)
            is_above[tied] = ties[tied] > self.ties.ravel()[edge[tied]]
            cells += step * is_above
        cuts, within = _cuts(self.rows[:, None], np.arange(CELLS + 1)), draws.of(_WITHIN)
        below, above = cuts[owners, cells], cuts[owners, cells + 1]
        columns = {
            "cell": cells,
            "draw": within,
            "position": below + within * (above - below),
            "gaps": self.rows[owners] + 1,
        }
        return [pl.Series(f"({name})", np.where(np.isnan(values), np.nan, one)) for name, one in columns.items()]


def earlier_rows(options: Options, reference: Tabular, source: Source) -> tuple[pl.DataFrame, ColumnMap]:
    """The checked rows of a reference, and those of its keys that it has. It needs none."""
    table, plain = open_table("the reference", reference, options), Comparison(source, LabelShift(0))
    found = recognise(
        options, table, None, None, is_named=options.is_named, forecasts=(), prefixes=[], inputs=plain.columns
    )
    if not found.outcome:
        raise InputError("no column of the reference was recognised as the outcome; pass outcome=")
    series = found.keys.series if any(name in table for name in found.keys.series) else ()
    mapping = ColumnMap(outcome=found.outcome, time=found.time if found.time in table else "", series=series)
    horizons = [name for name in table.names if name == found.horizon or folded(name) == "horizon"]
    times = [name for name in (mapping.time, found.origin) if name and name in table]
    keys: dict[str, Kind] = {**dict.fromkeys([*series, *horizons], "label"), **dict.fromkeys(times, "time")}
    frame = table.pick({**dict.fromkeys([found.outcome, *plain.columns], "number"), **keys}, keys)
    if frame.is_empty():
        raise InputError("the reference has no rows")
    mapping.keys.check(frame)
    Rows(frame, source, plain.correction).evaluate(_tables.floats(frame[found.outcome], "the outcome"))
    for name in times:
        _tables.check_times(frame[name])
    has_origins = len(times) > 1 and frame.n_unique([*series, *times]) > frame.n_unique([*series, mapping.time])
    if has_origins or any(frame[name].n_unique() > 1 for name in horizons):
        raise InputError("the reference has forecasts of several horizons; keep only those of one step ahead")
    # Without the series, rows that look alike may be of different ones.
    if series and mapping.time:
        frame = frame.unique()
        if (clash := frame[[*series, mapping.time]].is_duplicated()).any():
            raise InputError(f"the reference has different rows for {mapping.keys.place(frame, clash.arg_true()[0])}")
    return frame, mapping


def _cuts(rows: Array, cells: Array) -> Array:
    """How many of the gaps between a reference's residuals lie below each cell."""
    from scipy.special import ndtr

    inner = np.round((rows + 1) * ndtr(_REACH * (cells - CELLS / 2) / (CELLS / 2 - 1))).clip(1, rows)
    return np.where(cells == 0, 0, np.where(cells == CELLS, rows + 1, inner)).astype(np.int64)


def _residuals(frame: pl.DataFrame, mapping: ColumnMap, source: Source) -> tuple[Array, Array]:
    """Standard scores for a normal source. Otherwise the distribution function just below the outcome and at it."""
    outcomes, values = _tables.floats(frame[mapping.outcome], "the outcome"), parameters(frame, frame.height, source)
    with np.errstate(all="ignore"):
        if isinstance(source, Normal):
            scores = (outcomes - values["mean"]) / values["sd"]
            return scores, scores
        from scipy import stats

        law = source._law(stats, values)
        high = law.cdf(outcomes)
        return high if isinstance(source, Gamma) else law.cdf(np.ceil(outcomes) - 1), high


def _moments(times: pl.Series) -> Array:
    return _tables.ticks(times.dt.epoch("us") if times.dtype in (pl.Date, pl.Datetime) else times).astype(np.int64)


def _hashes(keys: pl.Series, seed: int) -> Array:
    return np.array([xxhash.xxh3_64_intdigest(key.encode(), seed) for key in keys], np.uint64)


class _Draws:
    """Independent uniform draws for each row, by SplitMix64."""

    def __init__(self, series: Array, counters: Array) -> None:
        self._states = _mixed(series + _mixed(counters.astype(np.uint64)))

    def of(self, purpose: int) -> Array:
        bits = _mixed(self._states + np.uint64((purpose + 1) * 0x9E3779B97F4A7C15 % 2**64))
        return np.asarray(((bits >> np.uint64(12)) + 0.5) / 2**52)


def _mixed(words: Array) -> Array:
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(words ^ words >> np.uint64(31))


def _smoothed(low: Array, high: Array, draws: _Draws) -> Array:
    return low if np.array_equal(low, high, equal_nan=True) else low + draws.of(_SMOOTHING) * (high - low)
