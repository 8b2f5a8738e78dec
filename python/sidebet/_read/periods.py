"""Months, quarters and ISO weeks as text. Each stands for its first day."""

import re
from collections.abc import Callable
from datetime import date

import polars as pl

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_YEAR = r"(?P<year>\d{4})"
_GAP = r"[-_/., ]*"


def _month(year: int, text: str) -> date:
    names = [number for number, name in enumerate(_MONTHS, 1) if name.startswith(text.lower())]
    return date(year, names[0] if names else int(text), 1)


def _quarter(year: int, text: str) -> date:
    return date(year, 3 * int(text) - 2, 1)


def _week(year: int, text: str) -> date:
    week, _, day = text.partition("-")
    return date.fromisocalendar(year, int(week), int(day or 1))


#: How each kind of period is written, apart from its year, and the day on which it starts.
_PERIODS: list[tuple[str, Callable[[int, str], date]]] = [
    (r"(?P<period>[a-z]{3,9})", _month),
    (r"M(?P<period>\d\d?)", _month),
    (r"(Q|Qtr|Quarter) ?(?P<period>[1-4])", _quarter),
    (r"(?P<period>[1-4])Q", _quarter),
    (r"(W|Wk|Week|KW|CW) ?(?P<period>\d\d?(-[1-7](?!\d))?)", _week),
]
#: pandas writes a week as its first and last days.
_RANGE = r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"


def read_periods(texts: pl.Series) -> pl.Series | None:
    """The first day of each, or None unless the first text is a period. Any that is not spelt like it is null."""
    if re.match(_RANGE, texts[0]):
        return texts.str.extract(_RANGE).str.to_date("%Y-%m-%d", strict=False)
    for period, start in _PERIODS:
        patterns = [f"{_YEAR}{_GAP}{period}", f"{period}{_GAP}{_YEAR}"]
        if start is _quarter:
            patterns.append(rf"{period}[-_/' ]*(?P<year>\d\d)")
        for pattern in (re.compile(one, re.IGNORECASE) for one in patterns):
            if _first_day(texts[0], pattern, start) is not None:
                return pl.Series([_first_day(text, pattern, start) for text in texts], dtype=pl.Date)
    return None


def _first_day(text: str, pattern: re.Pattern[str], start: Callable[[int, str], date]) -> date | None:
    if (match := pattern.fullmatch(text)) is None:
        return None
    year = int(match["year"])
    if len(match["year"]) == 2:  # As C and Polars read %y.
        year += 2000 if year < 69 else 1900
    try:
        return start(year, match["period"])
    except ValueError:
        return None
