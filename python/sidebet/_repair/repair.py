"""A repair as users hold it: in words, as JSON, and applied to a table."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import polars as pl

from .. import _tables
from .._checks import by_level, choice, column_name, listed, number, whole
from .._core import InputError
from .._gather import gather, opened
from .._layouts import ColumnMap, Columns, ForecastOptions, layout_of
from .._read import Input, Kind, Tabular
from .._words import as_text, first_few, forecast_name, shorten
from .terms import KINDS, UNITS, Rows, Scale, Term, scale_name

_HEAD = {"format": "sidebet repair", "version": 1}
_MOST_SHOWN = 30
_READ_AS: Mapping[str, Kind] = {"flag": "number", "number": "number", "label": "label"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Repair:
    """A frozen change to quantile forecasts, made by `AuditResult.propose`. Print it to read it.

    Test it on later rows with `sidebet.compare(later, challenger=repair)`.
    """

    terms: Sequence[Term]
    #: The last time whose outcomes it saw.
    last_time: _tables.Moment
    #: The column of each level, and the name of their model if it has one.
    forecasts: Mapping[float, str]
    model: str | None = None
    #: The roles that the audit gave to other columns.
    columns: Mapping[str, Any]
    #: The kind of each feature in use, and the scale of each number.
    features: Mapping[str, str] = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    #: The labels that each text feature had, if they were few.
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: The keys of the series that a term may be confined to.
    cohorts: Sequence[Sequence[str]] = ()
    #: If terms differ by horizon: how far ahead each looks, as a horizon or in seconds or steps since the origin.
    leads: Mapping[int, float] = field(default_factory=dict)
    #: Forecasts that move are rounded to multiples of this.
    resolution: float | None = None
    #: Whether no outcome was negative, so that no forecast is made so.
    is_positive: bool = False
    #: Features at fault that it cannot use.
    unused: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, value in {
            "last_time": _tables.moment("last_time", self.last_time),
            "forecasts": by_level("forecasts", self.forecasts),
            "terms": tuple(listed("terms", self.terms)),
            "cohorts": tuple(tuple(map(str, keys)) for keys in self.cohorts),
            "columns": {role: tuple(one) if isinstance(one, list) else one for role, one in self.columns.items()},
            "labels": {name: tuple(map(str, labels)) for name, labels in self.labels.items()},
            "unused": tuple(self.unused),
        }.items():
            object.__setattr__(self, name, value)
        for name in (*self.forecasts.values(), *self.features, "" if self.model is None else self.model):
            column_name("each name in a repair", name)
        for role, value in self.columns.items():
            for one in value if role == "series" and isinstance(value, tuple) else [value]:
                if not isinstance(one, str | int | None):
                    raise InputError(f"the {role} of a repair must be a column's name, got {one!r}")
        for scale in self.scales.values():
            _ = [number("a mean", mean) for mean in (scale.mean, *scale.means.values())]
        for step in (
            *(scale.step for scale in self.scales.values()),
            1 if self.resolution is None else self.resolution,
        ):
            if number("a step", step) <= 0:
                raise InputError(f"the steps of a repair must be positive, got {step}")
        _ = [number("a lead", lead) for lead in self.leads.values()]
        for term in self.terms:
            self._check(term)

    def _check(self, term: Term) -> None:
        number("the size of a term", term.size)
        choice("the quantile of a term", term.quantile, list(self.forecasts))
        choice("the unit of a term", term.unit, UNITS)
        choice("the horizon of a term", term.horizon, [None, *self.leads])
        if term.cohort is not None:
            whole("the cohort of a term", term.cohort, 0, len(self.cohorts) - 1)
        if term.group is not None:
            column_name("the group column", self.columns.get("group"))
        if choice("the feature of a term", term.feature, [None, *self.features]) is not None:
            kind = choice("the kind of a feature", self.features[str(term.feature)], KINDS)
            if kind == "forecast" or (kind == "number" and term.condition != _tables.BLANK_LABEL):
                choice("a slope", (scale_name(term, kind), term.condition), [(name, None) for name in self.scales])
            elif not isinstance(term.condition, str):
                raise InputError(f"a term on {term.feature!r} needs a label as its condition, got {term.condition!r}")

    def apply(self, forecasts: Tabular, context: Tabular = None, *, seen: bool = False, **options: Any) -> pl.DataFrame:
        """The table with its forecasts repaired and in order. It needs no outcomes.

        Levels that were not audited move only to stay in order. A text file's other columns come back as text.
        A table with a row per level or draw, or with other models' rows, comes back with a row per forecast and
        only the columns in use. `options` name other columns than the audit's, or say how to read a file.

        Rows no later than `last_time` are refused, since any test on them would flatter the repair. Pass `seen=True`
        to look at them all the same.
        """
        from .._compare.options import CompareOptions

        reading = CompareOptions(challenger=self, **options)
        table, _, offered = opened(reading, forecasts, None, context)
        gathered = gather(reading, table, None, offered, needs_outcomes=False)
        frame, mapping = gathered.frame, gathered.mapping
        if gathered.complaint or not mapping.models:
            raise InputError(gathered.complaint or "the table has no rows")
        matched, rows = gathered.receipt.joins.get("context", (0, 0))
        if 2 * matched < rows:
            raise InputError(f"context matches only {matched:,} of {rows:,} rows, so most would not be repaired")
        if not seen:
            _tables.refuse_seen(frame, mapping.keys, self.last_time, "the repair", ", or pass seen=True for a look")
        own_levels = self._repaired(frame, mapping)
        repaired = own_levels.values()
        assert table is not None
        if sum(table.heights()) != frame.height or not all(column.name in table for column in repaired):
            return frame.with_columns(repaired)
        names = {name: next((own for own in table.asked if table.are_one(own, name)), name) for name in table.names}
        others = [name for name in table.names if name in table.index and name not in table.asked]
        levels = self._other_levels(table, mapping)
        asked: dict[str, Kind] = {**table.asked, **dict.fromkeys(levels, "number")}
        whole = table.pick({own: asked.get(own, "label") for name, own in names.items() if name not in others})
        for name, level in levels.items():
            lower, upper = ([one for at, one in own_levels.items() if side * (at - level) > 0] for side in (-1, 1))
            held = pl.min_horizontal(pl.max_horizontal(name, *map(pl.lit, lower)), *map(pl.lit, upper))
            whole = whole.with_columns(pl.when(pl.col(name).is_not_null()).then(held).alias(name))
        return whole.with_columns(repaired)

    def _other_levels(self, table: Input, mapping: ColumnMap) -> dict[str, float]:
        """The level of each column that is recognised as another quantile of the same model."""
        try:
            form = ForecastOptions().form(table, layout_of(table.names), [])
        except InputError:
            return {}
        models = form.found.values() if isinstance(form, Columns) else ()
        own = next((one for one in models if {name for _, name in one}.issuperset(mapping.forecasts)), [])
        return {name: level for level, name in own if name not in mapping.forecasts}

    def to_json(self) -> str:
        return json.dumps(_HEAD | asdict(self), indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            given = json.loads(text)
            if {name: given.pop(name, None) for name in _HEAD} != _HEAD:
                raise InputError(f"this is not a {_HEAD['format']} of version {_HEAD['version']}")
            typed = {
                "terms": [Term(**term) for term in given["terms"]],
                "forecasts": {float(level): name for level, name in given["forecasts"].items()},
                "scales": {name: Scale(**scale) for name, scale in given["scales"].items()},
                "leads": {int(name): lead for name, lead in given["leads"].items()},
            }
            return cls(**given | typed)
        except InputError:
            raise
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"this is not the JSON of a repair: {shorten(str(error), 100)}") from None

    def __repr__(self) -> str:
        last = str(self.last_time).removesuffix("T00:00:00")
        lines = [f"Repair of {self.model or 'the forecasts'}, from outcomes up to {last}"]
        lines += [f"  {self._sentence(term)}" for term in self.terms[:_MOST_SHOWN]]
        lines += [f"  and {len(self.terms) - _MOST_SHOWN:,} more, in `terms`"] * (len(self.terms) > _MOST_SHOWN)
        if self.unused:
            lines.append(
                f"Not repaired: {first_few(self.unused)}. To repair along past outcomes, add them as a column."
            )
        return as_text(lines)

    def _sentence(self, term: Term) -> str:
        name, levels = self._name(term.quantile), list(self.forecasts)
        size = f"{abs(term.size):,g}" if term.unit == "amount" else f"{100 * abs(term.size):,g}%"
        words = [f"{'raise' if term.size > 0 else 'lower'} {name} by {size}"]
        words += [f"of the gap from {self._name(levels[0])} to {self._name(levels[-1])}"] * (term.unit == "gap")
        if term.feature is not None and term.condition is not None:
            words.append(f"when {term.feature} is {term.condition}")
        elif term.feature is not None:
            kind = self.features[term.feature]
            step, subject = self.scales[scale_name(term, kind)].step, "it" if kind == "forecast" else term.feature
            words.append(f"for each {step:g} that {subject} is above its usual level")
        words += [f"at horizon {term.horizon}"] * (term.horizon is not None)
        words += [f"where {self.columns.get('group')} is {term.group}"] * (term.group is not None)
        if term.cohort is not None:
            keys = [key.replace("\x1f", "/") for key in self.cohorts[term.cohort]]
            words.append(f"in {len(keys):,} series ({first_few(keys)})")
        return " ".join(words)

    def _name(self, level: float) -> str:
        return forecast_name(level, self.forecasts[level])

    @property
    def _inputs(self) -> Mapping[str, Kind]:
        """The columns that it reads besides keys and forecasts."""
        roles: dict[str, Kind] = {"group": "label", "exclude": "flag"}
        named = {column_name(role, name): kind for role, kind in roles.items() if (name := self.columns.get(role))}
        return named | {name: _READ_AS[kind] for name, kind in self.features.items() if kind in _READ_AS}

    def _repaired(self, frame: pl.DataFrame, mapping: ColumnMap) -> dict[float, pl.Series]:
        return Rows(self, frame, mapping).repaired()
