"""The commands that work on a saved monitor."""

import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .. import _audit, _compare, _confirm
from .._core import InputError
from .._load import load
from .._monitor import Monitor, alarms, store
from .._output import at_home
from .._tables import known, restore_times
from .._words import plural
from . import flags
from .app import AUDIT, OUTPUT, Exit, Settings, command, tables_in
from .output import Output

_MOST_LISTED = 20
_STATE = {"State": (flags.STATE,)}
_CHOICE = {"State": (flags.STATE, flags.IDS, flags.ALL, flags.ONE_MODEL)}
_INSTEAD = {"A comparison instead": flags.COMPARING, "A confirmation instead": flags.CONFIRMING}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _folder(settings: Settings) -> Path:
    if "state" not in settings:
        raise InputError("say where the monitor is kept, with --state FOLDER")
    return at_home(settings.pop("state"))


@command({"State": (flags.STATE, *flags.MONITORING)} | AUDIT | _INSTEAD | OUTPUT)
def update(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Add a day's files to a saved monitor, or start one, and report the alarms that are new."""
    folder, is_final = _folder(settings), settings.pop("flush", False)
    patience = None if "stale_after" not in settings else _duration(settings.pop("stale_after"))
    tables = tables_in(settings, may_be_empty=is_final or "actuals" in settings)
    with store.locked(folder):
        monitor = load(folder, **settings) if store.manifest(folder) else _new(settings)
        output.check((*monitor.RESULT.TABLES, "alarms"), tables, folder)
        before = _outcomes_so_far(monitor)
        if any(tables):
            monitor.update(*tables)
        if monitor._state is None:
            return "Stale feed: there has been no row yet.", Exit.STALE
        if is_final:
            monitor.flush()
        standing, staleness = monitor.announce(), _staleness(monitor, None if is_final else before, patience)
        new = standing.filter(status=alarms.NEW)
        facts = {"new_alarms": new.height, "stale_feed": staleness is not None, "alarms": standing}
        # If writing fails, nothing is saved and the same alarms are new next time.
        text = output.write(monitor.result(), facts, [*_listed(standing), *filter(None, [staleness])])
        monitor.save(folder)
    return text, Exit.ALARM if new.height else Exit.STALE if staleness else Exit.QUIET


def _new(settings: Settings) -> Monitor[Any]:
    kinds: dict[str, Any] = {"challenger": _compare.CompareMonitor, "correction": _confirm.ConfirmMonitor}
    kind: type[Monitor[Any]] = next((kinds[name] for name in kinds if name in settings), _audit.AuditMonitor)
    for name in settings.keys() - kind.OPTIONS.__dataclass_fields__:
        raise InputError(f"{name}= is no option of {kind.OPTIONS.NOUN}")
    return kind(**settings)


def _outcomes_so_far(monitor: Monitor[Any]) -> int:
    if (state := monitor._state) is None:
        return 0
    mapping = state.plan.mapping
    held = state.waiting.filter(known(state.waiting[mapping.outcome]))
    return int(state.recent.steps.sum()) + held.select(*mapping.keys.series, mapping.time).n_unique()


def _duration(text: object) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6})([mhdw])", str(text))):
        raise InputError(f"--stale-after must be such as 90m, 36h, 3d or 2w, got {text!r}")
    return timedelta(**{_UNITS[match[2]]: int(match[1])})


def _staleness(monitor: Monitor[Any], before: int | None, patience: timedelta | None) -> str | None:
    """Why the feed looks stuck, if it does."""
    state = monitor._begun
    if patience is None:
        return "Stale feed: this update brought no new outcome." if _outcomes_so_far(monitor) == before else None
    if state.plan.time_type not in (pl.Date, pl.Datetime):
        raise InputError("--stale-after needs times that are dates")
    mapping = state.plan.mapping
    settled = restore_times(mapping.time, np.array([state.recent.times.max()]), state.plan.time_type)
    latest = settled.append(state.waiting.filter(known(state.waiting[mapping.outcome]))[mapping.time]).max()
    if not isinstance(latest, date):
        return "Stale feed: there has been no outcome."
    moment = latest if isinstance(latest, datetime) else datetime.combine(latest, datetime.min.time())
    return (
        f"Stale feed: the latest outcome is of {latest}."
        if datetime.now(UTC) - moment.astimezone() > patience
        else None
    )


def _listed(standing: pl.DataFrame) -> list[str]:
    counts = {status: (standing["status"] == status).sum() for status in (alarms.NEW, alarms.OPEN, alarms.ACKNOWLEDGED)}
    new, still_open, acknowledged = map(int, counts.values())
    lines = [f"{plural(new, 'new alarm')}; {still_open:,} still open and {acknowledged:,} acknowledged."]
    for row in standing.head(min(new, _MOST_LISTED)).iter_rows(named=True):
        alarm, _, when = (row.pop(name) for name in ("alarm", "status", "alarm_at"))
        series = ", ".join(f"{name} {value}" for name, value in row.items()) or "the series"
        lines.append(
            f"  {series}: " + (f"flagged, first rejected at {when}" if alarm == "flagged" else f"change at {when}")
        )
    return lines + [f"  and {new - _MOST_LISTED:,} more"] * (new > _MOST_LISTED)


@command(_STATE | OUTPUT, reads=False)
def status(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Show where a saved monitor stands, and change nothing."""
    monitor = load(folder := _folder(settings))
    output.check((*monitor.RESULT.TABLES, "alarms"), [], folder)
    standing = monitor.announce()
    return output.write(monitor.result(), {"alarms": standing}, _listed(standing)), Exit.QUIET


def _changed(settings: Settings, method: str, **more: bool) -> int:
    folder, texts = _folder(settings), settings.get("id")
    if (texts is None) != settings.get("all", False):
        raise InputError("name the series with --id, or pass --all")
    monitor = load(folder)
    is_composite = len(monitor._begun.plan.mapping.series) > 1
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
