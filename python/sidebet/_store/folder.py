"""A state's folder: its lock, its manifest, and saving and loading it whole. See `docs/monitor.md`."""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl
import xxhash

from .._base import saved_format
from .._base.codec import decode, encode
from .._base.state_files import STATE_FILE_NAME, StateFile, damaged, flush_folder
from .._base.threads import in_parallel
from .._core import VERSION, InputError
from .._schema.mapping import ColumnMap
from .._update.job import AnyJob, Options
from .._update.state import EarlyActuals, State
from .contents import read_contents, write_contents
from .entries import Body

#: Seconds to wait for another writer.
_PATIENCE = 10.0


class Saved(NamedTuple):
    """A monitor as it is kept."""

    job: AnyJob
    #: None until there has been a row.
    state: State | EarlyActuals | None
    #: The commits that it descends from. Each save adds its own.
    lineage: set[str]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder, which is made if need be. The lock ends with the process."""
    import filelock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        others = [path.name for path in folder.iterdir() if not _is_ours(path) and path.name[0] != "."]
        if not (folder / saved_format.MANIFEST).exists() and set(others) - {"lost+found"}:
            raise InputError(
                f"{folder} holds no state but has other files, such as {others[0]}; choose an empty folder"
            )
        with filelock.FileLock(folder.resolve() / saved_format.LOCK, timeout=_PATIENCE, is_singleton=True):
            yield
    except filelock.Timeout:
        raise InputError(f"another writer has the state in {folder}; try again when it has finished") from None
    except OSError as error:
        raise InputError(f"cannot write state in {folder}: {error.strerror or error}") from None


def _is_ours(path: Path) -> bool:
    return path.name in (saved_format.MANIFEST, saved_format.LOCK) or STATE_FILE_NAME.fullmatch(path.name) is not None


def _rendered(body: Body, version: int = saved_format.VERSION) -> bytes:
    checksum = xxhash.xxh3_64_hexdigest(json.dumps(body).encode())
    whole = {"format": saved_format.STATE, "version": version, "checksum": checksum, "body": body}
    return json.dumps(whole, indent=1).encode()


def manifest(folder: Path) -> Body:
    """What a folder's manifest says, with its `version`. It is empty if nothing has been saved there."""
    path = folder / saved_format.MANIFEST
    try:
        text = path.read_bytes()
    except FileNotFoundError:
        if any(one.suffix != ".tmp" and STATE_FILE_NAME.fullmatch(one.name) for one in folder.glob("*")):
            raise damaged(path, "it is missing") from None
        return {}
    except OSError as error:
        raise InputError(f"cannot read state in {folder}: {error.strerror or error}") from None
    try:
        whole = json.loads(text)
        version = whole["version"]
        if whole["format"] == saved_format.STATE and version not in range(
            saved_format.OLDEST_VERSION, saved_format.VERSION + 1
        ):
            raise InputError(
                f"the state in {folder} has format version {version}, and sidebet {VERSION} reads versions "
                f"{saved_format.OLDEST_VERSION} to {saved_format.VERSION}; open it with the sidebet that saved it"
            )
        body = dict(whole["body"])
        if text != _rendered(body, version):
            raise damaged(path, "its checksum is wrong")
    except InputError:
        raise
    except KeyError, TypeError, ValueError, RecursionError:
        raise damaged(path, "it is not a whole manifest") from None
    return body and body | {"version": version}


def _commit(folder: Path, body: Body, listed: Sequence[StateFile]) -> None:
    """Renaming the manifest is the one step that changes what the folder holds."""
    draft = StateFile.write(folder, ".tmp", [_rendered(body)])
    flush_folder(folder)
    for file in listed:
        file.keep()
    draft.path.replace(folder / saved_format.MANIFEST)
    flush_folder(folder)


def save_folder(folder: Path, saved: Saved, *, overwrite: bool) -> State | EarlyActuals | None:
    """Write a monitor, and return its state with the files that now hold it."""
    job, state, lineage = saved
    with locked(folder):
        folder = folder.resolve()
        if not overwrite and (found := manifest(folder).get("commit")) and found not in lineage:
            raise InputError(
                f"{folder} holds a state that this monitor did not come from, so another writer may have saved since. "
                "Load it and update again, or pass overwrite=True to lose it"
            )
        if not (folder / saved_format.MANIFEST).exists():
            # So that files left by a first save that is killed are not taken for a state that has lost its manifest.
            _commit(folder, {}, [])

        commit = secrets.token_hex(8)
        body = {"commit": commit, "options": encode(job.options)}
        listed: list[StateFile] = []
        if state is not None:
            state, description, listed = write_contents(state, folder)
            body |= description
        lineage.add(commit)
        _commit(folder, body, listed)

        _tidy(folder, listed, job.options.threads)
    return state


def _tidy(folder: Path, listed: Sequence[StateFile], threads: int | None) -> None:
    """Delete the files that are not listed. The save has succeeded, so any that will not go are left for the next."""

    def delete(path: Path) -> None:
        with suppress(OSError):
            path.unlink()

    wanted = {file.path for file in listed}
    with suppress(OSError):
        unwanted = [path for path in folder.iterdir() if STATE_FILE_NAME.fullmatch(path.name) and path not in wanted]
        in_parallel(delete, unwanted, threads, "Saving")


def load_folder(folder: Path, job_of: Callable[[Options, ColumnMap | None], AnyJob]) -> Saved:
    """Read a monitor. `job_of` is shown its options and mapping before any other file is read, and may refuse them."""
    while True:
        body = manifest(folder)
        if not body:
            raise InputError(f"there is no saved state in {folder}")
        try:
            mapping = decode(body.get("mapping"))
            job = job_of(decode(body["options"]), mapping)
            state = read_contents(folder.resolve(), body, job, mapping)
            return Saved(job, state, {body["commit"]})
        except (InputError, FileNotFoundError) as error:
            if manifest(folder) != body:  # A writer has just finished.
                continue
            if isinstance(error, InputError):
                raise
            raise damaged(Path(error.filename), "it is missing") from None
        except OSError as error:
            raise InputError(f"cannot read state in {folder}: {error.strerror or error}") from None
        except (LookupError, TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
            raise damaged(folder / saved_format.MANIFEST, f"it does not describe a state ({error!r})") from None
