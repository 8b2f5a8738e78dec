"""What the terms of a repair add to the forecasts of a table's rows."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from ..._base.arrays import Array, rate
from ..._base.columns import key_texts, plain_text, to_floats
from ..._core import InputError
from ..._panel.columns import BLANK_LABEL, calendar_column, flag_column
from ..._read.input import RUN
from ..._schema.mapping import ColumnMap
from .terms import FORECAST, USUAL, Condition, RepairTerms, Term, scale_name

#: A slope stops this many steps from the usual level.
_REACH = 4
#: This many rows with no label that the repair knows are taken to be spelt in another way.
_MANY = 30


class RepairedRows:
    """A table as a repair sees it. Each row is treated alone, so any split of the table gives the same forecasts."""

    def __init__(self, repair: RepairTerms, frame: pl.DataFrame, mapping: ColumnMap) -> None:
        self.repair = repair
        self.frame = frame
        self._mapping = mapping
        (self.columns,) = mapping.models.values()
        self.forecasts = {level: self.numbers(name, "a forecast") for level, name in self.columns.items()}
        self._known: dict[object, Any] = {}

    def numbers(self, name: str, role: str = "a feature") -> Array:
        return to_floats(self.frame[name], role)

    @cached_property
    def keys(self) -> pl.Series:
        return key_texts(self.frame, self._mapping.series)

    def owners(self, per: str) -> pl.Series:
        """The key of each row's series, or the name of its group."""
        return self.keys if per == "series" else plain_text(self.frame[self.repair.columns["group"]]).fill_null("")

    @cached_property
    def leads(self) -> Array:
        """How far ahead each row looks, as its horizon or else as the time since its origin."""
        keys = self._mapping.keys
        if self._mapping.start == RUN and self.repair.columns.get("start") != RUN:
            return self._leads_in_runs()
        if isinstance(keys.horizon, str):
            return self.numbers(keys.horizon, "the horizon")
        if keys.origin is None:
            return np.full(self.frame.height, keys.horizon, "f8")
        ends = [self.frame[name] for name in (keys.time, keys.origin)]
        time, origin = (
            end.dt.epoch("ms") / 1000 if end.dtype in (pl.Date, pl.Datetime) else end.to_physical() for end in ends
        )
        return (time.cast(pl.Float64) - origin.cast(pl.Float64)).to_numpy()

    def _leads_in_runs(self) -> Array:
        """A run that does not say its origin has the audit's horizons in turn."""
        keys, leads = self._mapping.keys, sorted(self.repair.leads.values())
        steps = self.frame.select(pl.col(keys.time).rank("dense").over(*keys.series, str(keys.origin))).to_series()
        if (steps > len(leads)).any():
            raise InputError(
                f"the repair knows {len(leads)} horizons, but a run here has {steps.max()!r} times; if there are "
                "several runs, give them the column that the audit had for their origins or horizons"
            )
        return np.asarray(np.array(leads)[steps.to_numpy() - 1])

    def labels(self, feature: str) -> pl.Series:
        kind = self.repair.features[feature]
        if kind == "calendar":
            codes, names = calendar_column(feature, self.frame[self._mapping.time])
            return pl.Series(names)[codes.values()]
        if kind == "number":
            return pl.Series([None, BLANK_LABEL])[(~np.isfinite(self.numbers(feature))).astype(np.int64)]
        if kind == "flag":
            values = self.numbers(feature)
            for row in np.flatnonzero((values != 0) & (values != 1) & ~np.isnan(values))[:1].tolist():
                place = self._mapping.keys.place(self.frame, row)
                raise InputError(
                    f"the repair takes column {feature!r} as true or false, but {place} has {values[row]:g}"
                )
            return pl.Series(["false", "true", BLANK_LABEL])[np.where(values == 0, 0, np.where(values == 1, 1, 2))]
        labels = plain_text(self.frame[feature])
        known = self.repair.labels.get(feature)
        if known and labels.count() >= _MANY and not labels.is_in(list(known)).any():
            raise InputError(
                f"the repair knows labels of {feature!r} such as {known[0]!r}, but the table has none of them"
            )
        return labels.fill_null(BLANK_LABEL)

    def _remembered[T](self, key: object, work: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = work()
        return cast(T, self._known[key])

    def _usual(self, scale: str) -> Array:
        """The mean of each row's series, or NaN if that is new."""
        means = self.repair.scales[scale].means
        return self._remembered(scale, lambda: _looked_up(self.keys, means, math.nan))

    @cached_property
    def centres(self) -> Array:
        """The size of each row's forecasts."""
        return np.asarray(np.abs(self.forecasts[min(self.forecasts)] / 2 + self.forecasts[max(self.forecasts)] / 2))

    def unit(self, name: str, level: float) -> Array:
        """A new series is taken to be at its usual level."""
        match name:
            case "amount":
                return np.ones(self.frame.height)
            case "forecast":
                unit = np.abs(self.forecasts[level])
            case "gap":
                unit = np.abs(self.forecasts[max(self.forecasts)] - self.forecasts[min(self.forecasts)])
            case "usual":
                unit = np.where(np.isnan(self._usual(USUAL)), self.centres, self._usual(USUAL))
            case _:
                unit = self.forecasts[level] - self._usual(scale_name(FORECAST, "forecast", level))
        return np.where(np.isfinite(unit), unit, 0)

    def measure(self, feature: str, level: float) -> Array:
        """The values that the bands of a feature divide."""
        kind = self.repair.features[feature]
        if kind == "forecast":
            return np.nan_to_num(rate(self.unit("excess", level), self.unit("usual", level)))
        values = self.leads if kind == "horizon" else self.numbers(feature)
        return np.where(np.isfinite(values), values, np.nan)

    def meets(self, condition: Condition, level: float) -> Array:
        feature = condition.feature
        if condition.label is not None:
            labels = self._remembered(("labels", feature), lambda: self.labels(feature))
            return self._remembered(condition, lambda: labels.eq_missing(condition.label).to_numpy())
        values = self._remembered((feature, level), lambda: self.measure(feature, level))
        above = -math.inf if condition.above is None else condition.above
        up_to = math.inf if condition.up_to is None else condition.up_to
        return np.asarray((above < values) & (values <= up_to))

    def steps(self, feature: str, level: float) -> Array:
        """How many steps a number is from its usual level, or 0 if it is blank."""
        kind = self.repair.features[feature]
        name = scale_name(feature, kind, level)
        scale = self.repair.scales[name]
        values = self.forecasts[level] if kind == "forecast" else self.numbers(feature)
        steps = (values - np.nan_to_num(self._usual(name), nan=scale.mean)) / scale.step
        limited: Array = np.where(np.isfinite(steps), steps.clip(-_REACH, _REACH), 0)
        return limited

    @cached_property
    def is_included(self) -> Array:
        name = self.repair.columns.get("exclude")
        if name is None:
            return np.ones(self.frame.height, bool)
        return np.asarray(~flag_column(self.frame[name]).column.eq_missing(True).to_numpy())

    @cached_property
    def is_censored(self) -> Array:
        """Where the real outcome was at least the recorded one."""
        name = self._mapping.censored
        return np.zeros(self.frame.height, bool) if name is None else self.frame[name].eq_missing(True).to_numpy()

    def along(self, term: Term) -> Array:
        """What a size of 1 adds."""
        level = term.quantile
        along = self._remembered((term.unit, level, "unit"), lambda: self.unit(term.unit, level) * self.is_included)
        for condition in term.conditions:
            along = along * self.meets(condition, level)
        return along if term.slope is None else along * self.steps(term.slope, level)

    def change(self, term: Term) -> Array:
        size = term.size if term.per is None else _looked_up(self.owners(term.per), term.sizes, 0)
        return np.asarray(size * self.along(term))

    def moved(self, level: float) -> Array:
        terms = (term for term in self.repair.terms if term.quantile == level)
        return sum(map(self.change, terms), self.forecasts[level])

    def repaired(self) -> dict[float, pl.Series]:
        """Sorting a row's quantiles never raises their total pinball loss."""
        if list(self.forecasts) != list(self.repair.forecasts):
            raise InputError(f"the repair is for the levels {list(self.repair.forecasts)}, got {list(self.forecasts)}")
        with np.errstate(invalid="ignore", over="ignore"):
            matrix = np.column_stack([self.moved(level) for level in self.forecasts])
            before = np.column_stack(list(self.forecasts.values()))
            if (step := self.repair.resolution) is not None:
                matrix = np.where(matrix != before, np.round(matrix / step) * step, matrix)
        if self.repair.is_positive:
            matrix = np.maximum(matrix, np.minimum(before, 0))
        ordered = np.sort(matrix)
        matrix[~np.isnan(matrix)] = ordered[~np.isnan(ordered)]
        # Single precision decides what is a tie, so it is kept.
        types = (pl.Float32 if self.frame[name].dtype == pl.Float32 else pl.Float64 for name in self.columns.values())
        return {
            level: pl.Series(name, values, nan_to_null=True).cast(dtype)
            for (level, name), values, dtype in zip(self.columns.items(), matrix.T, types, strict=True)
        }


def _looked_up(keys: pl.Series, values: Mapping[str, float], default: float) -> Array:
    known = pl.Series(list(values), dtype=pl.String), pl.Series(list(values.values()), dtype=pl.Float64)
    return keys.replace_strict(*known, default=default, return_dtype=pl.Float64).to_numpy()
