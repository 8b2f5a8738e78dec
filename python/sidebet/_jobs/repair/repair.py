"""A repair as users hold it: in words, as JSON, and applied to a table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ..._base import saved_format
from ..._base.codec import decode, encode, read_as, saved_as
from ..._base.words import join_lines, shorten
from ..._core import InputError
from ..._read.input import Input
from ..._read.piece import Tabular
from ..._schema.gather import Tables, gather
from ..._schema.seen import refuse_seen
from ..quantile_options import QuantileOptions
from .frames import like, with_forecasts
from .request import repair_request, with_roles_of
from .rows import RepairedRows
from .terms import RepairTerms, Scale
from .version_1 import upgraded
from .words import repair_lines


@saved_as("repair.repair")
@dataclass(frozen=True, kw_only=True, repr=False)
class Repair(RepairTerms):
    """A frozen change to forecasts, made by `AuditResult.propose`. Print it to read it.

    Test it on later rows with `sidebet.compare(later, challenger=repair)`.
    """

    def apply(self, forecasts: Tabular, context: Tabular = None, *, seen: bool = False, **options: Any) -> Any:
        """The table with its forecasts repaired and in order, and its other columns untouched. It needs no outcomes.

        A Polars, pandas or Arrow table comes back as that kind, and a file as a Polars frame. A table that lacks the
        audit's column of origins or horizons is taken to be one run. Levels that were not audited move only to stay in
        order. A table with a row per level or draw, or with other models' rows, comes back with a row per forecast and
        only the columns in use. `options` name other columns than the audit's, or say how to read a file.

        Rows no later than `last_time` are refused, since any test on them would flatter the repair. Pass `seen=True`
        to look at them all the same.
        """
        given = QuantileOptions(**options)
        tables = Tables.of(repair_request(self, with_roles_of(self, given)), forecasts, None, context)
        table = tables.forecasts
        is_one_run = given.horizon is None and given.origin is None and self._lacks_timing(table)
        request = repair_request(self, with_roles_of(self, replace(given, runs=True) if is_one_run else given))
        gathered = gather(request, tables._replace(actuals=None), needs_outcomes=False)
        frame, mapping = gathered.frame, gathered.mapping
        if gathered.complaint or not mapping.models:
            raise InputError(gathered.complaint or "the table has no rows")
        matched, rows = gathered.row_counts.joins.get("context", (0, 0))
        if 2 * matched < rows:
            raise InputError(f"context matches only {matched:,} of {rows:,} rows, so most would not be repaired")
        if not seen:
            refuse_seen(frame, mapping.keys, self.last_time, "the repair", ", or pass seen=True for a look")
        repaired = RepairedRows(self, frame, mapping).repaired()
        if sum(table.heights()) != frame.height or not all(column.name in table for column in repaired.values()):
            return like(forecasts, frame.with_columns(repaired.values()))
        return with_forecasts(forecasts, table, mapping, repaired)

    def _lacks_timing(self, table: Input) -> bool:
        names = [name for role in ("origin", "horizon") if isinstance(name := self.columns.get(role), str)]
        return bool(names) and not any(name in table for name in names)

    def to_json(self) -> str:
        return json.dumps({**saved_format.REPAIR_HEAD, "repair": encode(self)}, indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        head = saved_format.REPAIR_HEAD
        try:
            entries = json.loads(text)
            kind, version = entries.pop("format", None), entries.pop("version", None)
            if kind != head["format"] or version not in (1, head["version"]):
                raise InputError(f"this is not a {head['format']} of version 1 or {head['version']}")
            repair = _from_json_of_version_1(entries) if version == 1 else decode(entries["repair"])
            if not isinstance(repair, cls):
                raise TypeError(f"it holds a {type(repair).__name__}")
            return repair
        except InputError:
            raise
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"this is not the JSON of a repair: {shorten(str(error), 100)}") from None

    def __repr__(self) -> str:
        return join_lines(repair_lines(self))


def _of_version_1(**entries: Any) -> Repair:
    return Repair(**upgraded(entries))


def _from_json_of_version_1(entries: Mapping[str, Any]) -> Repair:
    fields = saved_format.restored(entries, saved_format.VALUES["repair"])
    fields["scales"] = {name: Scale(**scale) for name, scale in entries["scales"].items()}
    # The keys of JSON are always text.
    fields["forecasts"] = {float(level): name for level, name in entries["forecasts"].items()}
    fields["leads"] = {int(name): lead for name, lead in entries["leads"].items()}
    return _of_version_1(**fields)


read_as("repair", _of_version_1)
read_as("term", dict)
