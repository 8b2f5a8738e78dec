"""Which files a path names, and the reader of each."""

import glob
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from .. import _progress
from .._core import InputError
from .._output import at_home
from .delimited import read_delimited
from .pandas import index_in
from .piece import FileOptions, Piece
from .workbook import read_workbook

_HUB_FORECASTS = "model-output"
#: In order of preference.
_HUB_OUTCOMES = "oracle-output*", "time-series*", "*"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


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


_READERS: dict[str, Callable[[Path, FileOptions], Piece]] = {
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), _arrow),
    ".arrows": _arrow_stream,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".gz"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), lambda path, options: read_workbook(path, None)),
}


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
    with blaming(pattern):
        if (sheet := _sheet_in(pattern)) is not None:
            return [replace(read_workbook(*sheet), is_file=True)]
        paths = _named_by(pattern)
    pieces = []
    for done, path in enumerate(paths):
        _progress.report(f"Reading {pattern}", done / len(paths))
        if (reader := _READERS.get(path.suffix.lower())) is None:
            raise InputError(f"cannot tell what kind of file {path} is; its name must end in {', '.join(_READERS)}")
        with blaming(str(path)):
            piece = reader(path, options)
        constants = {name: value for name, value in _constants(path).items() if name not in piece.columns}
        pieces.append(replace(piece, is_file=True, constants=constants))
    return pieces


def files_behind(pattern: str) -> list[Path]:
    """Every file that reading this may open."""
    with blaming(pattern):
        if (sheet := _sheet_in(pattern)) is not None:
            return [sheet[0]]
        outcomes = outcomes_of_hub(Path(pattern))
        return [*_named_by(pattern), *(_named_by(str(outcomes)) if outcomes else [])]


def _sheet_in(pattern: str) -> tuple[Path, str] | None:
    """The workbook and sheet of a path such as book.xlsx#Sales."""
    book, _, sheet = pattern.rpartition("#")
    path = at_home(book)
    return (path, sheet) if path.is_file() and not at_home(pattern).exists() else None


def _named_by(pattern: str) -> list[Path]:
    """The files of a path, a folder or a glob."""
    if not pattern:
        raise InputError("the path of a table is empty")
    path = at_home(pattern)
    if (path / _HUB_FORECASTS).is_dir():
        path /= _HUB_FORECASTS
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
    if not matches:
        raise InputError(f"there is no file at {pattern!r}")
    paths = list(dict.fromkeys(file for match in matches for file in (_within(match) if match.is_dir() else [match])))
    if not paths:
        raise InputError(f"the folder {pattern} has no files that end in {', '.join(_READERS)}")
    return paths


def _within(folder: Path) -> list[Path]:
    """The tables in a folder, without the markers and lock files that Spark and Excel leave."""

    def is_table(path: Path) -> bool:
        hidden = any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
        return path.suffix.lower() in _READERS and not hidden and path.is_file()

    return sorted(filter(is_table, folder.rglob("*")))


def _constants(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part[1:])
    constants = {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs}
    folder = path.absolute().parent
    return constants | ({"model_id": folder.name} if folder.parent.name == _HUB_FORECASTS else {})


def outcomes_of_hub(folder: Path) -> Path | None:
    """The target data of a hubverse hub, if this is one and there is no doubt which file to take."""
    if not (folder := at_home(folder)).joinpath(_HUB_FORECASTS).is_dir():
        return None
    for pattern in _HUB_OUTCOMES:
        found = [path for path in (folder / "target-data").glob(pattern) if path.suffix in ("", *_READERS)]
        if len(found) == 1:
            return found[0]
    return None
