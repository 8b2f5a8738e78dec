"""From the user's tables to one frame with a row per forecast, its outcome and its features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from . import _layouts, _progress
from ._core import InputError
from ._layouts import ColumnMap, Form, Incomplete
from ._plan import Options
from ._read import RUN, Input, Kind, Tabular, open_table
from ._receipt import Receipt
from ._tables import Lookup, check_times, known

#: A hub's target data says with these when each value was known, and which type of forecast it scores.
_VERSION, _TYPE = "as_of", "output_type"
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


def opened(options: Options, data: Tabular, actuals: Tabular, context: Tabular) -> list[Input | None]:
    """The three tables. A hub brings its own actuals."""
    table = open_table("the table", data, options)
    others = {"actuals": table.outcomes if actuals is None else actuals, "context": context}
    return [table, *(None if one is None else open_table(name, one, options) for name, one in others.items())]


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
        tables = open_table("the table", series, options), open_table("actuals", actuals, options)
        return Gathered(before, pl.DataFrame(), Receipt(), _actuals(options, before, *tables, [series]), None)
    (table, outcomes, offered), receipt = opened(options, data, actuals, context), Receipt()
    assert table is not None
    if outcomes is not None and table.outcomes is not None and outcomes.name == str(table.outcomes):
        receipt.notes.append(f"Outcomes are from {table.outcomes.name}.")
    receipt.notes += [f"Note that {note}." for one in (table, outcomes, offered) if one for note in one.notes]
    mapping, form = _map(options, table, outcomes, before)

    inputs = {name: kind for name, kind in options.inputs.items() if name not in mapping.keys.columns}
    borrowed = {
        name: kind
        for name, kind in inputs.items()
        if offered is not None and name in offered and name != mapping.outcome
    }
    for name in [*borrowed, *([] if outcomes is None else [mapping.outcome])]:
        if name in table and name not in (form.kinds if form else ()):
            raise InputError(f"column {name!r} is in two of the tables; drop the one not to be used")
    for name in inputs:
        if outcomes is not None and name in outcomes and name not in (*table.names, *borrowed, mapping.outcome):
            raise InputError(f"column {name!r} is only in actuals; if it was known at the origin, pass it in context=")
    for one, names in (table, [*inputs, *(form.kinds if form and not outcomes else ())]), (offered, borrowed):
        for name in names:
            if one is not None and name != mapping.outcome and one.are_one(name, mapping.outcome):
                raise InputError(f"{name!r} is the outcome {mapping.outcome!r} in {one.name}, which is look-ahead")
    own = {name: kind for name, kind in inputs.items() if name not in (*borrowed, mapping.outcome)}
    # Later batches may be forecasts alone.
    is_blank = outcomes is None and (known_series is not None or not needs_outcomes) and mapping.outcome not in table
    if outcomes is None and not is_blank:
        own[mapping.outcome] = options.outcome_kind

    _progress.report(f"Reading {table.name}")
    mapping, frame = _forecasts(options, mapping, table, form, own, before, receipt)
    frame = frame.with_columns(pl.lit(None).alias(mapping.outcome)) if is_blank else frame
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
    return Gathered(mapping, frame, receipt, lookup, complaint)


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
        lacking.append(f"no column of {table.name} was recognised as the time; pass time=")
    mapping = options.complete(mapping, table, lacking)
    if not mapping.outcome:
        where = "; pass outcome=, or the outcomes as actuals=" if actuals is None else "; pass outcome="
        lacking.append(f"no column of {(actuals or table).name} was recognised as the outcome{where}")
    if lacking:
        raise Incomplete(mapping, lacking)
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
    required = [] if mapping.first == 0 else kinds
    frame = table.pick({**kinds, **others, **(form.kinds if form else {}), **kinds}, required)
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
    hub: dict[str, Kind] = {_VERSION: "time", _TYPE: "label"}
    hub = {name: kind for name, kind in hub.items() if name in actuals and name not in on and not mapping.is_named}
    found = _pick(mapping, actuals, on, values | hub)
    if _TYPE in hub:
        found = found.filter(pl.col(_TYPE).cast(pl.String).is_in(_OUTCOME_TYPES))
    if _VERSION in hub:
        found = found.filter(pl.col(_VERSION).eq_missing(pl.col(_VERSION).max().over(list(on))))
    found = found.drop(list(hub))
    if mapping.variable is None:
        return Lookup("actuals", found, list(on))
    found = found.unpivot(index=list(on), variable_name=mapping.variable, value_name=mapping.outcome)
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
