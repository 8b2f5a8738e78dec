"""Numbers and names as they read in a sentence."""

import re
from collections.abc import Sequence

_MOST_NAMES = 8


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def percent(share: float, level: float = 0.5) -> str:
    """With a decimal for a level near 0 or 1, where whole percents would hide the difference."""
    return f"{100 * share:.{0 if 0.05 <= level <= 0.95 else 1}f}%"


def rounded(value: float, digits: int) -> float:
    """To this many significant digits."""
    return float(f"{value:.{digits}g}")


def first_few(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:_MOST_NAMES])) + ", ..." * (len(names) > _MOST_NAMES)


def how_far(horizons: Sequence[int]) -> str:
    return f"horizon {horizons[0]}" if len(horizons) == 1 else f"{len(horizons)} horizons"


def forecast_name(level: float, column: str) -> str:
    """A column named by a bare number goes by its level."""
    return column if column[:1].isalpha() else f"q{level:g}"


def plainly(value: object) -> str:
    """With nothing for None, and midnight left off a date."""
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def shorten(text: str, most: int) -> str:
    """Users' text, cut to a length and with control characters made visible."""
    return printable(text if len(text) <= most else text[: most - 1] + "\u2026")


def printable(text: str) -> str:
    """Users' text with no character that could give a terminal orders."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
