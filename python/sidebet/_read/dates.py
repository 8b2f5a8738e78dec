"""Times from text. A spelling is accepted only if it fits every cell and no other gives different times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from zoneinfo import available_timezones

import polars as pl

from .._core import InputError
from .periods import read_periods

#: Makes the error for a column, given which of its cells are wrong, the rule that they break and some advice.
Refusal = Callable[[pl.Series, pl.Series, str, str], InputError]

_NUMERIC = [f"{first}{mark}{second}{mark}%Y" for mark in "/-" for first, second in (("%d", "%m"), ("%m", "%d"))]
_WITH_YEAR_LAST = [*_NUMERIC, "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%B-%Y"]
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", *_WITH_YEAR_LAST]
_DAYS += [form.replace("%Y", "%y") for form in _DAYS] + ["%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%B %y", "%B '%y"]
_CLOCKS = ["T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M", " %H:%M", " %I:%M:%S %p", " %I:%M %p"]
_OFFSET = r"\d:\d\d(?::[\d.]+)? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)$"
#: Whole numbers all in this range are likely to be a spreadsheet's numbers for the days of 1982 to 2064.
_SERIALS = 30_000, 60_000
_SERIAL_ZERO = (date(1899, 12, 30) - date(1970, 1, 1)).days
#: A spreadsheet's number for the last day of the year 9999.
_LAST_SERIAL = 2_958_465


@dataclass
class DateHabit:
    """The spelling that a table's dates have been shown to have. It settles later ones that have two readings."""

    form: str | None = None


def read_times(
    columns: Sequence[pl.Series], given: str | None, habit: DateHabit, refusal: Refusal
) -> dict[str, pl.Series]:
    """The columns share one spelling, so any of them may settle which, unless the user has `given` it."""
    if not columns:
        return {}
    texts = pl.concat(column.unique(maintain_order=True) for column in columns).unique(maintain_order=True).drop_nulls()
    if texts.is_empty():
        return {column.name: pl.Series([None] * len(column)) for column in columns}
    times = _read(texts, columns, given, habit, refusal)
    return {column.name: column.replace_strict(texts, times, return_dtype=times.dtype) for column in columns}


def _read(
    texts: pl.Series, columns: Sequence[pl.Series], given: str | None, habit: DateHabit, refusal: Refusal
) -> pl.Series:
    def refuse(text: str, rule: str, advice: str) -> InputError:
        column = next(column for column in columns if (column == text).any())
        return refusal(column, column == text, rule, advice)

    numbers = texts.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    is_padded = given is None and texts.str.contains(r"^0\d{5}").any()
    if not numbers.has_nulls() and given in (None, "number", "excel") and not is_padded:
        if given is None and numbers.is_between(*_SERIALS).all():
            advice = ", which may be a spreadsheet's number for a day; pass date_format='excel' or date_format='number'"
            raise refuse(texts[0], "must hold times that can be read in one way", advice)
        if given == "excel":
            if (is_no_day := ~numbers.is_between(0, _LAST_SERIAL)).any():
                raise refuse(texts.filter(is_no_day)[0], "must hold a spreadsheet's numbers for days", "")
            return (numbers + _SERIAL_ZERO).cast(pl.Date)
        days = _parse(numbers.cast(pl.String), "%Y%m%d") if numbers.is_between(19e6, 22e6).all() else None
        return numbers if given or days is None or days.has_nulls() else days.cast(pl.Date)

    if given is None and (periods := read_periods(texts)) is not None:
        if periods.has_nulls():
            raise refuse(texts.filter(periods.is_null())[0], f"must hold periods such as {texts[0]!r}", "")
        return periods

    zones = texts.str.extract(_OFFSET)
    if 0 < zones.null_count() < len(zones):
        raise refuse(texts.filter(zones.is_null())[0], "has times with offsets from UTC", ", which has none")
    local = texts if zones.has_nulls() else texts.str.strip_suffix(zones).str.strip_chars_end()
    forms = _DAYS if given is None else [given.removesuffix("%z").rstrip(), _DAYS[0]]
    readings = {form: _with_clocks(local, form) for form in forms if _with_clocks(local.head(1), form)[0] is not None}
    whole = {form: times for form, times in readings.items() if not times.has_nulls()}
    if not whole:
        best = min([*readings.values(), numbers], key=pl.Series.null_count)
        text = texts.filter(best.is_null())[0] if best.has_nulls() else texts[0]
        if given is not None:
            raise refuse(text, f"must hold times such as {given}", "")
        raise refuse(text, "must hold times in one spelling", "; if it is a time, pass its form as date_format=")
    if habit.form in whole:
        whole = {habit.form: whole[habit.form]}
    (form, times), *others = _plausible(whole).items()
    if not others and not form.startswith("%Y"):
        habit.form = form
    for other, rival in others if given is None else ():
        if (differs := times != rival).any():
            advice = f", whose parts may be in either order; pass date_format={form!r} or date_format={other!r}"
            raise refuse(texts.filter(differs)[0], "must hold dates that can be read in one way", advice)
    if not zones.has_nulls():
        return _zoned(times, zones)
    has_clock = texts.str.contains(":", literal=True).any() or any(part in form for part in ("%H", "%I", "%s"))
    return times if has_clock else times.cast(pl.Date)


def _plausible(readings: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Taking days for two-digit years spreads the dates over decades."""
    years = {form: times.dt.year().n_unique() for form, times in readings.items()}
    return {form: times for form, times in readings.items() if years[form] <= 3 * min(years.values())}


def _parse(texts: pl.Series, form: str) -> pl.Series:
    try:
        times = texts.str.to_datetime(form, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"date_format {form!r} cannot be used: {str(error).splitlines()[0]}") from None
    # %Y would take 24 for the year 24.
    return times.set(times.dt.year() < 1000, None)


def _with_clocks(texts: pl.Series, day: str) -> pl.Series:
    """Writers leave out a midnight or a fraction of zero, so each cell may have its own form of clock."""
    times = _parse(texts, day)
    for clock in _CLOCKS:
        if times.has_nulls() and "%H" not in day and "%I" not in day and "%d" in day:
            times = times.fill_null(_parse(texts, day + clock))
    return times


def _zoned(local: pl.Series, zones: pl.Series) -> pl.Series:
    """Instants, in a zone that has these offsets at them, so that weekdays and hours stay local."""
    digits = zones.str.replace_all(r"\D", "").str.pad_end(4, "0").cast(pl.Int64)
    minutes = (digits // 100 * 60 + digits % 100) * (1 - 2 * zones.str.starts_with("-").cast(pl.Int64))
    instants = (local - (minutes * 60_000_000).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")

    def fits(zone: str, every: int) -> bool:
        there = instants.gather_every(every).dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return (there == local.gather_every(every)).all()

    def candidates() -> Iterator[str]:
        yield "UTC"
        named = (zone for zone in available_timezones() if "/" in zone)
        yield from sorted(named, key=lambda zone: (not zone.startswith("Etc/GMT"), not zone.startswith("Europe"), zone))

    for zone in candidates():
        try:
            if fits(zone, 1 + len(local) // 100) and fits(zone, 1):
                return instants.dt.convert_time_zone(zone)
        except pl.exceptions.ComputeError:  # A zone that is newer than Polars' list.
            continue
    return instants
