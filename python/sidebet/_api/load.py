"""Opening a saved monitor."""

import os
from dataclasses import fields, replace
from typing import Any

from .._base.codec import encode
from .._base.files import at_home
from .._base.fork import refuse_if_forked
from .._core import InputError
from .._jobs.monitor import AnyMonitor
from .._schema.mapping import ColumnMap
from .._store.folder import load_folder
from .._update.job import AnyJob, Options
from .registry import JOBS

#: Options that have no bearing on the evidence, and so may differ from one run to the next.
_FREE = "threads", "encoding", "date_format", "decimal", "window", "wait"


def load(path: str | os.PathLike[str], **options: Any) -> AnyMonitor:
    """Open a monitor that was saved in a folder, after checking every file.

    Any `options` must be as it was made, apart from `threads`, `window`, `wait` and those for reading files.

    Raises:
        InputError: If the state is damaged, too new or made with other options. The files are left alone.
    """
    refuse_if_forked()

    def job_of(saved: Options, mapping: ColumnMap | None) -> AnyJob:
        kind = next(one.monitor.JOB for one in JOBS if isinstance(saved, one.monitor.JOB.OPTIONS))
        for name, value in options.items():
            if name not in {option.name for option in fields(saved)}:
                raise InputError(f"{name} is no option of the monitor in {path}")
            if name == "reference":  # A state keeps only what was worked out from the table.
                value = getattr(kind.of(replace(saved, **{name: value})).options, name)
            if name not in _FREE and not _is_as_saved(name, value, saved, mapping):
                raise InputError(
                    f"the state in {path} was made with {name}={getattr(saved, name)!r}, not {value!r}. Evidence "
                    "cannot be carried over to other options: keep those, or start a new state in another folder"
                )
        return kind.of(replace(saved, **{name: value for name, value in options.items() if name in _FREE}))

    saved = load_folder(at_home(path), job_of)
    return next(one.monitor for one in JOBS if isinstance(saved.job, one.monitor.JOB)).resumed(saved)


def _is_as_saved(name: str, value: Any, saved: Options, mapping: ColumnMap | None) -> bool:
    """Whether an option has the value that it was given, or the one that was recognised in its place."""
    given = getattr(saved, name)
    recognised = getattr(mapping, name, given)
    return any(_agrees(_plain(name, value), _plain(name, own)) for own in (given, recognised))


def _agrees(given: Any, saved: Any) -> bool:
    """A learned correction that does not state its prior or bound takes those of the state."""
    if isinstance(given, dict) and isinstance(saved, dict) and given.keys() == saved.keys():
        stated = (name for name in given if name not in ("prior", "bound") or given[name] is not None)
        return all(_agrees(given[name], saved[name]) for name in stated)
    if isinstance(given, tuple) and isinstance(saved, tuple) and len(given) == len(saved):
        return all(map(_agrees, given, saved, strict=True))
    return bool(given == saved)


def _plain(name: str, value: Any) -> Any:
    return _unordered(encode([value] if name == "series" and isinstance(value, str) else value))


def _unordered(value: Any) -> Any:
    """An encoded option, in a form in which the order of a mapping does not matter."""
    if isinstance(value, dict) and value["type"] == "pairs":
        return {_unordered(key): _unordered(item) for key, item in value["pairs"]}
    if isinstance(value, dict):
        return {name: _unordered(item) for name, item in value.items()}
    return tuple(map(_unordered, value)) if isinstance(value, list) else value
