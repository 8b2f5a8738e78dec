"""What a report consists of, and the sections that every kind has."""

import base64
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import jinja2
import numpy as np

from .._core import VERSION
from .._output import replacing
from .._part import FEW_ROWS, Part
from .._results import Result
from .._words import plainly, plural, shorten

if TYPE_CHECKING:
    from .plots import Plot

# These bound the size of a page, however large the result.
MOST_ROWS = 12
_MOST_MODELS = 30
_MOST_PLOTTED = 3
_MOST_LINES = 60
_MOST_CHARACTERS = 400


class Fault(NamedTuple):
    """A cell with a statement and its detail."""

    what: str
    detail: str


class Gauge(NamedTuple):
    """A cell that draws a rate, its interval and its target on a scale from 0 to 1."""

    rate: float
    low: float
    high: float
    target: float


class Picture(NamedTuple):
    caption: str
    draw: Callable[[], "Plot"]

    def source(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.draw().svg()).decode()


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    #: Small print under the table.
    footnote: str = ""
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True)
class Page:
    verdict: str
    is_alarm: bool
    subject: str
    #: What a notebook shows too.
    leading: Sequence[Section]
    others: Sequence[Section] = field(default_factory=list)

    def with_news(self, lines: Sequence[str]) -> Self:
        news = [Section("Since the last run", [line.strip() for line in lines])] if lines else []
        return replace(self, leading=[*news, *self.leading])

    def write(self, path: str | os.PathLike[str]) -> None:
        text = _templates().get_template("page.html").render(page=self, version=VERSION)
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")

    def fragment(self) -> str:
        return _templates().get_template("fragment.html").render(page=self, sections=self.leading, is_whole=False)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        finalize=lambda value: shorten(value, _MOST_CHARACTERS) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.tests |= {"fault": lambda cell: isinstance(cell, Fault), "gauge": lambda cell: isinstance(cell, Gauge)}
    return environment


def shown_parts(result: Result[Any, Any]) -> list[tuple[Part[Any], bool]]:
    """The models to describe, most flagged first, and whether each gets plots."""
    parts = sorted(result._parts, key=lambda part: -part.flagged.sum())[:_MOST_MODELS]
    return [(part, rank < _MOST_PLOTTED) for rank, part in enumerate(parts)]


def titled(title: str, part: Part[Any]) -> str:
    return title if part.model is None else f"{title}: {part.model}"


def extent(result: Result[Any, Any]) -> str:
    """Such as "9,600 rows from 2014-04-08 to 2015-07-31"."""
    series = [part.reports["series"] for part in result._parts]
    rows = plural(int(sum(one["n"].sum() for one in series)), "row")
    ends = [(one["first"][one["steps"] > 0].min(), one["last"].max()) for one in series if one["steps"].any()]
    if not ends:
        return rows
    return f"{rows} from {result._when(np.min(ends))} to {result._when(np.max(ends))}"


def paths_picture(result: Result[Any, Any], part: Part[Any], caption: str) -> list[Picture]:
    from . import plots

    chosen = plots.worth_plotting(result, part)
    return [Picture(caption, lambda: plots.paths(result, part, chosen))] if len(chosen) else []


def changes(result: Result[Any, Any]) -> Iterator[Section]:
    """The latest alarms of the change detector, if there is one."""
    for part, _ in shown_parts(result) if result._plan.options.run_length else ():
        latest = (
            result._changes(part).sort("last_alarm", "alarms", descending=True, maintain_order=True).head(MOST_ROWS)
        )
        rows = [list(map(plainly, row)) for row in latest.iter_rows()]
        columns = [name.replace("_", " ") for name in latest.columns]
        yield Section(titled("Changes", part), list(result._change_lines(part)), columns, rows)


def closing(
    result: Result[Any, Any], rest: Callable[[Part[Any]], Iterable[str]], advice: Iterable[str]
) -> list[Section]:
    """What could not be judged, and how the table was read. `rest` describes a model's series that are not flagged."""
    lines, rows = [], []
    for part, _ in shown_parts(result):
        prefix, series = "" if part.model is None else f"{part.model}: ", part.reports["series"]
        lines += [prefix + line for line in rest(part)]
        for status, chosen in ("stale", part.stale), (f"under {FEW_ROWS} rows", part.too_short):
            for at in np.flatnonzero(chosen)[: MOST_ROWS // 2].tolist():
                rows.append([prefix + part.label(at), status, f"{series['n'][at]:,}", result._when(series["last"][at])])
    if (hidden := len(result._parts) - _MOST_MODELS) > 0:
        lines.append(f"{plural(hidden, 'more model')} with fewer series flagged are not shown.")
    lines += [f"{plural(count, 'row')}: {reason}." for reason, count in result.skipped.iter_rows()]
    lines += [*result._receipt.lines(), *advice]
    unjudged = Section(
        "What could not be judged",
        lines[:_MOST_LINES] or ["Nothing: every row was used."],
        ["Series, for example", "Why", "Rows", "Last outcome"],
        rows[: 2 * MOST_ROWS],
    )
    return [unjudged, Section("How the table was read", rows=list(result.mapping.roles())[:_MOST_LINES])]
