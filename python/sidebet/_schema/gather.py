"""From the user's tables to one frame with a row per forecast, its outcome and its features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from .._base.columns import censoring
from .._base.progress import report_progress
from .._core import InputError
from .._read.cells import Kind
from .._read.files import outcomes_of_hub
from .._read.input import Input, open_table
from .._read.piece import Tabular
from .actuals import with_a_row_per_series
from .forecast_rows import ForecastRows
from .join import Lookup
from .layouts.forms import Form
from .lookups import actuals_lookup, context_lookup
from .mapper import Waits, first_mapping, later_form
from .mapping import ColumnMap
from .refusals import refuse_points_between_thousands, refuse_telling_gaps
from .request import ColumnRequest
from .row_counts import RowCounts
from .zeros import TAKEN_AS_ZERO, last_outcome_in, with_zeros_filled_in

#: What the mapping calls the three tables when it remembers how each spells its dates.
TABLE_ROLES = "forecasts", "actuals", "context"


class Tables(NamedTuple):
    """The user's three tables, opened but not yet read."""

    forecasts: Input
    actuals: Input | None
    context: Input | None

    @classmethod
    def of(cls, request: ColumnRequest, forecasts: Tabular, actuals: Tabular = None, context: Tabular = None) -> Self:
        """A hub brings its own actuals."""
        table = open_table("the table", forecasts, request.files)
        if actuals is None and table.hub is not None:
            actuals = outcomes_of_hub(table.hub)
        outcomes = None if actuals is None else open_table("actuals", actuals, request.files)
        offered = None if context is None else open_table("context", context, request.files)
        return cls(table, with_a_row_per_series(request.keys, table, outcomes), offered)


class Earlier(NamedTuple):
    """What earlier tables have settled."""

    mapping: ColumnMap
    #: The keys of a monitor's series. If they are given, forecasts may come without any column of outcomes.
    series: pl.DataFrame | None = None
    #: Whether it is too late to add levels to a model.
    is_fixed: bool = True


@dataclass(frozen=True, kw_only=True)
class Gathered:
    """The tables as one frame, and how it came about."""

    mapping: ColumnMap
    frame: pl.DataFrame
    row_counts: RowCounts
    #: The actuals, if they came apart.
    outcomes: Lookup | None = None
    #: Set if some table matched no row.
    complaint: str | None = None
    #: With `missing="zero"`: the last time of any outcome, or an empty column if there is none.
    last_outcome: pl.Series | None = None

    def with_zeros(self, request: ColumnRequest) -> Self:
        """Put 0 for the outcomes that are missing, if the request says so."""
        if self.last_outcome is None:
            return self
        frame, zeros = with_zeros_filled_in(self.frame, self.mapping, self.last_outcome, request.bet_on)
        return replace(self, frame=frame, row_counts=self.row_counts.adding({TAKEN_AS_ZERO: zeros}), last_outcome=None)


def gather(
    request: ColumnRequest,
    tables: Tables,
    earlier: Earlier | None = None,
    *,
    needs_outcomes: bool = True,
    waits: Waits = Waits.NEVER,
) -> Gathered:
    """Find the role of each column, read the forecasts, and join the actuals and the context to them."""
    table, actuals, context = tables
    if earlier is None:
        mapping, form = first_mapping(request, table, actuals, waits)
    else:
        mapping = earlier.mapping
        _recall_date_formats(mapping, tables)
        form = later_form(request, table, mapping)
    series = None if earlier is None else earlier.series
    may_wait = series is not None or waits is not Waits.NEVER
    places = _Places.of(request, mapping, tables, needs_outcomes=needs_outcomes, may_wait=may_wait)
    if mapping.outcome in places.in_table and (mapping.classes or (form is not None and form.has_classes)):
        places = places._replace(in_table={**places.in_table, mapping.outcome: "label"})
    places.check(mapping, form, tables)

    report_progress(f"Reading {table.name}")
    row_counts = RowCounts(notes=_notes(tables))
    rows = ForecastRows(
        request=request,
        mapping=mapping,
        table=table,
        form=form,
        others=places.in_table,
        is_later=earlier is not None,
        is_fixed=earlier is not None and earlier.is_fixed,
        row_counts=row_counts,
    )
    mapping, frame = rows.read()
    if mapping.classes and request.missing == "zero":
        raise InputError("missing='zero' needs outcomes that are numbers, and these are classes")
    if places.absent:
        frame = frame.with_columns(**dict.fromkeys(places.absent))

    outcomes = complaint = None
    if actuals is not None:
        report_progress(f"Joining {actuals.name}")
        outcomes = actuals_lookup(request, mapping, table, actuals, [frame] if series is None else [frame, series])
        frame, matched, complaint = outcomes.attach(frame, mapping.keys)
        row_counts.joins["actuals"] = int(matched.sum()), frame.height
        if outcomes.is_finer_than(frame, mapping.time):
            row_counts.notes.append("Most times in actuals have no forecast. Check that both cover the same periods.")
        if mapping.horizon in outcomes.on:
            # These outcomes differ by horizon, so they speak for no rows but their own.
            outcomes = None
    if context is not None:
        joined = context_lookup(mapping, table, context, places.in_context).attach(frame, mapping.keys)
        frame = joined.frame
        complaint = complaint or joined.complaint
        row_counts.joins["context"] = int(joined.matched.sum()), frame.height
        if mapping.outcome in context and not request.skips_missing and not joined.matched.all():
            refuse_telling_gaps(mapping, frame, joined.matched)

    if mapping.censored is not None:
        frame = frame.with_columns(censoring(frame[mapping.censored]))
    has_numbers = request.may_be_counts and not mapping.classes
    if request.files.decimal is None and has_numbers and any(one and one.is_text for one in tables):
        refuse_points_between_thousands(frame, mapping, mapping.forecasts or list(places.inputs)[:1])
    return Gathered(
        mapping=_with_date_formats(mapping, tables),
        frame=frame,
        row_counts=row_counts,
        outcomes=outcomes,
        complaint=complaint,
        last_outcome=last_outcome_in(request, mapping, frame if outcomes is None else outcomes.frame),
    )


def gather_actuals(request: ColumnRequest, mapping: ColumnMap, series: pl.DataFrame, actuals: Tabular) -> Gathered:
    """Read outcomes that come alone, for a monitor that has these series."""
    tables = Tables.of(request, series, actuals)
    assert tables.actuals is not None
    _recall_date_formats(mapping, tables)
    outcomes = actuals_lookup(request, mapping, tables.forecasts, tables.actuals, [series])
    if mapping.horizon in outcomes.on:
        raise InputError("these outcomes differ by horizon, so they must come together with their forecasts")
    return Gathered(
        mapping=_with_date_formats(mapping, tables), frame=pl.DataFrame(), row_counts=RowCounts(), outcomes=outcomes
    )


class _Places(NamedTuple):
    """Which table has each column that is neither a key nor a forecast."""

    #: Those that are not taken from the actuals, wherever they are.
    inputs: Mapping[str, Kind]
    in_table: Mapping[str, Kind]
    in_context: Mapping[str, Kind]
    #: Those that no table has yet, and that are therefore blank.
    absent: Sequence[str]

    @classmethod
    def of(
        cls, request: ColumnRequest, mapping: ColumnMap, tables: Tables, *, needs_outcomes: bool, may_wait: bool
    ) -> Self:
        table, actuals, context = tables
        lacks_outcomes = actuals is None and (may_wait or not needs_outcomes) and mapping.outcome not in table
        absent = mapping.of_outcome if lacks_outcomes else []
        inputs = {name: kind for name, kind in request.inputs.items() if name not in mapping.keys.columns}
        censored = mapping.censored
        if censored is not None and not lacks_outcomes and (actuals is None or censored not in actuals):
            if needs_outcomes:
                inputs[censored] = "flag"
            else:
                absent = [censored]

        others = {name: kind for name, kind in inputs.items() if name != mapping.outcome}
        in_context = {name: kind for name, kind in others.items() if context is not None and name in context}
        in_table = {name: kind for name, kind in others.items() if name not in in_context}
        if actuals is None and not lacks_outcomes:
            in_table[mapping.outcome] = request.outcome_kind
        return cls(inputs, in_table, in_context, absent)

    def check(self, mapping: ColumnMap, form: Form | None, tables: Tables) -> None:
        """Each column must be in just one table, and in one that gives nothing away."""
        table, actuals, context = tables
        forecasts = list(form.kinds) if form else []
        in_actuals = [] if actuals is None else [name for name in mapping.of_outcome if name not in self.inputs]
        for name in *self.in_context, *in_actuals:
            if name in table and name not in forecasts:
                raise InputError(f"column {name!r} is in two of the tables; drop the one not to be used")
        elsewhere = *table.names, *self.in_context, mapping.outcome
        for name in self.inputs:
            if actuals is not None and name in actuals and name not in elsewhere:
                raise InputError(
                    f"column {name!r} is only in actuals; if it was known at the origin, pass it in context="
                )
        _refuse_other_names_of_outcome(mapping, table, self.inputs if actuals else [*self.inputs, *forecasts])
        if context is not None:
            _refuse_other_names_of_outcome(mapping, context, self.in_context)


def _refuse_other_names_of_outcome(mapping: ColumnMap, table: Input, names: Iterable[str]) -> None:
    """A file's columns are found whatever their letter case, so two names may find the same one."""
    for name in names:
        if name != mapping.outcome and table.are_one(name, mapping.outcome):
            raise InputError(f"{name!r} is the outcome {mapping.outcome!r} in {table.name}, which is look-ahead")


def _notes(tables: Tables) -> list[str]:
    """What the summary says of how the tables were found."""
    notes = [f"Note that {note}." for table in tables if table for note in table.notes]
    if tables.actuals is not None and Path(tables.actuals.name).parent.parent == tables.forecasts.hub:
        return [f"Outcomes are from {Path(tables.actuals.name).name}.", *notes]
    return notes


def _recall_date_formats(mapping: ColumnMap, tables: Tables) -> None:
    for role, table in zip(TABLE_ROLES, tables, strict=True):
        if table is not None:
            table.dates.form = mapping.date_formats.get(role)


def _with_date_formats(mapping: ColumnMap, tables: Tables) -> ColumnMap:
    by_role = zip(TABLE_ROLES, tables, strict=True)
    shown = {role: table.dates.form for role, table in by_role if table and table.dates.form}
    return replace(mapping, date_formats={**mapping.date_formats, **shown})
