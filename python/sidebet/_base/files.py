"""Writing files, so that a failure leaves what was there before."""

import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._core import InputError

_SCRATCH_FOLDERS: set[Path] = set()


def at_home(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. A name such as Excel's `~$book.xlsx` is left alone."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, got {path!r}")
    return Path(os.path.expanduser(path))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary file to write, which then takes the place of `path`."""
    target = at_home(path)
    try:
        if target.exists() and not target.is_file():  # Such as /dev/stdout.
            yield target
            return
        target = target.resolve()
        temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            # A report that its owner made private stays so.
            temporary.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def is_scratch(folder: Path) -> bool:
    return folder in _SCRATCH_FOLDERS


def scratch(owner: object) -> tuple[Path, Callable[[], object]]:
    """A temporary folder that other users cannot read, and what deletes it. It goes with its owner at the latest."""
    folder, process = Path(tempfile.mkdtemp(prefix="sidebet-")), os.getpid()

    _SCRATCH_FOLDERS.add(folder)

    def delete() -> None:
        _SCRATCH_FOLDERS.discard(folder)
        if os.getpid() == process:  # A forked child must leave its parent's folder alone.
            shutil.rmtree(folder, ignore_errors=True)

    return folder, weakref.finalize(owner, delete)
