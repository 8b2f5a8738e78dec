"""From a row per level or draw to a row per forecast, and from draws to quantiles."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.columns import checked_numbers
from ..._core import InputError
from ..keys import Keys, show
from ..row_counts import RowCounts

#: With too few draws, no order statistic is near enough to a level to stand for it.
_MOST_SLACK = 0.05


def spread(
    frame: pl.DataFrame, position: str, value: str, names: Sequence[str], keys: Keys, row_counts: RowCounts
) -> pl.DataFrame:
    """Put each `value` in the column that `position` says. Rows that agree in everything else become one."""
    others = frame.drop(position, value)
    groups = others.with_row_index("(row)").group_by(others.columns, maintain_order=True).agg("(row)")
    rows = np.empty(frame.height, np.int64)
    rows[groups["(row)"].explode().drop_nulls().to_numpy()] = np.repeat(
        np.arange(groups.height), groups["(row)"].list.len().to_numpy()
    )
    cells = frame[position].to_numpy() * groups.height + rows
    values = _floats(frame[value], "a forecast")
    matrix, filled = (
        np.full(len(names) * groups.height, np.nan, values.dtype),
        np.zeros(len(names) * groups.height, bool),
    )
    matrix[cells], filled[cells] = values, True
    if repeated := frame.height - int(filled.sum()):
        kept = matrix[cells]
        for row in np.flatnonzero((kept != values) & ~(np.isnan(kept) & np.isnan(values)))[:1].tolist():
            raise keys.conflict(names[frame[position][row]], frame, row, values[row], kept[row])
        row_counts.left_out["repeated"] += repeated
    return groups.drop("(row)").with_columns(map(pl.Series, names, matrix.reshape(len(names), -1), strict=True))


def gather_draws(frame: pl.DataFrame, label: str, value: str, keys: Keys, row_counts: RowCounts) -> pl.DataFrame:
    """Make `value` a list of each forecast's draws."""
    frame = row_counts.keep(frame, frame.select(pl.struct(pl.all()).is_first_distinct()).to_series(), "repeated")
    draws = frame.drop(value)
    if (clash := draws.is_duplicated()).any():
        pair = frame.join(draws.filter(clash).head(1), on=draws.columns, nulls_equal=True)
        raise keys.conflict(f"{value} of {label} {show(pair[label][0])}", pair, 0, *pair[value].head(2))
    return frame.group_by(draws.drop(label).columns, maintain_order=True).agg(value)


def order_statistics(draws: pl.DataFrame, names: Mapping[float, str]) -> tuple[list[pl.Series], float]:
    """The draw that stands for each level, and the furthest that its exact level is from the one asked for.

    An outcome from the same distribution as m draws is below the k-th with probability k / (m + 1). An
    interpolated quantile has no such property, and would be rejected in the end. A row that lacks a draw has no
    forecast.
    """
    values, counts = _flattened(draws)
    starts, found, slack = np.cumsum(counts) - counts, np.full((len(names), len(counts)), np.nan, values.dtype), 0.0
    levels, by_count = np.array(list(names)), np.argsort(counts, kind="stable")
    for rows in np.split(by_count, np.flatnonzero(np.diff(counts[by_count])) + 1):
        if not len(rows) or not (count := int(counts[rows[0]])):
            continue
        ranks = np.round((count + 1) * levels).clip(1, count).astype(int)
        gaps = np.abs(ranks / (count + 1) - levels)
        if (slack := max(slack, float(gaps.max()))) > _MOST_SLACK:
            level = levels[gaps.argmax()]
            raise InputError(f"row {rows[0]} has {count} draws of {draws.columns[0]!r}, too few to test level {level}")
        matrix = (
            values.reshape(-1, count) if len(rows) == len(counts) else values[starts[rows, None] + np.arange(count)]
        )
        matrix = np.sort(matrix)
        found[:, rows] = np.where(np.isnan(matrix[:, -1]), np.nan, matrix[:, ranks - 1].T)
    return list(map(pl.Series, names.values(), found, strict=True)), slack


def _flattened(draws: pl.DataFrame) -> tuple[Array, Array]:
    """The draws of each row in turn, and how many each has."""
    first = draws.to_series()
    if draws.width > 1 or first.dtype not in (pl.List, pl.Array):
        columns = [_floats(column, "a draw") for column in draws]
        return np.column_stack(columns).ravel(), np.full(draws.height, draws.width)
    lists = first.arr.to_list() if first.dtype == pl.Array else first
    counts = lists.list.len().fill_null(0).cast(pl.Int64)
    return _floats(lists.filter(counts > 0).explode(), "a draw"), counts.to_numpy()


def _floats(column: pl.Series, role: str) -> Array:
    checked_numbers(column, role)
    return column.cast(pl.Float32 if column.dtype == pl.Float32 else pl.Float64).to_numpy()
