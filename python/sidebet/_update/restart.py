"""Choosing some of a monitor's series, and beginning their tests again or ending them."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from .._base.arrays import NEVER, Array
from .._core import InputError
from .._panel.gaps import Gaps
from .._schema.ids import is_among
from .._schema.keys import cast_key, common_type, to_ticks
from .batch import Batch
from .fleet.calendar import Fleets
from .part import Part, find, new_standing
from .present import round_of
from .run import run_flush
from .settling import passed
from .state import IS_OF_FLEET, State
from .window.clock import Clock
from .window.order import POSITION
from .window.reasons import RESTARTED, RETIRED


class Chosen(NamedTuple):
    """Some series under some rules."""

    #: For each series of the state.
    is_chosen: Array
    rule_names: list[str | None]

    @classmethod
    def of(cls, state: State, ids: Any, model: str | None) -> Self:
        """The series that `ids` names, or all. A `model` narrows them to its own series or its own rule."""
        mapping = state.plan.mapping
        rule_names = list(state.plan.rules)
        if ids is None:
            is_chosen = np.ones(len(state), bool)
        else:
            is_chosen = is_among(state.series[list(mapping.series)], ids, strict=True)
        if model is None:
            return cls(is_chosen, rule_names)

        column = mapping.model
        models = pl.Series(rule_names, dtype=pl.String) if column is None else state.series[column].cast(pl.String)
        if not isinstance(model, str) or model not in models:
            raise InputError(f"model must be one of {models.unique().sort().to_list()}, got {model!r}")
        if column is None:
            return cls(is_chosen, [model])
        return cls(is_chosen & (models == model).to_numpy(), rule_names)

    def whole_fleets(self, state: State) -> Array:
        """The numbers of the fleets whose series are all chosen."""
        return np.setdiff1d(state.members, state.members[~self.is_chosen])

    def alarms(self, state: State) -> pl.Expr:
        """Whether an announced alarm is of these series or whole fleets, and of these rules."""
        numbers = (
            pl.Series(one).implode() for one in (self.whole_fleets(state).astype("i8"), np.flatnonzero(self.is_chosen))
        )
        is_of_fleet, is_of_series = (pl.col("position").is_in(own) for own in numbers)
        is_of_rule = pl.col("rule_name").is_in(self.rule_names, nulls_equal=True)
        return pl.when(IS_OF_FLEET).then(is_of_fleet).otherwise(is_of_series) & is_of_rule

    def need_every_rule(self, state: State, action: str) -> None:
        if len(self.rule_names) < len(state.plan.rules):
            raise InputError(f"{action} cannot go with one of several models that share their rows")


def restarted(state: State, chosen: Chosen, *, forget: bool) -> State:
    """Drop the evidence, alarms and earlier forecasts of some series. With `forget`, also how far they had got."""
    if forget:
        chosen.need_every_rule(state, "forget=True")
    has_every_rule = len(chosen.rule_names) == len(state.plan.rules)
    if not has_every_rule:
        # The other models need the rows of the window, which would bring back the forecasts of this one.
        state = run_flush(state.plan.job, state)
    counts: Counter[str] = Counter()
    parts = []
    for part, is_chosen in state.by_part(chosen.is_chosen):
        if is_chosen.any():
            batch = round_of(state, state.plan.threads).batch(part)
            if not has_every_rule:
                part = _without_forecasts(batch, is_chosen, chosen.rule_names)
            else:
                part = (
                    _forgotten(part, is_chosen) if forget else _without_earlier_rows(batch, is_chosen, state.clock.step)
                )
                counts[RESTARTED] += batch.window.height - part.rows.read().height
            part = _without_evidence(part, is_chosen, chosen.rule_names, state)
        parts.append(part)

    fleets = chosen.whole_fleets(state)
    is_fresh = has_every_rule and chosen.is_chosen.all()
    cutoffs = np.where(np.isin(np.arange(len(state.clock.cutoffs)), fleets) & forget, NEVER, state.clock.cutoffs)
    return replace(
        state,
        # With no evidence left, the plan is free to change again.
        parts=tuple(replace(part, records={}, origins=None) for part in parts) if is_fresh else tuple(parts),
        fleets=Fleets(state.fleets.keys)
        if is_fresh
        else state.fleets.restarted(state.plan, chosen.rule_names, fleets, forget=forget),
        clock=Clock(cutoffs=cutoffs) if is_fresh and forget else replace(state.clock, cutoffs=cutoffs),
        gaps=Gaps() if is_fresh and forget else state.gaps,
        alarms=state.alarms.filter(~chosen.alarms(state)),
        row_counts=state.row_counts.adding(counts),
    )


def retired(state: State, chosen: Chosen) -> State:
    """Drop the forecasts of some series that wait for their outcomes, and take no more rows of them."""
    chosen.need_every_rule(state, "retire")
    counts: Counter[str] = Counter()
    parts = []
    for part, is_chosen in state.by_part(chosen.is_chosen):
        if is_chosen.any():
            batch = round_of(state, state.plan.threads).batch(part)
            is_dropped = is_chosen[batch.window[POSITION].to_numpy()] & _is_pending(batch)
            counts[RETIRED] += int(is_dropped.sum())
            standing = part.standing.with_columns(part.standing["is_retired"] | pl.Series(is_chosen))
            part = replace(part.with_window(batch.window.filter(~is_dropped)), standing=standing)
        parts.append(part)
    return replace(state, parts=tuple(parts), row_counts=state.row_counts.adding(counts))


def _last_outcomes(batch: Batch) -> Array:
    """For each row of the window: the time of its series' last outcome."""
    part = batch.part
    last = np.maximum(batch.outcomes.back(0, len(part)), part.standing["settled"].to_numpy())
    return np.asarray(last[batch.window[POSITION].to_numpy()])


def _is_pending(batch: Batch) -> Array:
    return np.asarray(to_ticks(batch.window[batch.plan.mapping.time]) > _last_outcomes(batch))


def _is_issued_earlier(batch: Batch) -> Array:
    """Whether each row of the window was forecast before its series' last outcome was known."""
    window, keys = batch.window, batch.plan.mapping.keys
    if keys.origin is not None:
        dtype = common_type(window[keys.time], window[keys.origin], "times and origins")
        is_earlier = cast_key(window[keys.origin], dtype) < cast_key(batch.plan.times(_last_outcomes(batch)), dtype)
        return is_earlier.fill_null(False).to_numpy()
    window = window.with_columns(pl.when(pl.Series(_is_pending(batch))).then(keys.time))
    ahead = pl.col(keys.time).rank("dense").over(POSITION)
    steps = pl.col(keys.horizon) + 1 - keys.first if isinstance(keys.horizon, str) else keys.horizon
    return window.select((ahead < steps).fill_null(True)).to_series().to_numpy()


def _without_earlier_rows(batch: Batch, is_chosen: Array, step: int | None) -> Part:
    """The chosen series go on after their last outcomes, with the forecasts that were issued since."""
    is_dropped = is_chosen[batch.window[POSITION].to_numpy()] & _is_issued_earlier(batch)
    part = passed(batch.up_to(np.where(is_chosen, batch.until, NEVER)), step).with_window(
        batch.window.filter(~is_dropped)
    )
    fresh = new_standing(1).select("late", "late_for_fleet", "is_retired", "weights", "weighted_rows")
    standing = part.standing.with_columns(
        pl.when(pl.Series(is_chosen)).then("settled").otherwise("since").alias("since"),
        *(
            pl.when(pl.Series(is_chosen)).then(pl.lit(one.item(), one.dtype)).otherwise(one.name).alias(one.name)
            for one in fresh
        ),
    )
    return replace(part, standing=standing, history=_without(part, part.history, is_chosen))


def _forgotten(part: Part, is_chosen: Array) -> Part:
    """The chosen series are as if they had had no row."""
    window = part.window()
    fresh = new_standing(len(part))
    standing = part.standing.with_columns(one.zip_with(pl.Series(is_chosen), part.standing[one.name]) for one in fresh)
    part = part.with_window(window.filter(~is_chosen[window[POSITION].to_numpy()]))
    part = part.with_rings(part.marks(None).rings * ~is_chosen[:, None])
    origins = None if part.origins is None else _without(part, part.origins, is_chosen)
    return replace(part, standing=standing, history=_without(part, part.history, is_chosen), origins=origins)


def _is_of(part: Part, rows: pl.DataFrame, is_chosen: Array) -> Array:
    """Whether each of some rows with keys is of a chosen series."""
    return np.broadcast_to(is_chosen[find(part.series, len(part), rows[part.series.columns])], rows.height)


def _without(part: Part, rows: pl.DataFrame, is_chosen: Array) -> pl.DataFrame:
    return rows.filter(~_is_of(part, rows, is_chosen))


def _without_forecasts(batch: Batch, is_chosen: Array, rule_names: list[str | None]) -> Part:
    """Other models still need the rows, so only the earlier forecasts of these are blanked."""
    part = batch.part
    names = {column for name in rule_names for column in batch.plan.mapping.models[name].values()}

    def blanked(rows: pl.DataFrame, is_dropped: Array) -> pl.DataFrame:
        return rows.with_columns(pl.when(pl.Series(~is_dropped)).then(name) for name in names if name in rows)

    window = blanked(batch.window, is_chosen[batch.window[POSITION].to_numpy()] & _is_issued_earlier(batch))
    return replace(part.with_window(window), history=blanked(part.history, _is_of(part, part.history, is_chosen)))


def _without_evidence(part: Part, is_chosen: Array, rule_names: list[str | None], state: State) -> Part:
    def clear(series: slice, records: Array) -> None:
        records[is_chosen[series]] = 0

    records = {
        name: own.changed(is_chosen, clear, state.spill, state.plan.threads) if name in rule_names else own
        for name, own in part.records.items()
    }
    return replace(part, records=records)
