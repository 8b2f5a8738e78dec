"""The evidence about chosen series over time, which comes from playing their rows again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._core import InputError
from .._schema.ids import keys_named_by, unknown_series
from .model import AnyModel


class Paths(NamedTuple):
    """What a plot shows of one series."""

    times: pl.Series
    #: By its label: each path of `log_e`.
    lines: Mapping[str, Array]
    #: Whether falling to log(alpha) decides something too.
    has_lower_boundary: bool = False


#: Gives the paths of one of a model's series.
PathsOf = Callable[[Any, int], Paths]


def traced(model: AnyModel, series: int, *parts: str) -> tuple[pl.Series, Array]:
    """The times of one series, and a row for each with the `log_e` of each of those parts of its report."""
    _, times, log_e = model.rule.trace(model.rows(np.array([series])), *parts)
    return model.plan.times(times, model.plan.mapping.time), log_e.reshape(-1, len(parts))


def paths_table(models: Sequence[AnyModel], ids: Any, part: str) -> pl.DataFrame:
    """The `log_e` of one part of the reports after each time."""
    first = models[0]
    parts = [name for name in first.axes if "log_e" in (first.rule.report[name].base.names or ())]
    if part not in parts:
        raise InputError(f"of must be one of {parts}, got {part!r}")
    frames = []
    for model, chosen in named_series(models, ids):
        series, ticks, log_e = model.rule.trace(model.rows(chosen), part)
        records_each = len(log_e) // max(len(ticks), 1)
        columns = {model.plan.mapping.time: model.plan.times(np.repeat(ticks, records_each)), "log_e": log_e}
        frames.append(model.table(chosen[series], part, columns))
    return pl.concat(frames)


def named_series(models: Sequence[AnyModel], ids: Any) -> list[tuple[AnyModel, Array]]:
    """The series that `ids` names, for each model that has any of them."""
    first = models[0].keys
    if not first.width and ids is None:
        return [(model, np.zeros(1, np.int64)) for model in models]
    wanted = keys_named_by(ids, first)
    positions = [{key: position for position, key in enumerate(model.keys.iter_rows())} for model in models]
    for key in wanted:
        if not any(key in own for own in positions):
            raise unknown_series(key, first)
    found = []
    for model, own in zip(models, positions, strict=True):
        chosen = [own[key] for key in wanted if key in own]
        if chosen or not wanted:
            found.append((model, np.array(chosen, np.int64)))
    return found
