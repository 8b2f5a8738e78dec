"""Numbers and names as they read in a sentence."""

import math
import re
from collections.abc import Iterable, Sequence

_MOST_NAMES = 8
_MOST_DECIMALS = 6
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def percent(share: float, level: float = 0.5) -> str:
    """With decimals for a level near 0 or 1, where whole percents would hide the difference."""
    if 0.05 <= level <= 0.95:
        return f"{100 * share:.0f}%"
    tail = min(level, 1 - level)
    decimals = min(math.ceil(-math.log10(100 * tail)), _MOST_DECIMALS) if 0 < tail < 0.001 else 1
    return f"{100 * share:.{decimals}f}%"


def amount(value: float, digits: int = 4) -> str:
    """To this many significant digits, with commas between thousands."""
    return f"{rounded(value, digits):,.10g}"


def more_of(count: int, noun: str, verb_for_one: str, verb: str) -> str:
    """Such as "1 more model is" or "2 more models are"."""
    return f"{plural(count, f'more {noun}')} {verb_for_one if count == 1 else verb}"


def rounded(value: float, digits: int) -> float:
    """To this many significant digits."""
    return float(f"{value:.{digits}g}")


def first_few(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:_MOST_NAMES])) + ", ..." * (len(names) > _MOST_NAMES)


def how_far(horizons: Sequence[int], lag: int) -> str:
    """What a test assumed that each forecast knew, such as "horizons 1 to 14, no lag"."""
    first, last = min(horizons), max(horizons)
    if first == last:
        ahead = f"horizon {first}"
    elif len(horizons) == last - first + 1:
        ahead = f"horizons {first} to {last}"
    else:
        ahead = f"{len(horizons)} horizons from {first} to {last}"
    return f"{ahead}, lag {lag}" if lag else f"{ahead}, no lag"


def forecast_name(level: float, column: str) -> str:
    """A column named by a bare number goes by its level."""
    return column if column[:1].isalpha() else f"q{level:g}"


def plainly(value: object) -> str:
    """With nothing for None, and midnight left off a date."""
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def shorten(text: str, most: int) -> str:
    """Users' text, cut to a length and with control characters made visible."""
    return printable(text if len(text) <= most else text[: most - 1] + "\u2026")


def printable(line: str) -> str:
    """Users' text with no character that could give a terminal orders, start a new line or turn the text round."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], line)


def join_lines(lines: Iterable[str]) -> str:
    """Lines that may hold users' text, joined so that each stays one line."""
    return "\n".join(map(printable, lines))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table, indented."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
