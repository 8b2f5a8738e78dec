"""From the user's tables to one frame with a row per forecast, its outcome and its features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from . import _layouts, _progress, _zeros
from ._core import InputError
from ._layouts import VERSION, ColumnMap, Form, Incomplete
from ._plan import Options
from ._read import RUN, Input, Kind, Tabular, open_table, outcomes_of_hub
from ._receipt import Receipt
from ._tables import Lookup, censoring, check_times, floats, known

REISSUED = "issued again before a new outcome"
#: A hub's target data says with this which type of forecast each value scores.
_TYPE = "output_type"
_TABLES = "forecasts", "actuals", "context"
#: Rows that are compared to see whether points stand between thousands.
_SAMPLE = 1000
_OUTCOME_TYPES = ["quantile", "sample", "mean", "median"]


@dataclass(frozen=True)
class Gathered:
    mapping: ColumnMap
    frame: pl.DataFrame
    receipt: Receipt
    #: The actuals, if they came apart.
    outcomes: Lookup | None
    #: Set if some table matched no row.
    complaint: str | None
    #: With `missing="zero"`: the last time of any outcome, or nothing.
    last_outcome: pl.Series | None = None

    def with_zeros(self, options: Options) -> Self:
        """With 0 for the outcomes that are missing, if the options say so."""
        if self.last_outcome is None:
            return self
        frame, zeros = _zeros.filled(self.frame, self.mapping, self.last_outcome, options.bet_on)
        left_out = self.receipt.left_out + Counter({_zeros.TAKEN_AS_ZERO: zeros})
        return replace(self, frame=frame, receipt=replace(self.receipt, left_out=left_out), last_outcome=None)


def opened(options: Options, data: Tabular, actuals: Tabular, context: Tabular) -> list[Input | None]:
    """The three tables. A hub brings its own actuals."""
    table = open_table("the table", data, options)
    if actuals is None and table.hub is not None:
        actuals = outcomes_of_hub(table.hub)
    outcomes = None if actuals is None else open_table("actuals", actuals, options)
    offered = None if context is None else open_table("context", context, options)
    return [table, _layouts.with_a_row_per_series(options, table, outcomes), offered]


class Outline(NamedTuple):
    """What can be known of the three tables without reading a row."""

    mapping: ColumnMap
    tables: Sequence[Input | None]
    #: For each: the columns in use, and what it calls the keys of a series if it has them all.
    columns: list[dict[str, Kind]]
    keys: list[list[str]]
    #: What gathering them gives, with no rows.
    blank: pl.DataFrame


def outline(options: Options, tables: Sequence[Input | None], before: ColumnMap | None) -> Outline:
    data, actuals, _ = tables
    assert data is not None
    mapping = _map(options, data, actuals, before)[0]
    blanks = [None if table is None else table.sliced([], 0, 0) for table in tables]
    frame = gather(
        options, blanks[0], blanks[1], blanks[2], (mapping, None if before is None else pl.DataFrame())
    ).frame
    names = ({} if table is None else _layouts.counterparts(mapping, data, table) for table in tables)
    keys = [[own[key] for key in mapping.series] if own.keys() >= set(mapping.series) else [] for own in names]
    return Outline(mapping, tables, [{} if blank is None else blank.asked for blank in blanks], keys, frame)


def gather(
    options: Options,
    data: Tabular,
    actuals: Tabular,
    context: Tabular,
    past: tuple[ColumnMap, pl.DataFrame | None] | None = None,
    *,
    needs_outcomes: bool = True,
) -> Gathered:
    """Read the tables. After a first update, `past` has its mapping and the series so far, and `data` may be None."""
    before, known_series = past or (None, None)
    series = pl.DataFrame() if known_series is None else known_series
    if data is None and before is not None:
        return _only_actuals(options, before, series, actuals)
    tables = opened(options, data, actuals, context)
    table, outcomes, offered = tables
    assert table is not None
    _recall_date_formats(before, tables)
    receipt = Receipt()
    if outcomes is not None and table.hub is not None and Path(outcomes.name).parent.parent == table.hub:
        receipt.notes.append(f"Outcomes are from {Path(outcomes.name).name}.")
    receipt.notes += [f"Note that {note}." for one in tables if one for note in one.notes]
    mapping, form = _map(options, table, outcomes, before)

    # Later batches may be forecasts alone.
    is_blank = outcomes is None and (known_series is not None or not needs_outcomes) and mapping.outcome not in table
    inputs = {name: kind for name, kind in options.inputs.items() if name not in mapping.keys.columns}
    absent = mapping.of_outcome if is_blank else []
    censored = mapping.censored
    if censored is not None and not is_blank and (outcomes is None or censored not in outcomes):
        if needs_outcomes:
            inputs[censored] = "flag"
        else:
            absent = [censored]
    borrowed = {
        name: kind
        for name, kind in inputs.items()
        if offered is not None and name in offered and name != mapping.outcome
    }
    _check_places(mapping, form, tables, inputs, borrowed)
    own = {name: kind for name, kind in inputs.items() if name not in (*borrowed, mapping.outcome)}
    if outcomes is None and not is_blank:
        own[mapping.outcome] = options.outcome_kind

    _progress.report(f"Reading {table.name}")
    mapping, frame = _forecasts(options, mapping, table, form, own, before, receipt)
    frame = frame.with_columns(**dict.fromkeys(absent)) if absent else frame
    lookup, complaint = None, None
    if outcomes is not None:
        _progress.report(f"Joining {outcomes.name}")
        lookup = _actuals(options, mapping, table, outcomes, [frame, series])
        frame, matched, complaint = lookup.attach(frame, mapping.keys)
        receipt.joins["actuals"] = int(matched.sum()), frame.height
        if lookup.is_finer_than(frame, mapping.time):
            receipt.notes.append("Most times in actuals have no forecast. Check that both cover the same periods.")
    if offered is not None:
        frame, matched, unmatched = _context(mapping, table, offered, borrowed).attach(frame, mapping.keys)
        receipt.joins["context"], complaint = (int(matched.sum()), frame.height), complaint or unmatched
        if mapping.outcome in offered and not options.skips_missing and not matched.all():
            _refuse_telling_gaps(mapping, frame, matched)
    if censored is not None:
        frame = frame.with_columns(censoring(frame[censored]))
    if options.decimal is None and options.counts_things and any(one and one.is_text for one in tables):
        _refuse_points_between_thousands(frame, mapping, mapping.forecasts or list(inputs)[:1])
    mapping = replace(mapping, date_formats=_date_formats(mapping, tables))
    last = _last_outcome(options, mapping, frame if lookup is None else lookup.frame)
    return Gathered(mapping, frame, receipt, lookup, complaint, last)


def _only_actuals(options: Options, mapping: ColumnMap, series: pl.DataFrame, actuals: Tabular) -> Gathered:
    """Outcomes for a monitor that has these series."""
    table, outcomes, _ = tables = opened(options, series, actuals, None)
    assert table is not None
    assert outcomes is not None
    _recall_date_formats(mapping, tables)
    lookup = _actuals(options, mapping, table, outcomes, [series])
    mapping = replace(mapping, date_formats=_date_formats(mapping, tables))
    return Gathered(mapping, pl.DataFrame(), Receipt(), lookup, None, _last_outcome(options, mapping, lookup.frame))


def _last_outcome(options: Options, mapping: ColumnMap, outcomes: pl.DataFrame) -> pl.Series | None:
    return _zeros.last_outcome(mapping, outcomes) if options.missing == "zero" else None


def _recall_date_formats(before: ColumnMap | None, tables: Sequence[Input | None]) -> None:
    for role, table in zip(_TABLES, tables, strict=True):
        if before is not None and table is not None:
            table.dates.form = before.date_formats.get(role)


def _date_formats(mapping: ColumnMap, tables: Sequence[Input | None]) -> Mapping[str, str]:
    found = zip(_TABLES, tables, strict=True)
    return {**mapping.date_formats, **{role: table.dates.form for role, table in found if table and table.dates.form}}


def _check_places(
    mapping: ColumnMap,
    form: Form | None,
    tables: Sequence[Input | None],
    inputs: Mapping[str, Kind],
    borrowed: Mapping[str, Kind],
) -> None:
    """Each column must be in just one table, and in one that gives nothing away. Those `borrowed` are the context's."""
    table, outcomes, offered = tables
    assert table is not None
    forecasts = list(form.kinds) if form else []
    joined = [] if outcomes is None else [name for name in mapping.of_outcome if name not in inputs]
    for name in [*borrowed, *joined]:
        if name in table and name not in forecasts:
            raise InputError(f"column {name!r} is in two of the tables; drop the one not to be used")
    for name in inputs:
        if outcomes is not None and name in outcomes and name not in (*table.names, *borrowed, mapping.outcome):
            raise InputError(f"column {name!r} is only in actuals; if it was known at the origin, pass it in context=")
    for one, names in (table, [*inputs, *(() if outcomes else forecasts)]), (offered, borrowed):
        for name in names:
            if one is not None and name != mapping.outcome and one.are_one(name, mapping.outcome):
                raise InputError(f"{name!r} is the outcome {mapping.outcome!r} in {one.name}, which is look-ahead")


def _refuse_points_between_thousands(frame: pl.DataFrame, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
    """Text such as 1.200 was read as 1.2, and stands beside numbers near 1,200."""
    sample = frame.gather_every(1 + frame.height // _SAMPLE)
    pairs = [(mapping.outcome, name) for name in forecasts]
    for small, large in [*pairs, *map(reversed, pairs)]:
        if not (sample[small].dtype.is_float() and sample[large].dtype.is_numeric()):
            continue
        values = floats(sample[small], "a number")
        is_marked = np.floor(values) < values
        thousands = 1000 * values[is_marked]
        ratios = floats(sample[large], "a number")[is_marked] / thousands
        could_be_whole = np.allclose(thousands, thousands.round(), rtol=0, atol=1e-6) and (abs(thousands) > 1000).all()
        if could_be_whole and 2 * np.count_nonzero((ratios > 0.2) & (ratios < 5)) > len(ratios):
            row = int(is_marked.argmax())
            raise InputError(
                f"column {small!r} has {values[row]:.3f} for {mapping.keys.place(sample, row)}, where {large!r} has "
                f"{sample[large][row]}. If its point stands between thousands, pass decimal=','; if not, decimal='.'"
            )


def _map(
    options: Options, table: Input, actuals: Input | None, before: ColumnMap | None
) -> tuple[ColumnMap, Form | None]:
    inputs = options.inputs
    layout = None if options.is_named else _layouts.layout_of([one for one in table.names if one not in inputs])
    forecasting = options.forecasting
    try:
        form, lacking = forecasting.form(table, layout, list(options.inputs)) if forecasting else None, []
    except InputError as error:
        if before is not None or (layout is not None and layout.refusal):
            raise
        form, lacking = None, [str(error)]
    if before is not None:
        options.check_later(before, table)
        return before, form
    prefixes = list(form.prefixes) if form else []
    mapping = _layouts.recognise(
        options,
        table,
        actuals,
        layout,
        is_named=options.is_named,
        forecasts=form.kinds if form else (),
        prefixes=prefixes,
        inputs=options.inputs,
    )
    if layout is not None and layout.by_variable and len(prefixes) > 1 and not mapping.variables:
        lacking.append(
            f"the table forecasts several variables, {prefixes[:20]}; pass actuals with a column for each, or choose "
            f"one with models=[{prefixes[0]!r}]"
        )
    if not mapping.time:
        lacking.append(_layouts.lack_of_time(table))
    mapping = options.complete(mapping, table, lacking)
    if not mapping.outcome:
        where = "; pass outcome=, or the outcomes as actuals=" if actuals is None else "; pass outcome="
        lacking.append(f"no column of {(actuals or table).name} was recognised as the outcome{where}")
    if lacking:
        raise Incomplete(mapping, lacking)
    if options.lag is None and layout is not None and layout.is_hub and actuals is not None:
        mapping = replace(mapping, lag=max(mapping.lag, _layouts.lag_of_versions(mapping, table, actuals)))
    return mapping, form


def _key_kinds(mapping: ColumnMap) -> dict[str, Kind]:
    """The keys that are columns of the table."""
    kinds: dict[str | int | None, Kind] = dict.fromkeys(mapping.keys.series, "label")
    kinds |= {mapping.time: "time", mapping.origin: "time", mapping.start: "time", mapping.horizon: "number"}
    return {name: kind for name, kind in kinds.items() if isinstance(name, str)}


def _forecasts(
    options: Options,
    mapping: ColumnMap,
    table: Input,
    form: Form | None,
    others: Mapping[str, Kind],
    before: ColumnMap | None,
    receipt: Receipt,
) -> tuple[ColumnMap, pl.DataFrame]:
    """The main table, with a row per forecast. The mapping learns its forecast columns."""
    kinds, keys = _key_kinds(mapping), mapping.keys
    is_stacked = mapping.variable is not None and mapping.variable not in table
    if is_stacked:
        del kinds[str(mapping.variable)]
    options.check(mapping, [name for name in others if form and name in form.kinds and name == mapping.outcome])
    has_other_rows = mapping.first == 0 or (form is not None and form.has_other_rows)
    issued: dict[str, Kind] = {mapping.issued: "time"} if mapping.issued and mapping.issued in table else {}
    wanted = {**issued, **kinds, **others, **(form.kinds if form else {}), **kinds}
    frame = table.pick(wanted, [] if has_other_rows else kinds)
    frame = form.select(frame, receipt) if form else frame
    if mapping.first == 0:
        horizons = frame[str(mapping.horizon)].cast(pl.Float64).fill_nan(None)
        frame = receipt.keep(frame, horizons.is_not_null() | frame[keys.time].is_not_null(), "target with no date")
        horizons = frame[str(mapping.horizon)]
        frame = receipt.keep(frame, (horizons >= 0).fill_null(True), "horizon below 0, so no forecast")
    forecasting = options.forecasting or _layouts.ForecastOptions()
    if (chosen := forecasting.chosen_models()) is not None and form and list(form.prefixes) == [None]:
        column = mapping.model or form.model
        models = frame[column].cast(pl.String) if column else pl.Series(dtype=pl.String)
        if before is None:
            _layouts.among("models", chosen, models.unique().sort().to_list())
        frame = receipt.keep(frame, models.is_in(chosen), "model not chosen")
    keys.check(frame)
    for name in issued:
        frame = _first_issued(frame, name, list(kinds), receipt)
        frame = frame if name in others else frame.drop(name)
    if mapping.start is not None:
        frame = _with_origin(frame, mapping)
    if form is None or (frame.is_empty() and not isinstance(form, _layouts.Columns)):
        return mapping, frame
    wide = form.widen(frame, keys, forecasting.chosen_levels(), receipt)
    for name in others.keys() - wide.frame.columns:
        raise InputError(f"column {name!r} is part of the forecasts, and cannot be a feature too")
    if wide.slack:
        receipt.notes.append(
            f"The nearest draw stands for each level, so an audit adds {wide.slack:.2g} to the tolerance."
        )
    if is_stacked:
        wide = _layouts.stack_variables(wide, str(mapping.variable))
    elif len(wide.models) == 1 and (mapping.model or (mapping.outcome in wide.models and not mapping.is_named)):
        wide = wide._replace(models={None: next(iter(wide.models.values()))})
    elif mapping.model:
        raise InputError(f"models are named both by columns and by model={mapping.model!r}; put that in series=")
    if before is not None and before.models:
        wide = _layouts.conform(wide, before.models, before.slack)
    mapping = replace(mapping, models=wide.models, slack=wide.slack)
    options.check(mapping, mapping.forecasts)
    return mapping, wide.frame[list(dict.fromkeys([*keys.columns, *others, *mapping.forecasts]))]


def _first_issued(frame: pl.DataFrame, issued: str, keys: Sequence[str], receipt: Receipt) -> pl.DataFrame:
    """When a hub's data stall, a team sends the same target and horizon again. The first is the one that is tested."""
    is_first = frame.select(pl.col(issued) == pl.col(issued).min().over(keys)).to_series()
    return receipt.keep(frame, is_first.fill_null(True), REISSUED)


def _with_origin(frame: pl.DataFrame, mapping: ColumnMap) -> pl.DataFrame:
    """The origin is one tick before the start of the run, so the outcomes known are those of earlier times."""
    start, series = str(mapping.start), [name for name in mapping.keys.series if name in frame]
    starts = frame.select(pl.col(mapping.time).min().over(RUN, *series) if start == RUN else start).to_series()
    check_times(starts)
    before = (starts.to_physical() - 1).cast(starts.dtype)
    return frame.drop(start).with_columns(before.alias(str(mapping.keys.origin)))


def _pick(mapping: ColumnMap, other: Input, on: Mapping[str, str], values: Mapping[str, Kind]) -> pl.DataFrame:
    kinds = _key_kinds(mapping)
    frame = other.pick({**values, **{its: kinds[ours] for ours, its in on.items()}})
    return frame.rename({its: ours for ours, its in on.items()})


def _actuals(options: Options, mapping: ColumnMap, table: Input, actuals: Input, seen: list[pl.DataFrame]) -> Lookup:
    keys, on = mapping.keys, _layouts.counterparts(mapping, table, actuals)
    if mapping.outcome in options.worked_out and keys.columns != keys.of_outcomes:
        raise InputError(
            f"column {mapping.outcome!r} differs by horizon, so it belongs in the table and not in actuals"
        )
    for name in keys.of_outcomes:
        # A key with one value, such as a hub's only target, tells no rows apart.
        if name not in on and name != mapping.variable:
            values_seen = {str(value) for frame in seen if name in frame for value in frame[name].unique().head(2)}
            if name == keys.time or mapping.is_named or len(values_seen) > 1:
                on[name] = name
    values: dict[str, Kind] = dict.fromkeys(mapping.variables or [mapping.outcome], options.outcome_kind)
    if mapping.censored is not None and mapping.censored in actuals:
        values[mapping.censored] = "flag"
    hub: dict[str, Kind] = {VERSION: "time", _TYPE: "label"}
    hub = {name: kind for name, kind in hub.items() if name in actuals and name not in on and not mapping.is_named}
    found = _pick(mapping, actuals, on, values | hub)
    if _TYPE in hub:
        found = found.filter(pl.col(_TYPE).cast(pl.String).is_in(_OUTCOME_TYPES))
    if VERSION in hub:
        found = found.filter(pl.col(VERSION).eq_missing(pl.col(VERSION).max().over(list(on))))
    found = found.drop(list(hub))
    if mapping.censored is not None and mapping.censored in found:
        found = found.with_columns(censoring(found[mapping.censored]))
    if mapping.variable is None:
        return Lookup("actuals", found, list(on))
    found = found.unpivot(
        index=[name for name in found.columns if name not in mapping.variables],
        variable_name=mapping.variable,
        value_name=mapping.outcome,
    )
    return Lookup("actuals", found, [*on, mapping.variable])


def _context(mapping: ColumnMap, table: Input, context: Input, borrowed: Mapping[str, Kind]) -> Lookup:
    on = _layouts.counterparts(mapping, table, context)
    if not on or not borrowed:
        lacking = f"any of the keys {mapping.keys.of_outcomes}" if borrowed else "any column that the options name"
        raise InputError(f"context does not have {lacking}; it has {context.names[:20]}")
    return Lookup("context", _pick(mapping, context, on, borrowed), list(on))


def _refuse_telling_gaps(mapping: ColumnMap, frame: pl.DataFrame, matched: pl.Series) -> None:
    """If features are recorded with sales, having one says that something sold, and a bettor would use that."""
    keys, has_outcome, time = mapping.keys, known(frame[mapping.outcome]), pl.col(mapping.time)
    last = time.filter(pl.col("(known)")).max()
    rows = frame.with_columns(**{"(known)": has_outcome})
    is_settled = rows.select(time < (last.over(keys.series) if keys.series else last)).to_series()
    if (telling := is_settled & ~has_outcome & ~matched).any():
        raise InputError(
            f"context has no row for {keys.place(frame, telling.arg_true()[0])}, whose outcome is missing too. Having "
            "a feature would then give the outcome away, so add such rows, or pass missing='skip' if they are missing "
            "at random"
        )
