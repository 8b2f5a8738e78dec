"""What the terms of a repair add to the forecasts of a table's rows."""

from functools import cached_property

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.columns import key_texts, plain_text, to_floats
from ..._core import InputError
from ..._panel.columns import BLANK_LABEL, calendar_column, flag_column
from ..._schema.mapping import ColumnMap
from .terms import RepairTerms, Term, scale_name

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
        self._values: dict[tuple[str | None, ...], Array] = {}

    def numbers(self, name: str, role: str = "a feature") -> Array:
        return to_floats(self.frame[name], role)

    @cached_property
    def keys(self) -> pl.Series:
        return key_texts(self.frame, self._mapping.series)

    @cached_property
    def leads(self) -> Array:
        """How far ahead each row looks, as its horizon or else as the time since its origin."""
        keys = self._mapping.keys
        if isinstance(keys.horizon, str):
            return self.numbers(keys.horizon, "the horizon")
        if keys.origin is None:
            return np.full(self.frame.height, keys.horizon, "f8")
        ends = [self.frame[name] for name in (keys.time, keys.origin)]
        time, origin = (
            end.dt.epoch("ms") / 1000 if end.dtype in (pl.Date, pl.Datetime) else end.to_physical() for end in ends
        )
        return (time.cast(pl.Float64) - origin.cast(pl.Float64)).to_numpy()

    @cached_property
    def horizons(self) -> Array:
        """The audited horizon that is nearest to each row's."""
        names, leads = np.array(sorted(self.repair.leads.items(), key=lambda pair: pair[1])).T
        return np.asarray(names[np.searchsorted((leads[1:] + leads[:-1]) / 2, self.leads)])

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

    def raw(self, term: Term) -> Array:
        is_own = self.repair.features[str(term.feature)] == "forecast"
        return self.forecasts[term.quantile] if is_own else self.numbers(str(term.feature))

    def value(self, term: Term) -> Array:
        """Of its feature: 1 where it meets the condition, or the steps from its usual level, which are 0 if blank."""
        if term.feature is None:
            return np.ones(self.frame.height)
        key = scale_name(term, self.repair.features[term.feature]), term.condition
        if key not in self._values and term.condition is not None:
            self._values[key] = self.labels(term.feature).eq_missing(term.condition).to_numpy()
        elif key not in self._values:
            scale = self.repair.scales[key[0]]
            usual = self.keys.replace_strict(dict(scale.means), default=scale.mean, return_dtype=pl.Float64)
            steps = (self.raw(term) - usual.to_numpy()) / scale.step
            self._values[key] = np.where(np.isfinite(steps), steps.clip(-_REACH, _REACH), 0)
        return self._values[key]

    def within(self, group: str | None, cohort: int | None) -> Array:
        """The rows of these series that are not excluded."""
        if (key := (None, group, str(cohort))) not in self._values:
            inside = np.ones(self.frame.height, bool)
            columns = self.repair.columns
            if group is not None:
                inside &= plain_text(self.frame[columns["group"]]).fill_null("").eq(group).to_numpy()
            if cohort is not None:
                inside &= self.keys.is_in(list(self.repair.cohorts[cohort])).to_numpy()
            if columns.get("exclude") is not None:
                inside &= ~flag_column(self.frame[columns["exclude"]]).column.eq_missing(True).to_numpy()
            self._values[key] = inside
        return self._values[key]

    @cached_property
    def is_censored(self) -> Array:
        """Where the real outcome was at least the recorded one."""
        name = self._mapping.censored
        return np.zeros(self.frame.height, bool) if name is None else self.frame[name].eq_missing(True).to_numpy()

    def unit(self, term: Term) -> Array:
        if term.unit == "amount":
            return np.ones(self.frame.height)
        ends = self.forecasts[min(self.forecasts)], self.forecasts[max(self.forecasts)]
        unit = np.abs(self.forecasts[term.quantile] if term.unit == "forecast" else ends[1] - ends[0])
        return np.where(np.isfinite(unit), unit, 0)

    def along(self, term: Term) -> Array:
        """What a size of 1 adds."""
        chosen = self.within(term.group, term.cohort) & (term.horizon is None or self.horizons == term.horizon)
        return np.asarray(self.value(term) * self.unit(term) * chosen)

    def moved(self, level: float) -> Array:
        terms = (term for term in self.repair.terms if term.quantile == level)
        return sum((term.size * self.along(term) for term in terms), self.forecasts[level])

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
