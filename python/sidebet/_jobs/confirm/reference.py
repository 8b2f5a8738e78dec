"""A table of earlier outcomes, reduced to a few order statistics of each series' residuals.

The core picks those and ranks new residuals among them: see `cells.rs` and `ranks.rs` in `src/confirm`. Any fixed way
of working out residuals is valid, so that is done here.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from ... import _core
from ..._base.arrays import NEVER, Array
from ..._base.codec import saved_as
from ..._base.columns import key_texts, to_floats
from ..._base.engine import Residuals
from ..._core import InputError
from ..._read.cells import Kind
from ..._read.input import open_table
from ..._read.piece import Tabular, folded
from ..._schema.keys import check_times, to_ticks
from ..._schema.mapping import ColumnMap
from ..._schema.request import ColumnRequest
from ..._schema.roles import recognise
from ...corrections import LabelShift, MeanShift
from ...sources import Gamma, Normal, Source, StudentT
from .rows import Rows, parameters
from .rule import PLACEMENT, Predictives

MOST_SERIES = 1_000_000


@saved_as("reference")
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
        low, high = _residual_ranges(frame, mapping, source)
        times = _moments(frame[mapping.time]) if mapping.time else np.full(frame.height, NEVER)
        rows = pl.DataFrame({"key": key_texts(frame, mapping.series), "time": times, "low": low, "high": high})
        rows = rows.drop_nans()
        if rows.is_empty():
            raise InputError("the reference has no row with an outcome and the source's parameters")
        series = rows.group_by("key").agg(pl.len(), pl.max("time")).sort("key")
        if series.height > MOST_SERIES:
            raise InputError(
                f"a reference may have {MOST_SERIES:,} series, got {series.height:,}; take fewer at a time"
            )
        residuals = _residuals(series["key"], rows["key"], *(rows[name].to_numpy() for name in ("time", "low", "high")))
        edges, ties = _core.reference_cells(residuals, seed)
        return cls(
            keys=tuple(series["key"]) if mapping.series else (),
            rows=series["len"].to_numpy().astype(np.int64),
            last=series["time"].to_numpy(),
            edges=edges.reshape(series.height, -1),
            ties=ties.reshape(series.height, -1),
        )

    @cached_property
    def _keys(self) -> pl.Series:
        return pl.Series(self.keys, dtype=pl.String)

    def placement(self, frame: pl.DataFrame, mapping: ColumnMap, source: Source, seed: int) -> list[pl.Series]:
        """The columns that place each row's residual among those of its series' reference."""
        keys = key_texts(frame, mapping.keys.series)
        distinct = keys.unique()
        times = _moments(frame[mapping.time])
        residuals = _residuals(distinct, keys, times, *_residual_ranges(frame, mapping, source))
        if self.keys:
            positions = distinct.cast(pl.Enum(self._keys), strict=False).to_physical()
            own = positions.cast(pl.Int64).fill_null(-1).to_numpy()
        else:
            own = np.zeros(len(distinct), np.int64)

        by_row = own[residuals.series]
        is_unfit = (by_row < 0) | (times <= self.last[by_row])
        if is_unfit.any():
            row = int(is_unfit.argmax())
            if by_row[row] < 0:
                fault = "none; without its series columns it serves all"
            else:
                fault = "one that is no earlier; if its times are on another clock, leave their column out"
            place = mapping.keys.place(frame, row)
            raise InputError(f"the reference must hold earlier outcomes of each series, but for {place} it has {fault}")
        cells = self.rows[own].astype(np.uint64), self.edges[own].ravel(), self.ties[own].ravel()
        columns = _core.reference_places(residuals, seed, *cells)
        return [pl.Series(f"({name})", column) for name, column in zip(PLACEMENT, columns, strict=True)]


def earlier_rows(request: ColumnRequest, reference: Tabular, source: Source) -> tuple[pl.DataFrame, ColumnMap]:
    """The checked rows of a reference, and those of its keys that it has. It needs none."""
    table = open_table("the reference", reference, request.files)
    no_change = MeanShift(0) if isinstance(source, StudentT) else LabelShift(0)
    plain = Predictives(source, no_change)
    found = recognise(
        request.keys, table, None, None, is_named=request.is_named, forecasts=(), prefixes=[], inputs=plain.columns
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
    Rows(frame, source, plain.correction).evaluate(to_floats(frame[found.outcome], "the outcome"))
    for name in times:
        check_times(frame[name])
    has_origins = len(times) > 1 and frame.n_unique([*series, *times]) > frame.n_unique([*series, mapping.time])
    if has_origins or any(frame[name].n_unique() > 1 for name in horizons):
        raise InputError("the reference has forecasts of several horizons; keep only those of one step ahead")
    # Without the series, rows that look alike may be of different ones.
    if series and mapping.time:
        frame = frame.unique()
        if (clash := frame[[*series, mapping.time]].is_duplicated()).any():
            raise InputError(f"the reference has different rows for {mapping.keys.place(frame, clash.arg_true()[0])}")
    return frame, mapping


def _residuals(distinct: pl.Series, keys: pl.Series, times: Array, low: Array, high: Array) -> Residuals:
    """Rows with these keys, which are among the `distinct` ones, as the core takes them."""
    series = keys.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32).to_numpy()
    return Residuals(distinct.to_list(), series, times, np.ascontiguousarray(low), np.ascontiguousarray(high))


def _residual_ranges(frame: pl.DataFrame, mapping: ColumnMap, source: Source) -> tuple[Array, Array]:
    """Standard scores for a normal source. Otherwise the distribution function just below the outcome and at it."""
    outcomes = to_floats(frame[mapping.outcome], "the outcome")
    values = parameters(frame, frame.height, source)
    with np.errstate(all="ignore"):
        if isinstance(source, Normal):
            scores = (outcomes - values["mean"]) / values["sd"]
            return scores, scores
        from scipy import stats

        law = source.law(stats, values)
        high = law.cdf(outcomes)
        return high if isinstance(source, Gamma | StudentT) else law.cdf(np.ceil(outcomes) - 1), high


def _moments(times: pl.Series) -> Array:
    return to_ticks(times.dt.epoch("us") if times.dtype in (pl.Date, pl.Datetime) else times).astype(np.int64)
