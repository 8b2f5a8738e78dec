"""A state as the files of a folder and the body of its manifest, and back."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._base import saved_format
from .._base.codec import decode, encode
from .._base.state_files import StateFile
from .._base.threads import in_parallel
from .._panel.gaps import Gaps
from .._panel.horizons import Schedule
from .._schema.mapping import ColumnMap
from .._schema.row_counts import RowCounts
from .._update.job import AnyJob
from .._update.part import Part
from .._update.plan import AnyPlan
from .._update.state import EarlyActuals, State
from .._update.stored import Stored
from .._update.window.clock import Clock
from .entries import Body, RecordsByRule, files_of, records_entries, records_of, table_entries, tables_of
from .format_2 import with_format_2_series
from .ledgers import fleets_of, ledger_rows


class Written(NamedTuple):
    #: With the files that now hold it.
    state: State | EarlyActuals
    body: Body
    files: list[StateFile]


def write_contents(state: State | EarlyActuals, folder: Path) -> Written:
    """Write whatever of a state has no file in the folder yet."""
    if isinstance(state, EarlyActuals):
        tables = {str(number): Stored(table).within(folder) for number, table in enumerate(state.tables)}
        return Written(state, {"tables": table_entries(tables)}, list(files_of(tables, {})))

    plan = state.plan
    write = partial(_within, folder=folder, threads=plan.threads if len(state.parts) == 1 else 1)
    parts = in_parallel(write, state.parts, plan.threads, "Saving")
    tables = {name: Stored(frame).within(folder) for name, frame in _frames(state).items()}
    clock = saved_format.saved(state.clock, saved_format.CLOCK)
    body = {
        "mapping": encode(plan.mapping),
        "features": encode(plan.features),
        "labels": plan.labels,
        "steps": list(plan.schedule.steps.items()),
        "receipt": saved_format.saved(state.row_counts, saved_format.ROW_COUNTS),
        "gaps": saved_format.saved(state.gaps, saved_format.GAPS),
        "clock": {name: np.asarray(value).tolist() for name, value in clock.items()},
        "tables": table_entries(tables),
        "parts": [{"tables": table_entries(part.saved), "records": records_entries(part.records)} for part in parts],
    }
    files = [*files_of(tables, {}), *(file for part in parts for file in files_of(part.saved, part.records))]
    return Written(replace(state, parts=tuple(parts), home=folder), body, files)


def _within(part: Part, *, folder: Path, threads: int | None) -> Part:
    """The same part, with its tables in `saved` and a file in the folder for everything."""
    tables = {}
    for name, table in saved_format.saved(part, saved_format.PART).items():
        if isinstance(table, Stored):
            tables[name] = table.within(folder)
        elif table is not None and table.height:
            frame = table.rename(_inverse(saved_format.STANDING), strict=False) if name == "standing" else table
            tables[name] = part.saved.get(name, Stored(frame)).within(folder)
    records = {name: own.within(folder, threads) for name, own in part.records.items()}
    written = replace(part, records=records, rings=tables["marks"], rows=tables["window"])
    written.saved.update(tables)
    return written


def _frames(state: State) -> dict[str, pl.DataFrame]:
    frames = {
        "blank": state.blank,
        "alarms": state.alarms.rename(_inverse(saved_format.ALARMS)),
        "fleets": state.fleets.keys,
    }
    if state.fleets.ledgers is not None:
        frames["ledgers"] = ledger_rows(state.fleets.ledgers, state.plan)
    return frames


def _inverse(names: saved_format.Fields) -> dict[str, str]:
    return {own: name for name, own in names.items()}


def read_contents(folder: Path, body: Body, job: AnyJob, mapping: ColumnMap | None) -> State | EarlyActuals | None:
    """Check every file that a manifest lists, and read the state in today's format."""
    tables = tables_of(folder, body.get("tables", {}))
    former_records = records_of(folder, body.get("records", []))
    parts = [(tables_of(folder, part["tables"]), records_of(folder, part["records"])) for part in body.get("parts", [])]
    files = [file for own in [(tables, former_records), *parts] for file in files_of(*own)]
    in_parallel(StateFile.verify, files, job.options.threads, "Checking the state")

    frames = {name: table.read() for name, table in tables.items()}
    if mapping is None:
        return EarlyActuals(tuple(frames.values())) if frames else None
    version = body["version"]
    blank = frames["waiting"].clear() if version == 2 else frames["blank"]
    features = tuple(decode(body["features"]))
    plan = AnyPlan.made(
        job, mapping, Schedule(dict(body["steps"])), blank[mapping.time].dtype, features, body["labels"]
    )
    counts = saved_format.restored(body["receipt"], saved_format.ROW_COUNTS)
    joins = {name: (matched, rows) for name, (matched, rows) in counts["joins"].items()}
    state = State(
        plan=plan,
        blank=blank,
        parts=tuple(_part_of(Part.empty(blank, mapping), *part) for part in parts),
        row_counts=RowCounts(Counter(counts["left_out"]), joins, counts["notes"]),
        alarms=frames["alarms"].rename(dict(saved_format.ALARMS)),
        fleets=fleets_of(frames["fleets"], frames.get("ledgers"), plan, version),
        gaps=Gaps(**saved_format.restored(body.get("gaps", {}), saved_format.GAPS)),
        home=folder,
    )
    if version == 2:
        state = with_format_2_series(state, frames, former_records)
    else:
        state = replace(state, clock=_clock_of(body["clock"]))
    return state if state.spill else replace(state, parts=tuple(map(_in_memory, state.parts)))


def _clock_of(entries: Body) -> Clock:
    fields = saved_format.restored(entries, saved_format.CLOCK)
    return Clock(**{name: np.array(own, np.int64) if isinstance(own, list) else own for name, own in fields.items()})  # type: ignore[arg-type]


def _part_of(empty: Part, tables: dict[str, Stored], records: RecordsByRule) -> Part:
    fields: dict[str, Any] = saved_format.restored(tables, saved_format.PART)
    for name, table in fields.items():
        if not isinstance(getattr(empty, name), Stored):
            fields[name] = table.read()
    if "standing" in fields:
        fields["standing"] = fields["standing"].rename(saved_format.STANDING.__getitem__)
    return replace(empty, **fields, records=records)


def _in_memory(part: Part) -> Part:
    records = {name: own.in_memory() for name, own in part.records.items()}
    return replace(part, records=records, rings=part.rings.in_memory(), rows=part.rows.in_memory())
