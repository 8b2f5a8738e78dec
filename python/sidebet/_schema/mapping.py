"""Which column plays which role."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._base.codec import saved_as
from .._base.outputs import LOWER, PROBABILITY, UPPER, Output, Outputs, class_labels, is_quantile
from .._base.words import join_lines
from .._core import InputError
from .._read.input import RUN
from .keys import Keys

#: The column that is made from `start`.
MADE_ORIGIN = "(origin)"
_MOST_SHOWN = 5


@saved_as("mapping")
@dataclass(frozen=True, kw_only=True)
class ColumnMap:
    """How a table was read. Print it to check, and override any role with the option of the same name."""

    #: The name of the layout that was recognised, if any.
    layout: str | None = None
    #: Whether every role came from the options.
    is_named: bool = False
    #: Empty only while it is unknown, in the result of `inspect`.
    outcome: str
    time: str
    series: tuple[str, ...] = ()
    #: The column that says which model made each row.
    model: str | None = None
    #: The column that divides series into fleets, and the one that weighs their findings.
    group: str | None = None
    weight: str | None = None
    #: The column that is true where the real outcome was at least the recorded one.
    censored: str | None = None
    horizon: int | str | None = None
    #: The horizon that means one step ahead.
    first: int = 1
    #: The steps that bets add to every horizon, because outcomes come late or are revised.
    lag: int = 0
    origin: str | None = None
    #: A hub's column with the date of each submission. It tells apart two that have the same target and horizon.
    issued: str | None = None
    #: The column with the first time of each row's forecast run. The origin is then the moment before.
    start: str | None = None
    declared: tuple[int, ...] = ()
    #: The key whose values are `variables`, each of which is a column of the actuals.
    variable: str | None = None
    variables: tuple[str, ...] = ()
    #: Forecast columns by model, and then by quantile level or `Output`. A lone model may have no name.
    models: Mapping[str | None, Outputs[str]] = field(default_factory=dict)
    #: For samples: how far the level of the nearest order statistic may be from the level asked for.
    slack: float | None = None
    #: By table: the spelling of dates that its text has shown, which settles a later file that has two readings.
    date_formats: Mapping[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def keys(self) -> Keys:
        series = (*self.series, *([] if self.model is None else [self.model]))
        origin = self.origin if self.start is None else MADE_ORIGIN
        return Keys(series, self.time, self.horizon, origin, self.declared, self.model, self.first)

    @property
    def of_outcome(self) -> list[str]:
        """The outcome, and the column that says whether it was censored if there is one."""
        return [name for name in (self.outcome, self.censored) if name is not None]

    @property
    def forecasts(self) -> list[str]:
        """The columns of forecasts."""
        return list(dict.fromkeys(column for model in self.models.values() for column in model.values()))

    @cached_property
    def classes(self) -> list[str]:
        """The labels that have probabilities, if outcomes are labels."""
        return class_labels(key for model in self.models.values() for key in model)

    @property
    def has_events(self) -> bool:
        """Whether each outcome says if something happened."""
        return any(Output(PROBABILITY) in model for model in self.models.values())

    def roles(self) -> Iterator[tuple[str, str]]:
        """Each role, and what plays it, in words."""
        if self.layout:
            yield "layout", self.layout
        yield "outcome", ", ".join(self.variables) or self.outcome or "unknown"
        yield "series", ", ".join(self.series) or "none: one series"
        yield "time", self.time or "unknown"
        if self.origin or self.start:
            start = "the first time of each run" if self.start == RUN else self.start
            yield "origin", self.origin or f"just before {start}"
        if self.horizon is not None:
            yield "horizon", f"{self.horizon}" + (", where 0 is one step ahead" if self.first == 0 else "")
        if self.lag:
            yield "lag", str(self.lag)
        if self.censored:
            yield "censored", self.censored
        if self.model:
            yield "model", self.model
        yield from ((role, name) for role, name in (("group", self.group), ("weight", self.weight)) if name)
        for model, columns in self.models.items():
            if model is not None and list(columns.values()) == [model] and all(map(is_quantile, columns)):
                # Rivals that are named by their columns may be means or probabilities, and the title says which.
                yield "forecast", model
                continue
            by_role: dict[str, list[str]] = {}
            for key, name in columns.items():
                role, words = _in_words(key, name)
                by_role.setdefault(role, []).append(words)
            for role, named in by_role.items():
                more = [f"and {len(named) - _MOST_SHOWN} more"] if len(named) > _MOST_SHOWN + 1 else named[_MOST_SHOWN:]
                whose = ("" if self.slack is None else " from samples") + ("" if model is None else f" of {model}")
                yield role + whose, ", ".join([*named[:_MOST_SHOWN], *more])

    def by_role(self) -> dict[str, str]:
        """The `roles`, with those that several columns have joined."""
        texts = defaultdict(list)
        for role, text in self.roles():
            texts[role].append(text)
        return {role: ", ".join(own) for role, own in texts.items()}

    def __str__(self) -> str:
        return join_lines(f"{role}: {text}" for role, text in self.roles())


def _in_words(key: Any, column: str) -> tuple[str, str]:
    """The role of a column of forecasts, and how it is listed there."""
    if is_quantile(key):
        return "quantiles", f"{key:g}" + (f" = {column}" if column != f"q{key:g}" else "")
    if key.kind in (LOWER, UPPER):
        return f"{100 * key.of:g}% interval", column
    return key.kind, column if key.of is None else f"{key.of} = {column}"


class Incomplete(InputError):
    """Some roles could not be filled."""

    def __init__(self, mapping: ColumnMap, lacking: Sequence[str]) -> None:
        super().__init__(mapping, lacking)
        self.mapping, self.lacking = mapping, lacking

    def __str__(self) -> str:
        return ".\nAlso, ".join(self.lacking)
