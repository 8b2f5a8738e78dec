"""How a manifest names the files of tables and of records."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._base import saved_format
from .._base.state_files import STATE_FILE_NAME, StateFile
from .._update.records import Bucket, Records
from .._update.stored import Stored

Body = dict[str, Any]
RecordsByRule = Mapping[str | None, Records]


def _file_entry(file: StateFile | None) -> Body:
    return {} if file is None else {"file": file.path.name, **saved_format.saved(file, saved_format.FILE)}


def _file_of(folder: Path, entry: Body) -> StateFile:
    if not STATE_FILE_NAME.fullmatch(entry["file"]):
        raise ValueError(f"{entry['file']!r} is not the name of a file of state")
    return StateFile(folder / entry["file"], **{own: entry[name] for name, own in saved_format.FILE.items()})


def table_entries(tables: Mapping[str, Stored]) -> Body:
    return {name: _file_entry(table.file) for name, table in tables.items()}


def tables_of(folder: Path, entries: Body) -> dict[str, Stored]:
    return {name: Stored(file=_file_of(folder, entry)) for name, entry in entries.items()}


def records_entries(records: RecordsByRule) -> list[Body]:
    return [
        {
            "model": rule_name,
            **saved_format.saved(own, saved_format.RECORDS),
            "buckets": [{"rows": bucket.rows, **_file_entry(bucket.file)} for bucket in own.buckets],
        }
        for rule_name, own in records.items()
    ]


def records_of(folder: Path, entries: list[Body]) -> dict[str | None, Records]:
    def one(entry: Body) -> Records:
        buckets = (Bucket(own["rows"], file=_file_of(folder, own) if own["rows"] else None) for own in entry["buckets"])
        return Records(**{own: entry[name] for name, own in saved_format.RECORDS.items()}, buckets=tuple(buckets))

    return {entry["model"]: one(entry) for entry in entries}


def files_of(tables: Mapping[str, Stored], records: RecordsByRule) -> Iterator[StateFile]:
    yield from (table.file for table in tables.values() if table.file)
    yield from (bucket.file for own in records.values() for bucket in own.buckets if bucket.file)
