"""Tables of counts that have no row where the count was 0.

Testing only the rows that are there would reject a perfect forecaster, since their outcomes are picked for being high.
"""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._base.columns import to_floats
from .._base.outputs import quantiles_among
from .._core import InputError
from .._schema.keys import restore_times, to_ticks
from .._schema.mapping import ColumnMap
from .._schema.request import ColumnRequest
from .table import Table

#: It takes this many zeros that were to be expected, and as many gaps, to say that zeros are being left out.
_ENOUGH = 10
#: Outcomes that are looked at first. Most tables show a 0 or a fraction among them.
_GLANCE = 256
#: Sales may be negative now and then. Outcomes that are negative more often than this are no counts.
_MOST_RETURNS = 0.25
#: With this many series, a time that none of them has is taken to be no part of the calendar.
_MANY_SERIES = 10
#: Times that fill less than this share of a regular grid are not on a calendar.
_LEAST_FILLED = 0.02
_SHORTEST_MONTH = np.timedelta64(28, "D")


@dataclass(frozen=True)
class Gaps:
    """What the rows so far show of whether zeros are left out."""

    #: Whether an outcome has been 0 or has had a fraction, or many at once were negative. Then they are not.
    is_ruled_out: bool = False
    #: The outcomes of 1 and of 2.
    ones: int = 0
    twos: int = 0
    #: The least number of zeros that the forecasts foresaw.
    foreseen: float = 0.0
    #: The times of the calendar that are lacking in the series that come near 0.
    absent: int = 0
    #: The outcomes below 0, and all the rows.
    negatives: int = 0
    rows: int = 0

    def __add__(self, other: Self) -> Self:
        sums = (own + added for own, added in zip(astuple(self)[1:], astuple(other)[1:], strict=True))
        return type(self)(self.is_ruled_out or other.is_ruled_out, *sums)

    @property
    def expected_zeros(self) -> float:
        """Any mixture of Poisson counts has about as many zeros as Chao's estimate from its ones and twos, or more."""
        return max(self.foreseen, self.ones * (self.ones - 1) / (2 * (self.twos + 1)))

    @classmethod
    def of(
        cls,
        request: ColumnRequest,
        mapping: ColumnMap,
        table: Table,
        is_new: Array | None = None,
        past: Array | None = None,
    ) -> Self:
        """Those of a table's rows, or of the ones for which `is_new`. `past` has each series' latest earlier time."""
        if request.missing == "skip" or not request.may_be_counts or _has_no_counts(mapping):
            return cls()
        column = table.frame[mapping.outcome]
        if _rules_out(to_floats(column.head(_GLANCE), "the outcome")):
            return cls(is_ruled_out=True)
        if not _goes_down_to(column, 2) and not any(
            _goes_down_to(table.frame[name], 0.5) for name in mapping.forecasts
        ):
            return cls(rows=len(column) if is_new is None else int(is_new.sum()))
        outcomes = to_floats(column, "the outcome")
        if _rules_out(outcomes):
            return cls(is_ruled_out=True)
        is_used = table.are_first_copies() if is_new is None else is_new
        signs = cls(negatives=int((is_used & (outcomes < 0)).sum()), rows=int(is_used.sum()))
        chances = np.where(is_used, _chances_of_zero(table.frame, mapping), 0)
        ones = is_used & (outcomes == 1)
        twos = is_used & (outcomes == 2)
        is_near_zero = ones | twos | (chances > 0)
        if not is_near_zero.any():
            return signs
        if request.skips_missing:
            is_used = is_used & ~np.isnan(outcomes)
        absent = _absent(table, is_used, is_near_zero, past)
        return replace(signs, ones=int(ones.sum()), twos=int(twos.sum()), foreseen=float(chances.sum()), absent=absent)

    def check(self, request: ColumnRequest, mapping: ColumnMap) -> None:
        are_no_counts = self.is_ruled_out or self.negatives > _MOST_RETURNS * self.rows
        if are_no_counts or request.missing == "skip" or min(self.expected_zeros, self.absent) < _ENOUGH:
            return
        raise InputError(
            f"column {mapping.outcome!r} holds counts that are never 0, where {self.expected_zeros:,.0f} zeros or more "
            f"were to be expected, and their series lack {self.absent:,} times of the calendar. Leaving out zeros "
            "makes right forecasts look too low. If a gap means a count of 0, give the forecasts of every time, with "
            "the outcomes in actuals=, and pass missing='zero'. If gaps have nothing to do with the outcome, as on "
            "closed days, pass missing='skip'"
        )


def _has_no_counts(mapping: ColumnMap) -> bool:
    return bool(mapping.classes) or mapping.has_events


def _chances_of_zero(frame: pl.DataFrame, mapping: ColumnMap) -> Array:
    """For each row, the highest level whose forecast rounds to 0."""
    chances = np.zeros(frame.height)
    for outputs in mapping.models.values():
        for level, name in quantiles_among(outputs).items():
            is_zero = np.abs(to_floats(frame[name], "a forecast")) < 0.5
            chances[is_zero] = np.maximum(chances[is_zero], level)
    return chances


def _goes_down_to(column: pl.Series, bound: float) -> bool:
    """One quick pass, which spares large counts all the others."""
    least = column.min()
    return not isinstance(least, int | float) or not least > bound


def _rules_out(outcomes: Array) -> bool:
    are_signed = (outcomes < 0).sum() >= max(_ENOUGH, _MOST_RETURNS * len(outcomes))
    return bool(are_signed or ((outcomes == 0) | (np.floor(outcomes) < outcomes)).any())


def _absent(table: Table, is_used: Array, is_near_zero: Array, past: Array | None) -> int:
    """How many times of the calendar lie between the rows in use, in the series that come near 0."""
    times = table.frame[table.keys.time]
    ticks = to_ticks(times)
    owners = table.spread(np.arange(len(table)))
    is_chosen = is_used & np.isin(owners, owners[is_near_zero])
    rows = pl.DataFrame({"series": owners[is_chosen], "time": ticks[is_chosen].astype(np.int64)})
    known = pl.Series(ticks).unique().cast(pl.Int64).to_numpy()
    if past is not None:
        rows = pl.concat([rows, pl.DataFrame({"series": np.arange(len(table)), "time": past})])
        known = np.concatenate([known, past])
    distinct = np.unique(known[known != NEVER])
    places = _places_in_calendar(distinct, times.dtype, len(table))
    if places is None:
        return 0
    rows = rows.filter(pl.col("time") != NEVER)
    rows = rows.with_columns(place=places[np.searchsorted(distinct, rows["time"].to_numpy())])
    place = pl.col("place")
    return int(rows.group_by("series").agg(place.max() - place.min() + 1 - place.n_unique())["place"].sum())


def _places_in_calendar(ticks: Array, dtype: pl.DataType, series: int) -> Array | None:
    """The position of each of these distinct times on a regular calendar, or None if they are on none."""
    if len(ticks) < 2:
        return None
    is_dated = dtype in (pl.Date, pl.Datetime)
    moments = ticks
    if is_dated:
        times = restore_times("", ticks, dtype)
        moments = (times.dt.replace_time_zone(None) if dtype == pl.Datetime else times).to_numpy()
        if np.diff(moments).min() >= _SHORTEST_MONTH and len(np.unique(moments.astype("M8[M]"))) == len(moments):
            moments = moments.astype("M8[M]").astype(np.int64)
            is_dated = False
    gaps = np.diff(moments).astype(np.int64)
    if not (gaps > 0).any():
        return None
    step = gaps[gaps > 0].min()
    offsets = (moments - moments[0]).astype(np.int64)
    size = offsets.max() // step + 1
    if (offsets % step).any() or len(ticks) < _LEAST_FILLED * size:
        return None
    if series >= _MANY_SERIES:
        return np.arange(len(ticks))
    is_open = np.ones(size, bool)
    if is_dated:
        # A weekday or a time of day that never occurs is no part of the calendar.
        grid = (moments[0].astype(np.int64) + np.arange(size) * step).astype(moments.dtype)
        days = grid.astype("M8[D]")
        for cycle in days.astype(np.int64) % 7, grid - days:
            is_open &= np.isin(cycle, cycle[offsets // step])
    return np.asarray(is_open.cumsum()[offsets // step])
