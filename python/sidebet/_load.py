"""Opening a saved monitor."""

import os
from dataclasses import fields, replace
from typing import Any

from . import _codec
from ._audit import AuditMonitor
from ._compare import CompareMonitor
from ._confirm import ConfirmMonitor
from ._core import InputError
from ._fork import refuse_if_forked
from ._layouts import ColumnMap
from ._monitor import store
from ._output import at_home
from ._plan import Options

#: Options that have no bearing on the evidence, and so may differ from one run to the next.
_FREE = "threads", "encoding", "date_format", "decimal", "wait"


def load(path: str | os.PathLike[str], **options: Any) -> AuditMonitor | CompareMonitor | ConfirmMonitor:
    """Open a monitor that was saved in a folder, after checking every file.

    Any `options` must be those that it was made with, apart from `threads`, `wait` and those for reading files.

    Raises:
        InputError: If the state is damaged, too new or made with other options. The files are left alone.
    """

    refuse_if_forked()

    def checked(saved: Options, mapping: ColumnMap | None) -> Options:
        names = [one.name for one in fields(saved) if one.init]
        for name, value in options.items():
            if name not in names:
                raise InputError(f"{name} is no option of the monitor in {path}")
            before = _plain(name, getattr(saved, name))
            if name == "reference":  # A state keeps only what was worked out from the table.
                value = vars(replace(saved, **{name: value}))[name]
            recognised = _plain(name, getattr(mapping, name, before))
            if name not in _FREE and not any(_agrees(_plain(name, value), own) for own in (before, recognised)):
                raise InputError(
                    f"the state in {path} was made with {name}={getattr(saved, name)!r}, not {value!r}. Evidence "
                    "cannot be carried over to other options: keep those, or start a new state in another folder"
                )
        return replace(saved, **{name: value for name, value in options.items() if name in _FREE})

    saved, state, commit = store.load(at_home(path), checked)
    kind: Any = next(one for one in (AuditMonitor, CompareMonitor, ConfirmMonitor) if isinstance(saved, one.OPTIONS))
    monitor: AuditMonitor = object.__new__(kind)
    return monitor._start(saved, state, {commit})


def _agrees(given: Any, saved: Any) -> bool:
    """A learned correction that does not state its prior or bound takes those of the state."""
    if isinstance(given, dict) and isinstance(saved, dict) and given.keys() == saved.keys():
        stated = (name for name in given if name not in ("prior", "bound") or given[name] is not None)
        return all(_agrees(given[name], saved[name]) for name in stated)
    if isinstance(given, tuple) and isinstance(saved, tuple) and len(given) == len(saved):
        return all(map(_agrees, given, saved))
    return bool(given == saved)


def _plain(name: str, value: Any) -> Any:
    return _unordered(_codec.encode([value] if name == "series" and isinstance(value, str) else value))


def _unordered(value: Any) -> Any:
    """An encoded option, in a form in which the order of a mapping does not matter."""
    if isinstance(value, dict) and value["type"] == "pairs":
        return {_unordered(key): _unordered(item) for key, item in value["pairs"]}
    if isinstance(value, dict):
        return {name: _unordered(item) for name, item in value.items()}
    return tuple(map(_unordered, value)) if isinstance(value, list) else value
