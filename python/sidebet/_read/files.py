"""Which files a path names, and the reader of each."""

import glob
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from .._base.files import at_home
from .._base.progress import report_progress
from .._base.words import first_few
from .._core import InputError
from .delimited import bytes_of, read_delimited, read_header
from .pandas import index_in
from .piece import FileOptions, Piece
from .remote import checked_url, is_url, scan_url
from .workbook import read_workbook

_HUB_FORECASTS = "model-output"
_HUB_OUTCOMES = "target-data"
#: In order of preference.
_HUB_OUTCOME_NAMES = "oracle-output*", "time-series*", "target-*", "*"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_DELTA_LOG = "_delta_log"
#: Folders that Spark keeps for its own work.
_WORK_FOLDERS = "_temporary", "_spark_metadata"
#: What marks the folder of a table whose files may hold deleted rows, and that cannot be read here.
_OTHER_LOGS = {"Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}
#: Endings of files that hold data in a form that cannot be read.
_OTHER_DATA = ".avro .bz2 .dat .db .duckdb .h5 .lz4 .nc .npy .npz .orc .pickle .pkl .rds .sqlite .xlsb .xz .zip .zst"


def _parquet(path: Path, options: FileOptions) -> Piece:
    # An absolute path, since Polars reads some others as URLs.
    whole = path.absolute()
    index = index_in(pl.read_parquet_metadata(whole))
    return Piece.of(
        str(path), pl.scan_parquet(whole, glob=False, hive_partitioning=False), index=index, is_scanned=True
    )


def _arrow(path: Path, options: FileOptions) -> Piece:
    return Piece.of(str(path), pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False), is_scanned=True)


def _arrow_stream(path: Path, options: FileOptions) -> Piece:
    return Piece.of(str(path), pl.read_ipc_stream(path.read_bytes()))


def _json(path: Path, options: FileOptions) -> Piece:
    """A record on each line, or one list of them."""
    data = bytes_of(path).removeprefix(b"\xef\xbb\xbf").lstrip()
    read = pl.read_json if data.startswith(b"[") else pl.read_ndjson
    return Piece.of(str(path), read(data, infer_schema_length=None))


def _delta(path: Path, options: FileOptions) -> Piece:
    if find_spec("deltalake") is None:
        raise InputError(f"{path} is a Delta table, which needs the package deltalake; install the extra `delta`")
    from deltalake.exceptions import DeltaError

    try:
        return Piece.of(str(path), pl.scan_delta(str(path.absolute())), is_scanned=True)
    except DeltaError as error:
        raise InputError(f"cannot read the Delta table {path}: {str(error).splitlines()[0]}") from None


Reader = Callable[[Path, FileOptions], Piece]
_READERS: dict[str, Reader] = {
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), _arrow),
    ".arrows": _arrow_stream,
    **dict.fromkeys((".csv", ".tsv", ".psv", ".tab", ".txt", ".gz"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _json),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), lambda path, options: read_workbook(path, None)),
}


def _reader_of(path: Path) -> Reader | None:
    if (path / _DELTA_LOG).is_dir():
        return _delta
    if path.suffix.lower() == ".gz" and _READERS.get(Path(path.stem).suffix.lower()) is _json:
        return _json
    return _READERS.get(path.suffix.lower())


@contextmanager
def blaming(name: str, *, only_files: bool = False) -> Iterator[None]:
    """Turn a library's failure to read something into an error that names it. A user's query keeps its own."""
    try:
        yield
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if only_files and not isinstance(error, OSError):
            raise
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read {name}: {cause}") from None


def read(pattern: str, options: FileOptions) -> list[Piece]:
    if is_url(pattern):
        with blaming(checked_url(pattern)):
            return [scan_url(pattern)]
    with blaming(pattern):
        if (sheet := _sheet_in(pattern)) is not None:
            return [replace(read_workbook(*sheet), is_file=True)]
        found = _named_by(pattern)
    paths = found.tables
    pieces = []
    for done, path in enumerate(paths):
        report_progress(f"Reading {pattern}", done / len(paths))
        if (reader := _reader_of(path)) is None:
            raise InputError(f"cannot tell what kind of file {path} is; its name must end in {', '.join(_READERS)}")
        read_whole = partial(_blamed, reader, path, options)
        # A hub has too much text to hold at once.
        if reader is read_delimited and path.absolute().parent.parent.name == _HUB_FORECASTS:
            piece = _blamed(partial(read_header, read=read_whole), path, options)
        else:
            piece = read_whole()
        constants = {name: value for name, value in _constants(path).items() if name not in piece.columns}
        pieces.append(replace(piece, is_file=True, constants=constants))
    if found.others:
        note = f"files in {pattern} were passed over: {first_few([path.name for path in found.others])}"
        pieces[0] = replace(pieces[0], notes=[*pieces[0].notes, note])
    return pieces


def _blamed(reader: Reader, path: Path, options: FileOptions) -> Piece:
    with blaming(str(path)):
        return reader(path, options)


def files_behind(pattern: str) -> list[Path]:
    """Every file that reading this may open."""
    if is_url(pattern):
        return []
    with blaming(pattern):
        if (sheet := _sheet_in(pattern)) is not None:
            return [sheet[0]]
        hub = hub_at(Path(pattern))
        return [*_named_by(pattern).tables, *([] if hub is None else (hub / _HUB_OUTCOMES).rglob("*"))]


def _sheet_in(pattern: str) -> tuple[Path, str] | None:
    """The workbook and sheet of a path such as book.xlsx#Sales."""
    book, _, sheet = pattern.rpartition("#")
    path = at_home(book)
    return (path, sheet) if path.is_file() and not at_home(pattern).exists() else None


@dataclass
class _Found:
    tables: list[Path] = field(default_factory=list)
    #: The files beside them that are not read, apart from the markers and lock files of other programs.
    others: list[Path] = field(default_factory=list)


def _named_by(pattern: str) -> _Found:
    """The files of a path, a folder or a glob. A Delta table counts as one file."""
    if not pattern:
        raise InputError("the path of a table is empty")
    path = at_home(pattern)
    if (path / _HUB_FORECASTS).is_dir():
        path /= _HUB_FORECASTS
    if path.exists() and not path.is_dir():
        return _Found([path])
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
    if not matches:
        raise InputError(f"there is no file at {pattern!r}")
    for folder in {folder for match in matches for folder in match.absolute().parents}:
        if (folder / _DELTA_LOG).is_dir():
            raise InputError(
                f"{pattern} is inside the Delta table {folder}, whose files may hold deleted rows; pass that folder"
            )
    found = _Found()
    for match in matches:
        if match.is_dir():
            _add_folder(match, found)
        else:
            found.tables.append(match)
    if not found.tables:
        raise InputError(f"the folder {pattern} has no files that end in {', '.join(_READERS)}")
    return _Found(list(dict.fromkeys(found.tables)), found.others)


def _add_folder(top: Path, found: _Found) -> None:
    """Add the files of a folder and of those below it, in order of path."""
    tables, visited = [], set()
    for name, below, files in os.walk(top, onerror=_raise, followlinks=True):
        folder = Path(name)
        is_delta = _DELTA_LOG in below
        if is_delta or folder.resolve() in visited:
            tables += [folder] if is_delta else []
            below.clear()
            continue
        visited.add(folder.resolve())
        for kind, mark in _OTHER_LOGS.items():
            if any(folder.glob(mark)):
                raise InputError(
                    f"{folder} is a table of {kind}, whose files may hold deleted rows; pass it as a frame"
                )
        found.others += [folder / one for one in sorted(below) if one.startswith("_") and one not in _WORK_FOLDERS]
        below[:] = sorted(one for one in below if not one.startswith((".", "_")))
        for path in (folder / one for one in sorted(files) if not one.startswith((".", "~$"))):
            is_table = _reader_of(path) is not None
            if path.name.startswith("_"):  # Spark's markers have no ending.
                found.others += [path] if is_table else []
            elif is_table:
                tables.append(path)
            elif path.suffix.lower() in _OTHER_DATA.split() or path.name.startswith("part-"):
                raise InputError(f"cannot read {path}, which may hold rows; convert it, or name the others by a glob")
            else:
                found.others.append(path)
    found.tables += sorted(tables)


def _raise(error: OSError) -> None:
    raise error


def _constants(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part[1:])
    constants = {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs}
    folder = path.absolute().parent
    return constants | ({"model_id": folder.name} if folder.parent.name == _HUB_FORECASTS else {})


def hub_at(folder: Path) -> Path | None:
    """The folder, if it is that of a hubverse hub."""
    return at_home(folder) if (at_home(folder) / _HUB_FORECASTS).is_dir() else None


def outcomes_of_hub(hub: Path) -> Path | None:
    """The file or folder of a hub's target data, if it has any."""
    for pattern in _HUB_OUTCOME_NAMES:
        named = sorted(path for path in (hub / _HUB_OUTCOMES).glob(pattern) if not path.name.startswith((".", "_")))
        files = [path for path in named if path.is_file() and _reader_of(path) and path.stem.lower() != "readme"]
        found = files or [path for path in named if path.is_dir()]
        if len(found) > 1:
            raise InputError(f"any of {[path.name for path in found]} in {hub} could be the outcomes; pass actuals=")
        if found:
            return found[0]
    return None
