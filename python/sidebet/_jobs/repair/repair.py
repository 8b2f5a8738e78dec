"""A repair as users hold it: in words, as JSON, and applied to a table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from ..._base import saved_format
from ..._base.codec import saved_as
from ..._base.words import first_few, forecast_name, join_lines, shorten
from ..._core import InputError
from ..._read.cells import Kind
from ..._read.input import Input
from ..._read.piece import Tabular
from ..._schema.gather import Tables, gather
from ..._schema.layouts.catalogue import layout_of
from ..._schema.layouts.forecasts import ForecastRequest
from ..._schema.layouts.forms import Columns
from ..._schema.mapping import ColumnMap
from ..._schema.seen import refuse_seen
from ..quantile_options import QuantileOptions
from .request import repair_request, with_roles_of
from .rows import RepairedRows
from .terms import RepairTerms, Scale, Term, scale_name

_MOST_SHOWN = 30


@saved_as("repair")
@dataclass(frozen=True, kw_only=True, repr=False)
class Repair(RepairTerms):
    """A frozen change to quantile forecasts, made by `AuditResult.propose`. Print it to read it.

    Test it on later rows with `sidebet.compare(later, challenger=repair)`.
    """

    def apply(self, forecasts: Tabular, context: Tabular = None, *, seen: bool = False, **options: Any) -> pl.DataFrame:
        """The table with its forecasts repaired and in order. It needs no outcomes.

        Levels that were not audited move only to stay in order. A text file's other columns come back as text.
        A table with a row per level or draw, or with other models' rows, comes back with a row per forecast and
        only the columns in use. `options` name other columns than the audit's, or say how to read a file.

        Rows no later than `last_time` are refused, since any test on them would flatter the repair. Pass `seen=True`
        to look at them all the same.
        """
        request = repair_request(self, with_roles_of(self, QuantileOptions(**options)))
        tables = Tables.of(request, forecasts, None, context)._replace(actuals=None)
        gathered = gather(request, tables, needs_outcomes=False)
        frame, mapping = gathered.frame, gathered.mapping
        if gathered.complaint or not mapping.models:
            raise InputError(gathered.complaint or "the table has no rows")
        matched, rows = gathered.row_counts.joins.get("context", (0, 0))
        if 2 * matched < rows:
            raise InputError(f"context matches only {matched:,} of {rows:,} rows, so most would not be repaired")
        if not seen:
            refuse_seen(frame, mapping.keys, self.last_time, "the repair", ", or pass seen=True for a look")
        repaired = RepairedRows(self, frame, mapping).repaired()
        table = tables.forecasts
        if sum(table.heights()) != frame.height or not all(column.name in table for column in repaired.values()):
            return frame.with_columns(repaired.values())
        return _whole_table(table, mapping, repaired)

    def to_json(self) -> str:
        entries = saved_format.saved(self, saved_format.VALUES["repair"])
        entries["terms"] = [saved_format.saved(term, saved_format.VALUES["term"]) for term in self.terms]
        entries["scales"] = {
            name: saved_format.saved(scale, saved_format.VALUES["scale"]) for name, scale in self.scales.items()
        }
        return json.dumps(saved_format.REPAIR_HEAD | entries, indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        head = saved_format.REPAIR_HEAD
        try:
            entries = json.loads(text)
            if {name: entries.pop(name, None) for name in head} != head:
                raise InputError(f"this is not a {head['format']} of version {head['version']}")
            entries["terms"] = [
                Term(**saved_format.restored(term, saved_format.VALUES["term"])) for term in entries["terms"]
            ]
            entries["scales"] = {
                name: Scale(**saved_format.restored(scale, saved_format.VALUES["scale"]))
                for name, scale in entries["scales"].items()
            }
            # The keys of JSON are always text.
            entries["forecasts"] = {float(level): name for level, name in entries["forecasts"].items()}
            entries["leads"] = {int(name): lead for name, lead in entries["leads"].items()}
            return cls(**saved_format.restored(entries, saved_format.VALUES["repair"]))
        except InputError:
            raise
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"this is not the JSON of a repair: {shorten(str(error), 100)}") from None

    def __repr__(self) -> str:
        last = str(self.last_time).removesuffix("T00:00:00")
        lines = [f"Repair of {self.model or 'the forecasts'}, from outcomes up to {last}"]
        lines += [f"  {self._sentence(term)}" for term in self.terms[:_MOST_SHOWN]]
        if len(self.terms) > _MOST_SHOWN:
            lines.append(f"  and {len(self.terms) - _MOST_SHOWN:,} more, in `terms`")
        if self.unused:
            lines.append(
                f"Not repaired: {first_few(self.unused)}. To repair along past outcomes, add them as a column."
            )
        return join_lines(lines)

    def _sentence(self, term: Term) -> str:
        name = self._name(term.quantile)
        size = f"{abs(term.size):,g}" if term.unit == "amount" else f"{100 * abs(term.size):,g}%"
        words = [f"{'raise' if term.size > 0 else 'lower'} {name} by {size}"]
        if term.unit == "gap":
            words.append(f"of the gap from {self._name(min(self.forecasts))} to {self._name(max(self.forecasts))}")
        if term.feature is not None and term.condition is not None:
            words.append(f"when {term.feature} is {term.condition}")
        elif term.feature is not None:
            kind = self.features[term.feature]
            step = self.scales[scale_name(term, kind)].step
            subject = "it" if kind == "forecast" else term.feature
            words.append(f"for each {step:g} that {subject} is above its usual level")
        if term.horizon is not None:
            words.append(f"at horizon {term.horizon}")
        if term.group is not None:
            words.append(f"where {self.columns.get('group')} is {term.group}")
        if term.cohort is not None:
            keys = [key.replace("\x1f", "/") for key in self.cohorts[term.cohort]]
            words.append(f"in {len(keys):,} series ({first_few(keys)})")
        return " ".join(words)

    def _name(self, level: float) -> str:
        return forecast_name(level, self.forecasts[level])


def _whole_table(table: Input, mapping: ColumnMap, repaired: Mapping[float, pl.Series]) -> pl.DataFrame:
    """Every column of a table, with the repaired ones in place and any other levels kept in order with them."""
    other_levels = _other_levels(table, mapping)
    kinds: dict[str, Kind] = {**table.asked, **dict.fromkeys(other_levels, "number")}
    names = []
    for name in table.names:
        if name in table.asked or name not in table.index:
            # A file's column that has been asked for keeps the spelling that it was asked for by.
            names.append(next((asked for asked in table.asked if table.are_one(asked, name)), name))
    whole = table.pick({name: kinds.get(name, "label") for name in names})
    for name, level in other_levels.items():
        floors = [pl.lit(column) for own_level, column in repaired.items() if own_level < level]
        ceilings = [pl.lit(column) for own_level, column in repaired.items() if own_level > level]
        held = pl.min_horizontal(pl.max_horizontal(name, *floors), *ceilings)
        whole = whole.with_columns(pl.when(pl.col(name).is_not_null()).then(held).alias(name))
    return whole.with_columns(repaired.values())


def _other_levels(table: Input, mapping: ColumnMap) -> dict[str, float]:
    """The level of each column that is recognised as another quantile of the same model."""
    try:
        form = ForecastRequest().form(table, layout_of(table.names), [])
    except InputError:
        return {}
    models = form.found.values() if isinstance(form, Columns) else ()
    own = next((one for one in models if {name for _, name in one}.issuperset(mapping.forecasts)), [])
    return {name: level for level, name in own if name not in mapping.forecasts}
