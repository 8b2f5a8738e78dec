"""Tables of outcomes that are more than a row per series and time: with a column per series, or with versions."""

import math

import polars as pl

from .._base.columns import key_texts, plain_text, to_floats
from .._read.cells import Kind
from .._read.input import Input
from .._read.piece import folded
from .layouts import catalogue
from .mapping import ColumnMap
from .request import KeyOptions
from .roles import STACKED, Free, counterparts

#: The column of a hub's outcomes that says when each value was published.
AS_OF = "as_of"
#: Fewer versions than this say nothing about how soon outcomes come.
_FEWEST_VERSIONS = 3
#: A revision matters if it is over this share of its series' mean change in a step.
_MATERIAL = 0.2
#: The lag covers this share of outcomes, up to the most steps. Any later are restatements of history.
_COVERED = 0.75
_MOST_STEPS = 12


def with_a_row_per_series(options: KeyOptions, table: Input, actuals: Input | None) -> Input | None:
    """The actuals as they are, unless they have a column for each series of the table."""
    if actuals is None:
        return None
    keys = options.series_columns() or Free(table, [options.time]).all(*catalogue.SERIES)
    free = Free(actuals, [])
    has_outcome = options.outcome in actuals.names or any(folded(name) in catalogue.OUTCOME for name in actuals.names)
    if len(keys) != 1 or keys[0] not in table or keys[0] in actuals or has_outcome or free.all(*catalogue.SERIES):
        return actuals
    time = options.time if options.time and options.time in actuals else free.time(indexed=True)
    ids = table.pick({keys[0]: "label"})[keys[0]]
    known = set(plain_text(ids.unique()))
    names = [name for name in actuals.names if name != time]
    # A table on a cluster shows no rows here.
    if time is None or (known.isdisjoint(names) if known else len(names) < 2):
        return actuals

    kinds: dict[str, Kind] = {name: "number" if name in known else "feature" for name in names}
    wide = actuals.pick({time: "time", **kinds})
    names = [name for name in names if name in known or wide[name].dtype.is_numeric()]
    if ids.dtype.is_integer():
        names = [name for name in names if name.removeprefix("-").isdecimal()]
    outcome = options.outcome or STACKED[1]
    rows = wide.unpivot(names, index=time, variable_name=keys[0], value_name=outcome)
    return actuals.holding(rows)


def lag_of_versions(mapping: ColumnMap, table: Input, actuals: Input) -> int:
    """How many steps it takes most outcomes to be published and to settle, as far as their versions show."""
    on = counterparts(mapping, table, actuals)
    if AS_OF not in actuals or mapping.time not in on or mapping.outcome not in actuals:
        return 0
    time = on.pop(mapping.time)
    kinds: dict[str, Kind] = {**dict.fromkeys(on.values(), "label"), time: "time", AS_OF: "time"}
    rows = actuals.pick({**kinds, mapping.outcome: "number"})
    are_dated = all(rows[name].dtype in (pl.Date, pl.Datetime) for name in (time, AS_OF))
    if not are_dated or rows[AS_OF].n_unique() < _FEWEST_VERSIONS:
        return 0
    rows = pl.DataFrame(
        {
            "series": key_texts(rows, list(on.values())),
            "time": rows[time].dt.epoch("s"),
            "version": rows[AS_OF].dt.epoch("s"),
            "value": to_floats(rows[mapping.outcome], "the outcome"),
        },
        nan_to_null=True,
    ).drop_nulls()
    step = rows["time"].unique().sort().diff().median()
    if not isinstance(step, float):
        return 0
    waits = (_age_when_published(rows), _age_when_last_wrong(rows))
    longest = max(wait.quantile(_COVERED) or 0 for wait in waits)
    return min(math.ceil(longest / step), _MOST_STEPS)


def _age_when_published(rows: pl.DataFrame) -> pl.Series:
    """For each release that added to a series: how old its newest outcome was, in seconds."""
    firsts = rows.group_by("series", "time").agg(pl.min("version"))
    releases = firsts.group_by("series", "version").agg(pl.max("time"))
    return releases["version"] - releases["time"]


def _age_when_last_wrong(rows: pl.DataFrame) -> pl.Series:
    """For each outcome: its age in seconds at the last version that was materially off, or 0 if none was."""
    value = pl.col("value")
    finals = rows.group_by("series", "time").agg(final=value.sort_by("version").last()).sort("series", "time")
    finals = finals.with_columns(usual=pl.col("final").diff().abs().mean().over("series"))
    # The first release also has the history, which had settled long before.
    began = rows.filter(pl.col("version") == pl.min("version"))["time"].max()
    rows = rows.filter(pl.col("time") >= began).join(finals, ["series", "time"])
    is_off = (value - pl.col("final")).abs() > _MATERIAL * pl.col("usual")
    age = (pl.col("version") - pl.col("time")).filter(is_off).max().fill_null(0)
    return rows.group_by("series", "time").agg(age=age)["age"]
