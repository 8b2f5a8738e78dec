"""A state as the files of a folder and the body of its manifest, and back."""

import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from .._base import saved_format
from .._base.arrays import Array
from .._base.codec import decode, encode
from .._base.state_files import STATE_FILE_NAME, StateFile
from .._base.threads import in_parallel
from .._panel.gaps import Gaps
from .._panel.horizons import Schedule
from .._schema.mapping import ColumnMap
from .._schema.row_counts import RowCounts
from .._update.fleet.calendar import Fleets
from .._update.fleet.traits import Traits
from .._update.job import AnyJob
from .._update.ledger import Ledger
from .._update.plan import AnyPlan
from .._update.recent import Recent
from .._update.records import Bucket, Records, is_too_large_for_memory
from .._update.state import State
from .migrate import with_upgraded_records

Body = dict[str, Any]
Frames = dict[str, pl.DataFrame]


def write_contents(state: State, folder: Path) -> tuple[Body, list[StateFile]]:
    """Write a state's tables beside its records, which must have files. Return its description and all those files."""
    plan = state.plan
    tables = {name: _written(frame, folder) for name, frame in _frames(state).items()}
    body = {
        "mapping": encode(plan.mapping),
        "features": encode(plan.features),
        "labels": plan.labels,
        "steps": list(plan.schedule.steps.items()),
        "receipt": saved_format.saved(state.row_counts, saved_format.ROW_COUNTS),
        "gaps": saved_format.saved(state.gaps, saved_format.GAPS),
        "tables": {name: _entry(file) for name, file in tables.items()},
        "records": [_records_entry(name, records) for name, records in state.records.items()],
    }
    return body, [*tables.values(), *_bucket_files(state.records.values())]


def read_contents(folder: Path, body: Body, job: AnyJob, mapping: ColumnMap) -> State:
    """Check every file that a manifest lists, and read the state in today's format."""
    tables = {name: _file(folder, entry) for name, entry in body["tables"].items()}
    records = {entry["model"]: _records(folder, entry) for entry in body["records"]}
    files = [*tables.values(), *_bucket_files(records.values())]
    in_parallel(StateFile.verify, files, job.options.threads, "Checking the state")

    frames = {name: pl.read_ipc(file.read()) for name, file in tables.items()}
    recent = Recent(**saved_format.restored(_arrays(frames["recent"]), saved_format.RECENT))
    series = len(recent.steps)
    if not is_too_large_for_memory(series, records.values()):
        records = {name: own.in_memory() for name, own in records.items()}
    schedule = Schedule(dict(body["steps"]), frames.get("origins"))
    time_type = frames["waiting"][mapping.time].dtype
    plan = AnyPlan.made(job, mapping, schedule, time_type, tuple(decode(body["features"])), body["labels"])
    counts = saved_format.restored(body["receipt"], saved_format.ROW_COUNTS)
    joins = {name: (matched, rows) for name, (matched, rows) in counts["joins"].items()}

    state = State(
        plan=plan,
        series=frames["series"],
        recent=recent,
        records=records,
        waiting=frames["waiting"],
        history=frames["history"],
        row_counts=RowCounts(Counter(counts["left_out"]), joins, counts["notes"]),
        alarms=frames["alarms"].rename(dict(saved_format.ALARMS)),
        fleets=_fleets(frames["fleets"], frames.get("ledgers"), plan, body["version"]),
        traits=replace(Traits.plain(series), **saved_format.restored(_arrays(frames["traits"]), saved_format.TRAITS)),
        gaps=Gaps(**saved_format.restored(body.get("gaps", {}), saved_format.GAPS)),
        home=folder,
    )
    return state if body["version"] == saved_format.VERSION else with_upgraded_records(state, body["version"])


def _frames(state: State) -> Frames:
    traits = saved_format.saved(state.traits, saved_format.TRAITS)
    if not state.traits.members.any():
        del traits["members"]
    frames = {
        "series": state.series,
        "waiting": state.waiting,
        "history": state.history,
        "alarms": state.alarms.rename({column: name for name, column in saved_format.ALARMS.items()}),
        "recent": pl.DataFrame(saved_format.saved(state.recent, saved_format.RECENT)),
        "traits": pl.DataFrame({name: array for name, array in traits.items() if array.size}),
        "fleets": state.fleets.keys,
    }
    if state.plan.schedule.recent is not None:
        frames["origins"] = state.plan.schedule.recent
    if state.fleets.ledgers is not None:
        frames["ledgers"] = _ledger_rows(state.fleets.ledgers, state.plan)
    return frames


def _arrays(frame: pl.DataFrame) -> dict[str, Array]:
    return {column.name: column.to_numpy() for column in frame}


def _ledger_rows(ledgers: Mapping[str | None, Sequence[Ledger]], plan: AnyPlan) -> pl.DataFrame:
    """A ledger is a row, and each of its arrays a list of numbers."""
    rows = []
    for rule_name, own in ledgers.items():
        for ledger in own:
            arrays = saved_format.saved(ledger, saved_format.LEDGERS[plan.job.NAME])
            lists = [pl.Series(name, array.ravel()).implode() for name, array in arrays.items()]
            rows.append(pl.DataFrame([pl.Series("model", [rule_name], pl.String), *lists]))
    return pl.concat(rows) if rows else pl.DataFrame()


def _fleets(keys: pl.DataFrame, rows: pl.DataFrame | None, plan: AnyPlan, version: int) -> Fleets:
    if rows is None:
        return Fleets(keys, None)
    if rows.is_empty():
        return Fleets(keys)
    ledgers = {}
    for rule_name, rule in plan.rules.items():
        own = rows.filter(pl.col("model").eq_missing(rule_name)).drop("model")
        names = {**saved_format.FORMER_LEDGERS.get(version, {}), **saved_format.LEDGERS[plan.job.NAME]}
        own = own.rename(names.__getitem__)
        flat: list[Mapping[str, Array]] = [{one.name: one[row].to_numpy() for one in own} for row in range(own.height)]
        if version != saved_format.VERSION:
            flat = [plan.ledger.upgraded(rule, arrays, version) for arrays in flat]
        blank = plan.ledger.empty(rule)
        ledgers[rule_name] = tuple(_shaped_like(blank, arrays) for arrays in flat)
    return Fleets(keys, ledgers)


def _shaped_like(blank: Ledger, flat: Mapping[str, Array]) -> Ledger:
    """An array that is empty in the blank ledger may have any number of rows."""
    arrays = {}
    for name, like in vars(blank).items():
        shape = like.shape if len(like) else (-1, *like.shape[1:])
        arrays[name] = flat[name].astype(like.dtype).reshape(shape)
    return replace(blank, **arrays)


def _written(frame: pl.DataFrame, folder: Path) -> StateFile:
    buffer = io.BytesIO()
    frame.rechunk().write_ipc(buffer)
    return StateFile.write(folder, ".arrow", [buffer.getbuffer()])


def _entry(file: StateFile) -> Body:
    return {"file": file.path.name, **saved_format.saved(file, saved_format.FILE)}


def _file(folder: Path, entry: Body) -> StateFile:
    if not STATE_FILE_NAME.fullmatch(entry["file"]):
        raise ValueError(f"{entry['file']!r} is not the name of a file of state")
    return StateFile(
        folder / entry["file"], **{attribute: entry[name] for name, attribute in saved_format.FILE.items()}
    )


def _records_entry(rule_name: str | None, records: Records) -> Body:
    buckets = [{"rows": bucket.rows, **_entry(bucket.file)} for bucket in records.buckets if bucket.file]
    return {"model": rule_name, **saved_format.saved(records, saved_format.RECORDS), "buckets": buckets}


def _records(folder: Path, entry: Body) -> Records:
    buckets = tuple(Bucket(bucket["rows"], file=_file(folder, bucket)) for bucket in entry["buckets"])
    return Records(**{attribute: entry[name] for name, attribute in saved_format.RECORDS.items()}, buckets=buckets)


def _bucket_files(records: Iterable[Records]) -> list[StateFile]:
    return [bucket.file for own in records for bucket in own.buckets if bucket.file]
