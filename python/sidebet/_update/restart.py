"""Choosing some of a monitor's series, and beginning their tests again."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from .._base.arrays import Array
from .._core import InputError
from .._schema.ids import is_among
from .batch import still_waiting
from .receive import carried
from .state import State


class Chosen(NamedTuple):
    """Some series under some rules."""

    positions: Array
    rule_names: list[str | None]

    @classmethod
    def of(cls, state: State, ids: Any, model: str | None) -> Self:
        """The series that `ids` names, or all. A `model` narrows them to its own series or its own rule."""
        mapping = state.plan.mapping
        rule_names = list(state.records)
        if ids is None:
            is_chosen = np.ones(len(state), bool)
        else:
            is_chosen = is_among(state.series[list(mapping.series)], ids, strict=True)
        if model is None:
            return cls(np.flatnonzero(is_chosen), rule_names)

        column = mapping.model
        models = pl.Series(rule_names, dtype=pl.String) if column is None else state.series[column].cast(pl.String)
        if not isinstance(model, str) or model not in models:
            raise InputError(f"model must be one of {models.unique().sort().to_list()}, got {model!r}")
        if column is None:
            return cls(np.flatnonzero(is_chosen), [model])
        return cls(np.flatnonzero(is_chosen & (models == model).to_numpy()), rule_names)

    @property
    def alarms(self) -> pl.Expr:
        """Whether an announced alarm is of these series and rules."""
        is_of_series = pl.col("position").is_in(pl.Series(self.positions).implode())
        return is_of_series & pl.col("rule_name").is_in(self.rule_names, nulls_equal=True)


def restarted(state: State, chosen: Chosen, *, forget: bool) -> State:
    """Drop the evidence, alarms and waiting forecasts of some series. With `forget`, also how far they had got."""
    positions, rule_names = chosen
    mapping = state.plan.mapping
    has_every_rule = len(rule_names) == len(state.records)
    if forget and not has_every_rule:
        raise InputError("forget=True cannot go with one of several models that share their rows")

    def without(rows: pl.DataFrame) -> pl.DataFrame:
        is_kept = ~np.isin(state.owners(rows), positions)
        if has_every_rule:
            return rows.filter(is_kept)
        forecasts = {column for name in rule_names for column in mapping.models[name].values()}
        return rows.with_columns(pl.when(pl.Series(is_kept)).then(column) for column in forecasts)

    waiting = without(state.waiting)
    left_out = carried(state)
    left_out["dropped by a restart"] += state.waiting.height - waiting.height
    left_out += still_waiting(waiting[mapping.outcome])
    members = state.traits.members
    whole_fleets = np.setdiff1d(members, np.delete(members, positions))

    cleared = state
    for name in rule_names:
        cleared = cleared.changed(name, positions, lambda _, records: records.fill(0))
    return replace(
        cleared,
        recent=state.recent.without(positions) if forget else state.recent,
        fleets=state.fleets.restarted(state.plan, rule_names, whole_fleets, forget=forget),
        waiting=waiting,
        history=without(state.history),
        alarms=state.alarms.filter(~chosen.alarms),
        row_counts=replace(state.row_counts, left_out=left_out),
    )
