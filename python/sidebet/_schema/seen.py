"""The last time that something was fitted on, so that it is tested only on later ones."""

from datetime import date, datetime

import polars as pl

from .._base.checks import Moment
from .._core import InputError
from .keys import Keys, cast_key, common_type, to_ticks


def latest_moment(times: pl.Series) -> Moment:
    last = times.max()
    return last.isoformat() if isinstance(last, date) else int(to_ticks(times).max())


def refuse_seen(frame: pl.DataFrame, keys: Keys, last: Moment, what: str, advice: str = "") -> None:
    """Raise if any row is no later than `last`, up to which `what` was fitted."""
    if frame.is_empty():
        return
    times = frame[keys.time]
    if isinstance(last, int):
        limit, times = pl.Series([last]), times if times.dtype in (pl.Date, pl.Datetime) else times.to_physical()
    elif len(last) <= len("2024-03-02"):
        limit, times = pl.Series([date.fromisoformat(last)]), times.dt.date() if times.dtype == pl.Datetime else times
    else:
        limit = pl.Series([datetime.fromisoformat(last)])
        times = times.dt.cast_time_unit("us") if times.dtype == pl.Datetime else times
    dtype = common_type(times, limit, f"column {keys.time!r} and the last time that {what} saw")
    if (is_seen := cast_key(times, dtype) <= cast_key(limit, dtype)).any():
        raise InputError(
            f"{what} saw outcomes up to {last}, so it can be tested only on later ones, but the table has "
            f"{keys.place(frame, is_seen.arg_true()[0])}; leave out the {is_seen.sum():,} rows up to then{advice}"
        )
