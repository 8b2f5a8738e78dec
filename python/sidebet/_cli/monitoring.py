"""The commands that work on a saved monitor."""

import re
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from .._api.load import load
from .._api.registry import JOBS
from .._base.checks import choice
from .._base.files import at_home
from .._base.words import percent, plainly, plural
from .._core import InputError
from .._jobs.audit.result import AuditResult
from .._jobs.monitor import AnyMonitor
from .._jobs.result import AnyResult
from .._results.alarms import ACKNOWLEDGED, NEW, OPEN
from .._results.feed import Feed
from .._store.folder import locked, manifest
from .._update.state import FLAGGED, FLEET, FLEET_CHANGE
from . import flags
from .app import OUTPUT, Exit, Outcome, Settings, command, panels_for, tables_in
from .output import Output

_MOST_LISTED = 20
_MOST_FLEETS = 5
_STATE = {"State": (flags.STATE,)}
_CHOICE = {"State": (flags.STATE, flags.IDS, flags.ALL, flags.ONE_MODEL)}
_EVERY_OPTION = {name for job in JOBS for name in job.keywords}
_NO_FORECAST = "Stale feed: there has been no forecast yet."
_OUTCOMES_WAIT = "The outcomes are kept until their forecasts come."
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _folder(settings: Settings) -> Path:
    if "state" not in settings:
        raise InputError("say where the monitor is kept, with --state FOLDER")
    return at_home(settings.pop("state"))


@command({"State": (flags.STATE, *flags.MONITORING), **panels_for(_EVERY_OPTION), **OUTPUT})
def update(settings: Settings, output: Output) -> Outcome:
    """Add a day's files to a saved monitor, or start one, and report the alarms that are new."""
    folder = _folder(settings)
    is_final = settings.pop("flush", False)
    patience = _duration(settings.pop("stale_after")) if "stale_after" in settings else None
    tables = tables_in(settings, may_be_empty=is_final or "actuals" in settings)
    with locked(folder):
        name = settings.pop("job", None)
        monitor = load(folder, **settings) if manifest(folder) else _new(name, settings)
        if name not in (None, monitor.JOB.NAME):
            raise InputError(f"the state in {folder} is of {monitor.JOB.NOUN}; start a new one in another folder")
        output.check((*monitor.RESULT.TABLES, "alarms"), tables, folder)
        if any(tables):
            monitor.update(*tables)
        if is_final:
            monitor.flush()
        if (feed := monitor.feed) is None:
            is_stale = tables[1] is None
            text = output.write_without_result(
                _NO_FORECAST if is_stale else _OUTCOMES_WAIT, {"new_alarms": 0, "stale_feed": is_stale}
            )
            if not is_stale:
                monitor.save(folder)
            return Outcome(text, Exit.STALE if is_stale else Exit.QUIET)

        alarms = monitor.alarms()
        result = monitor.result()
        staleness = _staleness(feed, patience, is_final=is_final, has_actuals=tables[1] is not None)
        news = [*_listed(alarms), *([] if staleness is None else [f"Stale feed: {staleness}."]), *_latest(result)]
        new_alarms = alarms.filter(status=NEW).height
        facts = {"new_alarms": new_alarms, "stale_feed": staleness is not None, "alarms": alarms}
        text = output.write(result, facts, news)
        monitor.save(folder)
    if new_alarms:
        return Outcome(text, Exit.ALARM, partial(_mark_announced, monitor, folder))
    return Outcome(text, Exit.QUIET if staleness is None else Exit.STALE)


def _mark_announced(monitor: AnyMonitor, folder: Path) -> None:
    """The rows are safe by now. If this fails too, the same alarms are new next time."""
    monitor.announce()
    with suppress(InputError):
        monitor.save(folder)


def _staleness(feed: Feed, patience: timedelta | None, *, is_final: bool, has_actuals: bool) -> str | None:
    """Why a feed is stale, if it is."""
    if 2 * feed.stale > feed.expected:
        return f"{feed.stale:,} of {feed.expected:,} series have fallen behind"
    if patience is not None:
        return _too_old(feed.latest, patience)
    if feed.has_new_outcomes or is_final:
        return None
    if has_actuals:
        return "this update brought no new outcome"
    return None if feed.has_new_forecasts else "this update brought nothing new"


def _latest(result: AnyResult) -> list[str]:
    """For each of the fleets that have changed most: the forecast whose latest coverage is furthest from its usual."""
    if not isinstance(result, AuditResult):
        return []
    latest = result.latest.drop_nulls("usual")
    owners = latest.columns[: latest.columns.index("forecast")]
    expected = pl.col("expected")
    change = (pl.col("observed") - pl.col("usual")).abs() / (expected * (1 - expected)).sqrt()
    rows = latest.sort(change, descending=True, maintain_order=True)
    lines = []
    for row in (
        (rows.unique(owners, keep="first", maintain_order=True) if owners else rows.head(1))
        .head(_MOST_FLEETS)
        .to_dicts()
    ):
        owner = "".join(f", {name} {row[name]}" for name in owners)
        now, usual = (percent(row[name], row["expected"]) for name in ("observed", "usual"))
        covered = f"{row['forecast']} covered {now} of {plural(row['n'], 'outcome')}"
        lines.append(f"Latest period ({plainly(row['period'])}{owner}): {covered}, against {usual} usually.")
    return lines


def _new(job_name: str | None, settings: Settings) -> AnyMonitor:
    """A monitor of the job of this name, or else of the one that these settings choose."""
    by_name = {job.monitor.JOB.NAME: job for job in JOBS}
    if job_name is None:
        chosen = next((job for job in JOBS if job.required and settings.keys() >= set(job.required)), JOBS[0])
    else:
        chosen = by_name[choice("--job", job_name, list(by_name))]
    job = chosen.monitor.JOB
    chosen.need_required(settings)
    for name in settings.keys() - {option.name for option in fields(job.OPTIONS)}:
        raise InputError(f"{name}= is no option of {job.NOUN}")
    return chosen.monitor(**settings)


def _duration(text: object) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6})([mhdw])", str(text))):
        raise InputError(f"--stale-after must be such as 90m, 36h, 3d or 2w, got {text!r}")
    return timedelta(**{_UNITS[match[2]]: int(match[1])})


def _too_old(latest: pl.Series, patience: timedelta) -> str | None:
    """Why a feed whose outcomes have reached this time is stale by the clock, if it is."""
    if latest.dtype not in (pl.Date, pl.Datetime):
        raise InputError("--stale-after needs times that are dates")
    if latest.is_empty():
        return "there has been no outcome"
    time = latest.item()
    moment = time if isinstance(time, datetime) else datetime.combine(time, datetime.min.time())
    return (
        f"the latest outcome of most series is of {time}"
        if datetime.now(UTC) - moment.astimezone() > patience
        else None
    )


def _listed(standing: pl.DataFrame) -> list[str]:
    new, still_open, acknowledged = (standing.filter(status=status).height for status in (NEW, OPEN, ACKNOWLEDGED))
    lines = [f"{plural(new, 'new alarm')}; {still_open:,} still open and {acknowledged:,} acknowledged."]
    for row in standing.head(min(new, _MOST_LISTED)).iter_rows(named=True):
        alarm, _, when = (row.pop(name) for name in ("alarm", "status", "alarm_at"))
        names = [f"{name} {value}" for name, value in row.items() if value is not None]
        subject = ", ".join(["the fleet", *names] if alarm in (FLEET, FLEET_CHANGE) else names or ["the series"])
        event = f"flagged, first rejected at {when}" if alarm in (FLAGGED, FLEET) else f"change at {when}"
        lines.append(f"  {subject}: {event}")
    if new > _MOST_LISTED:
        lines.append(f"  and {new - _MOST_LISTED:,} more")
    return lines


@command(_STATE | OUTPUT, reads=False)
def status(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Show where a saved monitor stands, and change nothing."""
    monitor = load(folder := _folder(settings))
    output.check((*monitor.RESULT.TABLES, "alarms"), [], folder)
    alarms = monitor.alarms()
    result = monitor.result()
    return output.write(result, {"alarms": alarms}, [*_listed(alarms), *_latest(result)]), Exit.QUIET


def _changed(settings: Settings, method: str, **more: bool) -> int:
    folder = _folder(settings)
    texts = settings.get("id")
    if (texts is None) != settings.get("all", False):
        raise InputError("name the series with --id, or pass --all")
    monitor = load(folder)
    is_composite = len(monitor.mapping.series) > 1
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


@command(_CHOICE, reads=False)
def retire(settings: Settings, output: Output) -> tuple[str, Exit]:
    """End some series. They keep their verdicts, and no more rows of them are expected."""
    return f"Retired {_changed(settings, 'retire'):,} series.", Exit.QUIET
