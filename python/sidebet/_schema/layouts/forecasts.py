"""Finding the forecasts: those that the options name, or else those that the layout spells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._base.checks import column_name, level, listed, number
from ..._core import InputError
from ..._read.input import Input
from ..._read.piece import folded
from ..row_counts import RowCounts
from . import catalogue
from .catalogue import Layout, Spelling
from .forms import Bounds, Columns, Draws, Form, Found, among, bounds, coverage_of, usable
from .long import CLASSES, MEANS, MEDIANS, QUANTILES, SAMPLES, Long
from .points import named_points, recognised_points

_HOW = "quantiles={0.9: 'q90', ...}"
_LIKE_A_NUMBER = re.compile(r"[-_.,( ]*\d[-\d_.,p ]*(%|pc|pct|perc|percent|st|nd|rd|th)?[.)]?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class ForecastRequest:
    """The options that name the forecasts, or choose among those that are recognised."""

    quantiles: Mapping[float, str] | Sequence[float] | None = None
    models: Mapping[str, Mapping[float, str]] | Sequence[str] | None = None
    intervals: Mapping[float, Sequence[str]] | None = None
    level: float | None = None
    samples: str | Sequence[str] | None = None
    probability: str | Sequence[str] | Mapping[Any, str] | None = None
    mean: str | Sequence[str] | None = None
    shortfall: Mapping[float, str] | None = None
    #: Whether forecasts of any kind are wanted. If not, the bounds of an interval are taken as two quantiles.
    takes_any_kind: bool = False
    #: The form that these options spell out, if they do.
    named_form: Form | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "named_form", self._spelt_out())
        self.chosen_levels()
        self.chosen_models()
        if self.level is not None:
            coverage_of("level", self.level)

    def chosen_levels(self) -> list[float] | None:
        if self.quantiles is None or isinstance(self.quantiles, Mapping):
            return None
        if isinstance(self.quantiles, str) or not isinstance(self.quantiles, Iterable) or not len(self.quantiles):
            raise InputError(f"quantiles must map quantile levels to forecasts, or list levels, got {self.quantiles!r}")
        return [level(value) for value in self.quantiles]

    def chosen_models(self) -> list[str] | None:
        if self.models is None or isinstance(self.models, Mapping):
            return None
        return [column_name("each of models", name) for name in listed("models", self.models)]

    @property
    def _wants_quantiles(self) -> bool:
        return not self.takes_any_kind or self.chosen_levels() is not None

    def _spelt_out(self) -> Form | None:
        found: Found = {}
        if isinstance(self.quantiles, Mapping):
            found[None] = _levels("quantiles", self.quantiles)
        if self.intervals is not None:
            found[None] = found.get(None, []) + _intervals(self.intervals, are_quantiles=self._wants_quantiles)
        for model, columns in named_points(self.probability, self.mean, self.shortfall).items():
            found[model] = found.get(model, []) + columns
        if None in found and len(found) > 1:
            raise InputError(
                "a list of means or probabilities has a model for each, and cannot go with other forecasts"
            )
        if sum([bool(found), isinstance(self.models, Mapping), self.samples is not None]) > 1:
            raise InputError(f"pass exactly one of {_HOW}, models={{'ets': {{0.9: 'ets_q90'}}, ...}} and samples=")
        if isinstance(self.models, Mapping):
            if not self.models or not all(isinstance(name, str) for name in self.models):
                example = "{'ets': {0.9: 'ets_q90'}}"
                raise InputError(f"models must map names to quantiles, such as {example}, got {self.models!r}")
            found = {name: _levels(f"models[{name!r}]", mapping) for name, mapping in self.models.items()}
        if self.samples is not None:
            names = [self.samples] if isinstance(self.samples, str) else listed("samples", self.samples) or [None]
            return Draws({None: [column_name("samples", name) for name in names]})
        return Columns(found) if found else None

    def form(self, data: Input, layout: Layout | None, taken: Sequence[str]) -> Form:
        """The forecasts of a table. The columns `taken` have other roles."""
        if self.named_form is not None:
            return self._chosen_rows(data) or self.named_form
        if layout is not None and layout.refusal:
            raise InputError(f"{data.name} cannot be audited: {layout.refusal}")
        layout, names = layout or Layout(""), [name for name in data.names if name not in taken]

        own = set(layout.columns(names))
        others = [name for name in names if layout.is_vague and name not in own]
        rival = catalogue.layout_of(others, after=layout)
        if rival is not None and not rival.refusal:
            raise InputError(
                f"{data.name} fits the layout {layout.name!r}, but {rival.columns(others)[:6]} may be the forecasts "
                f"instead; drop what is not, or pass {_HOW}"
            )

        def column(*words: str | None) -> str | None:
            return next((name for word in words for name in names if folded(name) == word), None)

        if (label := column(*layout.label_in)) and (value := column(*catalogue.VALUE)):
            return Long(label, value, self._types(data, layout), column(layout.type_in))
        draws: dict[str | None, list[str]] = {}
        for match in layout.draws.matches(names) if layout.draws else ():
            draws.setdefault(match["model"], []).append(match.string)
        if draws:
            return Draws(self._among(draws))
        coverage = column(layout.coverage_in) if self.level is None else None
        found = _spelt(names, layout.spellings, 0.5 if coverage else self.level, are_quantiles=self._wants_quantiles)
        if not found and not self._wants_quantiles and (points := recognised_points(names)):
            return Columns(self._among(points))
        if not found:
            raise InputError(
                f"no forecasts were recognised among the columns {data.names[:20]} of {data.name}; pass exactly one "
                f"of {_HOW}, which must map quantile levels to forecasts, intervals=, samples= and models="
                + ". Or pass mean= or probability="
                * self.takes_any_kind
            )
        if coverage and len(found[None]) == 2:
            (_, lower), (_, upper) = sorted(found[None])
            return Bounds(lower, upper, coverage)
        return Columns(self._among(found), _passed_over(names, found))

    def _types(self, data: Input, layout: Layout) -> list[str]:
        """The types of rows that a long table may be read for, in order of preference."""
        if layout.type_in:
            return [QUANTILES, SAMPLES, MEDIANS, *([] if self._wants_quantiles else [MEANS, CLASSES])]
        if layout.class_in and self._wants_quantiles:
            raise InputError(f"{data.name} has probabilities of classes, and no quantiles")
        return [CLASSES if layout.class_in else SAMPLES if layout.draw_in else QUANTILES]

    def _chosen_rows(self, data: Input) -> Form | None:
        """In a hub, naming the column of values as the mean or the probability chooses the rows of that type."""
        names = {folded(name): name for name in data.names}
        if not names.keys() >= set(catalogue.HUB_COLUMNS):
            return None
        kind, label, value = (names[name] for name in catalogue.HUB_COLUMNS)
        for chosen, wanted in (self.mean, MEANS), (self.probability, CLASSES):
            if isinstance(chosen, str | list | tuple) and chosen in (value, [value], (value,)):
                return Long(label, value, [wanted], kind)
        return None

    def _among(self, found: dict[str | None, Any]) -> dict[str | None, Any]:
        chosen = self.chosen_models()
        if chosen is None or list(found) == [None]:
            # Beside named models, one without a name needs one.
            return found if len(found) == 1 else {model or "(unnamed)": columns for model, columns in found.items()}
        return {model: found[model] for model in among("models", chosen, list(found))}


def _levels(name: str, mapping: object) -> list[tuple[float, str]]:
    if not isinstance(mapping, Mapping) or not mapping:
        raise InputError(f"{name} must map quantile levels to forecasts, such as {{0.9: ...}}, got {mapping!r}")
    found = [(number("a quantile level", key), column_name(f"{name}[{key}]", value)) for key, value in mapping.items()]
    usable([key for key, _ in found], None, RowCounts())
    return found


def _intervals(intervals: object, *, are_quantiles: bool) -> list[tuple[Any, str]]:
    pairs = intervals.items() if isinstance(intervals, Mapping) else []
    if not pairs or not all(isinstance(ends, list | tuple) and len(ends) == 2 for _, ends in pairs):
        raise InputError(f"intervals must be such as {{0.8: ('lower', 'upper')}}, got {intervals!r}")
    named = (
        (coverage_of("a key of intervals", key), [column_name("a bound", end) for end in ends]) for key, ends in pairs
    )
    return [bound for coverage, ends in named for bound in bounds(coverage, *ends, are_quantiles=are_quantiles)]


class _Spelt(NamedTuple):
    """A column whose name gives a level."""

    name: str
    model: str | None
    #: A quantile level or, if it has a side, the coverage of an interval.
    value: float
    side: str | None
    spelling: Spelling
    #: The level as it is written, and what comes before it.
    text: str
    stem: str


def _spelt(
    names: Sequence[str], spellings: Sequence[Spelling], coverage: float | None, *, are_quantiles: bool
) -> Found:
    """The columns whose names give a level. `coverage` is that of an interval whose names do not."""
    columns: dict[str, _Spelt] = {}
    for spelling in spellings:
        for match in spelling.matches([name for name in names if name not in columns]):
            columns[match.string] = _read(match, spelling, coverage)
    if columns and coverage is not None and all(column.text for column in columns.values()):
        raise InputError("level= is for an interval whose columns do not say theirs; to choose levels, pass quantiles=")
    _refuse_near_misses([name for name in names if name not in columns], columns.values())

    found: Found = {}
    sides: Counter[tuple[str | None, float]] = Counter()
    for column in _in_one_unit(list(columns.values())):
        value: Any = column.value
        if column.side:
            sides[column.model, value] += column.spelling.paired
            covered = coverage_of(f"the level of {column.name!r}", value)
            lower, upper = bounds(covered, "", "", are_quantiles=are_quantiles or not column.spelling.paired)
            value = lower[0] if column.side.lower().startswith("l") else upper[0]
        found.setdefault(column.model, []).append((value, column.name))
    if 1 in sides.values():
        raise InputError(f"the bounds {list(columns)} do not pair up into intervals; pass intervals= or {_HOW}")
    return found


def _read(match: re.Match[str], spelling: Spelling, coverage: float | None) -> _Spelt:
    name = match.string
    parts = match.groupdict()
    text = parts.get("level") or ""
    value = spelling.level(text) if text else coverage
    if value is None and not text:
        raise InputError(f"column {name!r} does not say its interval's level; for 80%, pass level=0.8")
    if value is None:
        raise InputError(f"the level of column {name!r} can be read in more than one way; pass {_HOW}")
    stem = name[: match.start("level")] if text else name
    return _Spelt(name, parts.get("model"), value, parts.get("side"), spelling, text, stem)


def _in_one_unit(columns: list[_Spelt]) -> Iterator[_Spelt]:
    """A model's levels are all fractions or all percents. Beside Q99.5, Q0.5 is half of one percent."""
    percents: dict[str | None, dict[float, str]] = {}
    for column in columns:
        if column.text[:1].isdigit() and not column.spelling.may_be_percent(column.text) and column.stem:
            percents.setdefault(column.model, {})[round(column.value, 9)] = column.name
    for column in columns:
        others = percents.get(column.model)
        if not others or not column.spelling.may_be_percent(column.text):
            yield column
        elif round(1 - column.value / 100, 9) in others:
            yield column._replace(value=column.value / 100)
        else:
            raise InputError(
                f"the level of column {column.name!r} can be read in more than one way, since that of "
                f"{next(iter(others.values()))!r} is a percent; pass {_HOW}"
            )


def _refuse_near_misses(unread: Sequence[str], columns: Iterable[_Spelt]) -> None:
    """A column that is named like the others, but for how its number is spelt, must not be dropped."""
    stems = {column.stem.casefold(): column.name for column in columns if column.text and column.stem}
    for name in unread:
        for stem, other in stems.items():
            if name.casefold().startswith(stem) and _LIKE_A_NUMBER.fullmatch(name[len(stem) :]):
                raise InputError(f"column {name!r} is named like {other!r}, but its level cannot be read; pass {_HOW}")


def _passed_over(names: Sequence[str], found: Found) -> list[str]:
    """The other columns that are named as a level of one of these models might be."""
    read = {name for columns in found.values() for _, name in columns}
    unread = [name for name in names if name not in read]
    matches = (match for spelling in catalogue.LIKE_LEVELS for match in spelling.matches(unread))
    return [match.string for match in matches if match["model"] in found]
