"""The commands that work on a saved monitor."""

import re
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from .._api.load import load
from .._api.registry import JOBS
from .._base.files import at_home
from .._base.words import plural
from .._core import InputError
from .._jobs.monitor import AnyMonitor
from .._results.alarms import ACKNOWLEDGED, NEW, OPEN
from .._store.folder import locked, manifest
from . import flags
from .app import OUTPUT, Exit, Settings, command, panels_for, tables_in
from .output import Output

_MOST_LISTED = 20
_STATE = {"State": (flags.STATE,)}
_CHOICE = {"State": (flags.STATE, flags.IDS, flags.ALL, flags.ONE_MODEL)}
_EVERY_OPTION = {name for job in JOBS for name in job.keywords}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _folder(settings: Settings) -> Path:
    if "state" not in settings:
        raise InputError("say where the monitor is kept, with --state FOLDER")
    return at_home(settings.pop("state"))


@command({"State": (flags.STATE, *flags.MONITORING), **panels_for(_EVERY_OPTION), **OUTPUT})
def update(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Add a day's files to a saved monitor, or start one, and report the alarms that are new."""
    folder = _folder(settings)
    is_final = settings.pop("flush", False)
    patience = _duration(settings.pop("stale_after")) if "stale_after" in settings else None
    tables = tables_in(settings, may_be_empty=is_final or "actuals" in settings)
    with locked(folder):
        monitor = load(folder, **settings) if manifest(folder) else _new(settings)
        output.check((*monitor.RESULT.TABLES, "alarms"), tables, folder)
        before = monitor.feed
        if any(tables):
            monitor.update(*tables)
        if is_final:
            monitor.flush()
        if (feed := monitor.feed) is None:
            return "Stale feed: there has been no row yet.", Exit.STALE

        standing = monitor.announce()
        news = _listed(standing)
        if patience is not None:
            staleness = _too_old(feed.latest, patience)
        elif not is_final and feed.outcomes == (before.outcomes if before else 0):
            staleness = "this update brought no new outcome"
        else:
            staleness = None
        if staleness is not None:
            news.append(f"Stale feed: {staleness}.")
        new_alarms = standing.filter(status=NEW).height
        facts = {"new_alarms": new_alarms, "stale_feed": staleness is not None, "alarms": standing}
        # If writing fails, nothing is saved and the same alarms are new next time.
        text = output.write(monitor.result(), facts, news)
        monitor.save(folder)
    if new_alarms:
        return text, Exit.ALARM
    return text, Exit.QUIET if staleness is None else Exit.STALE


def _new(settings: Settings) -> AnyMonitor:
    """A monitor of the job that these settings choose."""
    chosen = next((job for job in JOBS if job.required and settings.keys() >= set(job.required)), JOBS[0])
    job = chosen.monitor.JOB
    for name in settings.keys() - {option.name for option in fields(job.OPTIONS)}:
        raise InputError(f"{name}= is no option of {job.NOUN}")
    return chosen.monitor(**settings)


def _duration(text: object) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6})([mhdw])", str(text))):
        raise InputError(f"--stale-after must be such as 90m, 36h, 3d or 2w, got {text!r}")
    return timedelta(**{_UNITS[match[2]]: int(match[1])})


def _too_old(latest: pl.Series, patience: timedelta) -> str | None:
    """Why a feed whose latest outcome is of this time is stale by the clock, if it is."""
    if latest.dtype not in (pl.Date, pl.Datetime):
        raise InputError("--stale-after needs times that are dates")
    time = latest.item()
    if time is None:
        return "there has been no outcome"
    moment = time if isinstance(time, datetime) else datetime.combine(time, datetime.min.time())
    return f"the latest outcome is of {time}" if datetime.now(UTC) - moment.astimezone() > patience else None


def _listed(standing: pl.DataFrame) -> list[str]:
    new, still_open, acknowledged = (standing.filter(status=status).height for status in (NEW, OPEN, ACKNOWLEDGED))
    lines = [f"{plural(new, 'new alarm')}; {still_open:,} still open and {acknowledged:,} acknowledged."]
    for row in standing.head(min(new, _MOST_LISTED)).iter_rows(named=True):
        alarm, _, when = (row.pop(name) for name in ("alarm", "status", "alarm_at"))
        series = ", ".join(f"{name} {value}" for name, value in row.items()) or "the series"
        event = f"flagged, first rejected at {when}" if alarm == "flagged" else f"change at {when}"
        lines.append(f"  {series}: {event}")
    if new > _MOST_LISTED:
        lines.append(f"  and {new - _MOST_LISTED:,} more")
    return lines


@command(_STATE | OUTPUT, reads=False)
def status(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Show where a saved monitor stands, and change nothing."""
    monitor = load(folder := _folder(settings))
    output.check((*monitor.RESULT.TABLES, "alarms"), [], folder)
    standing = monitor.announce()
    return output.write(monitor.result(), {"alarms": standing}, _listed(standing)), Exit.QUIET


def _changed(settings: Settings, method: str, **more: bool) -> int:
    folder = _folder(settings)
    texts = settings.get("id")
    if (texts is None) != settings.get("all", False):
        raise InputError("name the series with --id, or pass --all")
    monitor = load(folder)
    feed = monitor.feed
    is_composite = feed is not None and len(feed.mapping.series) > 1
    ids = texts and [tuple(text.split(",")) if is_composite else text for text in texts]
    count: int = getattr(monitor, method)(ids, model=settings.get("model"), **more)
    monitor.save(folder)
    return count


@command(_CHOICE, reads=False)
def acknowledge(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Mark alarms as dealt with."""
    return f"Acknowledged {plural(_changed(settings, 'acknowledge'), 'alarm')}.", Exit.QUIET


@command({"State": (*_CHOICE["State"], flags.FORGET)}, reads=False)
def restart(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Begin a new test of some series after their model has changed. Their evidence is dropped."""
    count = _changed(settings, "restart", forget=settings.get("forget", False))
    return f"Restarted {count:,} series.", Exit.QUIET
