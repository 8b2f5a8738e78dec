"""What an audit's result says about its fleets."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .. import _core
from .._core import InputError
from .._fleet import Ledger
from .._fleet.fleets import TOO_LARGE
from .._part import Part
from .._words import first_few, plural
from .rule import AuditRule, effect

if TYPE_CHECKING:
    from .result import AuditResult

#: A condition is named beside a fault of all rows only if its own is this many times as large.
_STANDS_OUT = 1.5


def ledgers(result: "AuditResult", part: Part[AuditRule]) -> dict[int, Ledger]:
    """Those of a model's fleets, by number. There are none if it has one series, or if they are too large."""
    if len(part) < 2 or (every := result._history.fleets().ledgers) is None:
        return {}
    return {number: every[part.slot][number] for number in np.unique(members(result, part)).tolist()}


def members(result: "AuditResult", part: Part[AuditRule]) -> np.ndarray[Any, Any]:
    return result._history.traits().members[part.positions]


def flagged(part: Part[AuditRule], own: dict[int, Ledger]) -> list[int]:
    chosen = _core.e_bh(np.array([ledger.standing[0] for ledger in own.values()], "f8"), part.rule.alpha)
    return [number for number, is_chosen in zip(own, chosen, strict=True) if is_chosen]


def with_group(result: "AuditResult", frame: pl.DataFrame) -> pl.DataFrame:
    """With the number in its column `fleet` replaced by the group, first, if there are groups."""
    group, rest = result.mapping.group, frame.drop("fleet")
    return rest if group is None else rest.insert_column(0, result._history.fleets().keys[group][frame["fleet"]])


def table(result: "AuditResult", part: Part[AuditRule]) -> pl.DataFrame:
    own, numbers = ledgers(result, part), members(result, part)
    if len(part) < 2:
        series = part.reports["series"]
        columns = [series["log_e"], series["p_value"], series["crossed_at"], part.flagged, series["n"]]
    elif not own:
        raise InputError(f"{TOO_LARGE}; take fewer at a time")
    else:
        log_e, peak = np.array([ledger.standing for ledger in own.values()]).T
        crossed = np.concatenate([ledger.crossed_at for ledger in own.values()])
        rows = [ledger.rows for ledger in own.values()]
        columns = [log_e, np.exp(-peak), crossed, np.isin(list(own), flagged(part, own)), np.array(rows)]
    fleets, sizes = np.unique(numbers, return_counts=True)
    frame = pl.DataFrame({"fleet": fleets, "series": sizes, "n": columns[4].astype(np.int64)}).with_columns(
        log_e=columns[0].copy(),
        p_value=columns[1].copy(),
        rejected_at=result._times("", columns[2]),
        flagged=columns[3],
    )
    frame = with_group(result, frame)
    return part.named(frame if result.mapping.group is None else frame.sort(frame.columns[0]))


def verdict(result: "AuditResult", part: Part[AuditRule]) -> Iterator[str]:
    own = ledgers(result, part)
    wrong = flagged(part, own)
    if result.mapping.group is not None and own:
        names = result._history.fleets().keys[result.mapping.group][wrong].sort()
        listed = f": {first_few(names.to_list())}" if wrong else ""
        yield f"Taken together, the series are wrong in {len(wrong):,} of {len(own):,} groups{listed}."
    elif own:
        (ledger,) = own.values()
        since = result._when(ledger.crossed_at[0])
        if wrong:
            yield f"Taken together, the series are wrong: the fleet was rejected at {since}."
        else:
            yield (
                f"The fleet was rejected at {since}, but its evidence has faded."
                if since
                else "No evidence against the fleet as a whole."
            )
    elif len(part) > 1:
        yield f"There is no fleet verdict: {TOO_LARGE.removesuffix(' for a verdict')}."
    if len(wrong) < len(own):
        yield from _handicaps(part, list(own.values()))


def _handicaps(part: Part[AuditRule], own: list[Ledger]) -> Iterator[str]:
    """Why a lack of evidence may mean little."""
    rows, total = sum(ledger.rows for ledger in own), int(part.reports["series"]["n"].sum())
    if lapses := max(int(ledger.lapses[0]) for ledger in own):
        yield (
            f"The fleet's evidence was set back by {plural(lapses, 'update')} with rows for dates that had closed. "
            "Send each date whole, or send its forecasts ahead."
        )
    elif 2 * rows < total:
        yield (
            f"Only {rows:,} of {total:,} rows count towards the fleet. "
            "Give series on different calendars different groups, and send each date whole."
        )


def cells(result: "AuditResult", part: Part[AuditRule], number: int, ledger: Ledger) -> pl.DataFrame:
    """A fleet's hits under every condition, with each date's mean as one row, and whether each shows a fault."""
    rule, levels = part.rule, np.array(part.rule.levels)
    directions = np.repeat(np.arange(len(rule.breadths)), rule.breadths)
    sizes = [1, *map(len, result._plan.labels.values())]
    codes = np.concatenate(
        [
            [*range(breadth - 1), breadth - 1 if size <= breadth else np.inf]
            for breadth, size in zip(rule.breadths, sizes, strict=True)
        ]
    )
    tallies = {
        "n": ledger.dates,
        "below": (ledger.edges[-1, :, 0] + ledger.dates * (levels + rule.tolerance)).round(9),
        "at_most": (ledger.edges[-1, :, 1] + ledger.dates * (levels - rule.tolerance)).round(9),
    }
    size = np.nan_to_num(effect(tallies, levels))
    stands_out = (directions == 0)[:, None] | (np.abs(size) > _STANDS_OUT * np.sign(size) * size[:, :1])
    stream, cell, test = np.indices(size.shape).reshape(3, -1)
    columns = {
        **{name: values.astype("f8") for name, values in tallies.items()},
        "rows": ledger.counts[-1, :, 0],
        "sign": np.sign(size),
        "excess": np.abs(size) * ledger.counts[-1, :, 0],
        "is_fault": stands_out & (size != 0) & (ledger.log_e >= -math.log(rule.alpha)),
    }
    where = {
        "stream": stream,
        "test": test,
        "direction": directions[cell],
        "code": np.where(cell, codes[cell], np.nan).astype("f4"),
    }
    frame = pl.DataFrame(where | {name: values.ravel() for name, values in columns.items()})
    # One side of a number is mostly the mirror of the other, so only the one that is further off is named.
    is_number = pl.Series([False, *(not feature.levels for feature in rule.features)])[frame["direction"]]
    surprise = (
        (pl.col("excess") ** 2 / pl.col("rows").clip(1))
        .rank("ordinal", descending=True)
        .over("stream", "test", "direction")
    )
    frame = frame.with_columns(is_fault=pl.col("is_fault") & (~is_number | (surprise == 1)))
    return frame.filter(pl.col("rows") > 0).with_columns(fleet=pl.lit(number, pl.UInt32))
