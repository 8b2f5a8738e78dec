"""State on disk. The format is described in `docs/monitor.md`."""

import io
import json
import secrets
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock
import polars as pl
import xxhash

from .. import _codec
from .._core import STATE_FORMAT, VERSION, InputError
from .._engine import Array
from .._fleet import Fleets, Ledger, Traits
from .._gaps import Gaps
from .._plan import Options, Plan
from .._receipt import Receipt
from .._tables import Schedule
from . import files, migrate
from .files import File, damaged
from .recent import Recent
from .records import MOST_IN_MEMORY, Bucket, Records, in_parallel
from .state import State

FORMAT = "sidebet state"
FORMAT_VERSION = STATE_FORMAT
_OLDEST_VERSION = 2
MANIFEST, _LOCK = "manifest.json", "lock"
#: Seconds to wait for another writer.
_PATIENCE = 10.0
Body = dict[str, Any]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder, which is made if need be. The lock ends with the process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        others = [path.name for path in folder.iterdir() if not _is_ours(path) and path.name[0] != "."]
        if not (folder / MANIFEST).exists() and set(others) - {"lost+found"}:
            raise InputError(
                f"{folder} holds no state but has other files, such as {others[0]}; choose an empty folder"
            )
        with filelock.FileLock(folder.resolve() / _LOCK, timeout=_PATIENCE, is_singleton=True):
            yield
    except filelock.Timeout:
        raise InputError(f"another writer has the state in {folder}; try again when it has finished") from None
    except OSError as error:
        raise InputError(f"cannot write state in {folder}: {error.strerror or error}") from None


def _is_ours(path: Path) -> bool:
    return path.name in (MANIFEST, _LOCK) or files.NAME.fullmatch(path.name) is not None


def _rendered(body: Body, version: int = FORMAT_VERSION) -> bytes:
    checksum = xxhash.xxh3_64_hexdigest(json.dumps(body).encode())
    return json.dumps({"format": FORMAT, "version": version, "checksum": checksum, "body": body}, indent=1).encode()


def manifest(folder: Path) -> Body:
    """What a folder's manifest says, with its `version`. It is empty if nothing has been saved there."""
    path = folder / MANIFEST
    try:
        text = path.read_bytes()
    except FileNotFoundError:
        if any(one.suffix != ".tmp" and files.NAME.fullmatch(one.name) for one in folder.glob("*")):
            raise damaged(path, "it is missing") from None
        return {}
    except OSError as error:
        raise InputError(f"cannot read state in {folder}: {error.strerror or error}") from None
    try:
        whole = json.loads(text)
        form, version = whole["format"], whole["version"]
        if form == FORMAT and version not in range(_OLDEST_VERSION, FORMAT_VERSION + 1):
            raise InputError(
                f"the state in {folder} has format version {version}, and sidebet {VERSION} reads versions "
                f"{_OLDEST_VERSION} to {FORMAT_VERSION}; open it with the sidebet that saved it"
            )
        if text != _rendered(body := dict(whole["body"]), version):
            raise damaged(path, "its checksum is wrong")
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError):
        raise damaged(path, "it is not a whole manifest") from None
    return body and body | {"version": version}


def _commit(folder: Path, body: Body, listed: Sequence[File]) -> None:
    """Renaming the manifest is the one step that changes what the folder holds."""
    draft = File.write(folder, ".tmp", [_rendered(body)])
    files.flush(folder)
    for file in listed:
        file.keep()
    draft.path.replace(folder / MANIFEST)
    files.flush(folder)


def save(folder: Path, options: Options, state: State | None, lineage: set[str], *, overwrite: bool) -> State | None:
    """`lineage` has the commits that this state descends from, and gains the new one."""
    with locked(folder):
        folder, commit = folder.resolve(), secrets.token_hex(8)
        if not overwrite and (found := manifest(folder).get("commit")) and found not in lineage:
            raise InputError(
                f"{folder} holds a state that this monitor did not come from, so another writer may have saved since. "
                "Load it and update again, or pass overwrite=True to lose it"
            )
        if not (folder / MANIFEST).exists():
            # So that files left by a first save that is killed are not taken for a state that has lost its manifest.
            _commit(folder, {}, [])
        body, listed = {"commit": commit, "options": _codec.encode(options)}, list[File]()
        if state is not None:
            records = {slot: one.within(folder, options.threads) for slot, one in state.records.items()}
            state = replace(state, records=records, home=folder)
            tables = {name: _written(frame, folder) for name, frame in _frames(state).items()}
            listed = [*tables.values(), *_bucket_files(state.records.values())]
            body |= _described(state, tables)
        lineage.add(commit)
        _commit(folder, body, listed)
        wanted = {file.path for file in listed}
        unwanted = (path for path in folder.iterdir() if files.NAME.fullmatch(path.name) and path not in wanted)
        in_parallel(lambda path: path.unlink(missing_ok=True), unwanted, options.threads, "Saving")
    return state


def _bucket_files(records: Collection[Records]) -> list[File]:
    return [bucket.file for one in records for bucket in one.buckets if bucket.file]


def _frames(state: State) -> dict[str, pl.DataFrame]:
    frames = {name: getattr(state, name) for name in ("series", "waiting", "history", "alarms")}
    origins = {} if state.plan.schedule.recent is None else {"origins": state.plan.schedule.recent}
    return {
        **frames,
        "recent": state.recent.to_frame(),
        "traits": state.trait.to_frame(),
        **origins,
        **_fleet_frames(state.fleet),
    }


def _fleet_frames(fleets: Fleets) -> dict[str, pl.DataFrame]:
    """A ledger is a row, and each of its arrays a list of numbers."""
    rows = [
        [
            pl.Series("model", [slot], pl.String),
            *(pl.Series(name, one.ravel()).implode() for name, one in vars(ledger).items()),
        ]
        for slot, ledgers in (fleets.ledgers or {}).items()
        for ledger in ledgers
    ]
    ledgers = pl.concat(map(pl.DataFrame, rows)) if rows else pl.DataFrame()
    return {"fleets": fleets.keys} | ({} if fleets.ledgers is None else {"ledgers": ledgers})


def _fleets(keys: pl.DataFrame, rows: pl.DataFrame | None, plan: Plan[Any, Any], version: int) -> Fleets:
    if rows is None:
        return Fleets(keys, None)
    ledgers: dict[str | None, tuple[Ledger, ...]] = {}
    for slot, rule in plan.rules.items() if rows.height else ():
        own = rows.filter(pl.col("model").eq_missing(slot)).drop("model")
        flat = [{name: own[name][at].to_numpy() for name in own.columns} for at in range(own.height)]
        upgraded = flat if version == FORMAT_VERSION else [migrate.upgraded_ledger(one, rule, version) for one in flat]
        blank = rule.ledger.empty(rule)
        ledgers[slot] = tuple(_shaped_like(blank, arrays) for arrays in upgraded)
    return Fleets(keys, ledgers)


def _shaped_like(blank: Ledger, flat: Mapping[str, Array]) -> Ledger:
    """An array that is empty in the blank ledger may have any number of rows."""
    arrays = {}
    for name, like in vars(blank).items():
        shape = like.shape if len(like) else (-1, *like.shape[1:])
        arrays[name] = flat[name].astype(like.dtype).reshape(shape)
    return replace(blank, **arrays)


def _written(frame: pl.DataFrame, folder: Path) -> File:
    frame.rechunk().write_ipc(buffer := io.BytesIO())
    return File.write(folder, ".arrow", [buffer.getbuffer()])


def _described(state: State, tables: dict[str, File]) -> Body:
    plan = state.plan
    return {
        "mapping": _codec.encode(plan.mapping),
        "features": _codec.encode(plan.features),
        "labels": plan.labels,
        "steps": list(plan.schedule.steps.items()),
        "receipt": vars(state.receipt),
        "gaps": vars(state.gaps),
        "tables": {name: file.entry() for name, file in tables.items()},
        "records": [
            {
                "model": slot,
                **{name: getattr(records, name) for name in ("words", "small", "capacity")},
                "buckets": [{"rows": one.rows, **one.file.entry()} for one in records.buckets if one.file],
            }
            for slot, records in state.records.items()
        ],
    }


def load(folder: Path, changes: Any) -> tuple[Options, State | None, str]:
    """The options, state and commit in a folder. `changes` may adjust the options, or refuse them."""
    while True:
        if not (body := manifest(folder)):
            raise InputError(f"there is no saved state in {folder}")
        try:
            mapping = _codec.decode(body.get("mapping"))
            options = changes(_codec.decode(body["options"]), mapping)
            return options, mapping and _state(folder.resolve(), body, options, mapping), body["commit"]
        except (InputError, FileNotFoundError) as error:
            if manifest(folder) != body:  # A writer has just finished.
                continue
            if isinstance(error, InputError):
                raise
            raise damaged(Path(error.filename), "it is missing") from None
        except OSError as error:
            raise InputError(f"cannot read state in {folder}: {error.strerror or error}") from None
        except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise damaged(folder / MANIFEST, f"it does not describe a state ({error!r})") from None


def _state(folder: Path, body: Body, options: Options, mapping: Any) -> State:
    tables = {name: File.listed(folder, entry) for name, entry in body["tables"].items()}
    records = {
        one["model"]: Records(
            one["words"],
            one["small"],
            one["capacity"],
            tuple(Bucket(entry["rows"], file=File.listed(folder, entry)) for entry in one["buckets"]),
        )
        for one in body["records"]
    }
    in_parallel(
        File.verify, [*tables.values(), *_bucket_files(records.values())], options.threads, "Checking the state"
    )
    frames = {name: pl.read_ipc(file.read()) for name, file in tables.items()}
    recent = Recent.from_frame(frames.pop("recent"))
    if 4 * len(recent.steps) * sum(one.words for one in records.values()) <= MOST_IN_MEMORY:
        records = {
            slot: replace(one, buckets=tuple(replace(bucket, array=one.read(bucket)) for bucket in one.buckets))
            for slot, one in records.items()
        }
    schedule, features = (
        Schedule(dict(body["steps"]), frames.pop("origins", None)),
        tuple(_codec.decode(body["features"])),
    )
    plan: Plan[Any, Any] = Plan.made(
        options, mapping, schedule, frames["waiting"][mapping.time].dtype, features, body["labels"]
    )
    fleet, trait = (
        _fleets(frames.pop("fleets"), frames.pop("ledgers", None), plan, body["version"]),
        Traits.from_frame(frames.pop("traits"), len(recent.steps)),
    )
    saved = body["receipt"]
    receipt = Receipt(
        Counter(saved["left_out"]), {name: (a, b) for name, (a, b) in saved["joins"].items()}, saved["notes"]
    )
    gaps = Gaps(**body.get("gaps", {}))
    state = State(
        plan=plan,
        recent=recent,
        records=records,
        receipt=receipt,
        fleet=fleet,
        trait=trait,
        gaps=gaps,
        home=folder,
        **frames,
    )
    return state if body["version"] == FORMAT_VERSION else migrate.with_upgraded_records(state, body["version"])
