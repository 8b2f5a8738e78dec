"""Opening a saved monitor."""

import os
from dataclasses import fields, replace
from typing import Any

from . import _codec
from ._audit import AuditMonitor
from ._confirm import ConfirmMonitor
from ._core import InputError
from ._layouts import ColumnMap
from ._monitor import store
from ._output import at_home
from ._plan import Options

#: Options that have no bearing on the evidence, and so may differ from one run to the next.
_FREE = "threads", "encoding", "date_format", "decimal", "wait"


def load(path: str | os.PathLike[str], **options: Any) -> AuditMonitor | ConfirmMonitor:
    """Open a monitor that was saved in a folder, after checking every file.

    Any `options` must be those that it was made with, apart from `threads`, `wait` and those for reading files.

    Raises:
        InputError: If the state is damaged, too new or made with other options. The files are left alone.
    """

    def checked(saved: Options, mapping: ColumnMap | None) -> Options:
        names = [one.name for one in fields(saved) if one.init]
        for name, value in options.items():
            if name not in names:
                raise InputError(f"{name} is no option of the monitor in {path}")
            before = _plain(name, getattr(saved, name))
            if name not in _FREE and _plain(name, value) not in (before, _plain(name, getattr(mapping, name, before))):
                raise InputError(
                    f"the state in {path} was made with {name}={getattr(saved, name)!r}, not {value!r}. Evidence "
                    "cannot be carried over to other options: keep those, or start a new state in another folder"
                )
        return replace(saved, **{name: value for name, value in options.items() if name in _FREE})

    saved, state, commit = store.load(at_home(path), checked)
    blank = object.__new__(AuditMonitor) if isinstance(saved, AuditMonitor.OPTIONS) else object.__new__(ConfirmMonitor)
    return blank._start(saved, state, {commit})


def _plain(name: str, value: Any) -> Any:
    return _codec.decode(_codec.encode([value] if name == "series" and isinstance(value, str) else value))
