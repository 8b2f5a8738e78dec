"""What a report consists of, and how it becomes HTML."""

import base64
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Self

from .._base.files import replacing
from .._base.words import shorten
from .._core import VERSION

if TYPE_CHECKING:
    import jinja2

    from .plots import Plot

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
    draw: Callable[[], Plot]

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
    #: Whether it shows only its title until it is opened.
    is_folded: bool = False
    #: Sections within it.
    parts: Sequence[Section] = ()


@dataclass(frozen=True)
class Page:
    verdict: str
    is_alarm: bool
    subject: str
    #: What a notebook shows too.
    leading: Sequence[Section]
    others: Sequence[Section] = field(default_factory=list)
    #: What follows the verdict, for one who reads no further.
    answer: Sequence[str] = ()

    def with_news(self, lines: Sequence[str]) -> Self:
        if not lines:
            return self
        lines = lines.splitlines() if isinstance(lines, str) else lines
        return replace(self, leading=[Section("Since the last run", [line.strip() for line in lines]), *self.leading])

    def write(self, path: str | os.PathLike[str]) -> None:
        text = _templates().get_template("page.html").render(page=self, version=VERSION)
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")

    def fragment(self) -> str:
        return _templates().get_template("fragment.html").render(page=self, sections=self.leading, is_whole=False)


@cache
def _templates() -> jinja2.Environment:
    import jinja2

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
