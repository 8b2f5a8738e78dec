"""The main table, with a row per forecast and a column per level, whatever form it came in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from .._core import InputError
from .._read.cells import Kind
from .._read.input import RUN, Input
from .keys import check_times
from .layouts.forms import Columns, Form, Wide, among, conform, stack_variables
from .layouts.points import with_events_recognised
from .mapper import check_roles
from .mapping import ColumnMap
from .request import ColumnRequest
from .row_counts import RowCounts

REISSUED = "issued again before a new outcome"


def key_kinds(mapping: ColumnMap) -> dict[str, Kind]:
    """The keys that are columns of the table."""
    kinds: dict[str | int | None, Kind] = dict.fromkeys(mapping.keys.series, "label")
    kinds |= {mapping.time: "time", mapping.origin: "time", mapping.start: "time", mapping.horizon: "number"}
    return {name: kind for name, kind in kinds.items() if isinstance(name, str)}


@dataclass(frozen=True, kw_only=True)
class ForecastRows:
    """Reads the main table. The rows that it leaves out are added to `row_counts`."""

    request: ColumnRequest
    mapping: ColumnMap
    table: Input
    form: Form | None
    #: The columns to take besides the keys and the forecasts.
    others: Mapping[str, Kind]
    #: Whether an earlier table made the mapping.
    is_later: bool
    #: Whether it is too late to add levels to a model.
    is_fixed: bool
    row_counts: RowCounts

    def read(self) -> tuple[ColumnMap, pl.DataFrame]:
        """The mapping with its columns of forecasts, and the frame."""
        mapping, form = self.mapping, self.form
        is_outcome_a_forecast = form is not None and mapping.outcome in self.others and mapping.outcome in form.kinds
        check_roles(self.request, mapping, [mapping.outcome] if is_outcome_a_forecast else [])

        frames = self._frames(self._tables())
        first = next(frames)
        if form is None or (first.is_empty() and not isinstance(form, Columns)):
            unwidened = set(form.kinds if form else ()) - {*mapping.keys.columns, *self.others}
            return mapping, first.drop(unwidened, strict=False)

        wide = self._widened(form, chain([first], frames))
        mapping = replace(mapping, models=wide.models, slack=wide.slack)
        check_roles(self.request, mapping, mapping.forecasts)
        return mapping, wide.frame[list(dict.fromkeys([*mapping.keys.columns, *self.others, *mapping.forecasts]))]

    def _tables(self) -> list[Input]:
        """A hub is read one model at a time, since its rows take far less memory once they have been widened."""
        column = self._model_column
        models = [] if column is None else self.table.by_model(column)
        is_divided = len(models) > 1 and self.form is not None and self.form.prepare_to_read(models)
        return models if is_divided else [self.table]

    def _frames(self, tables: Sequence[Input]) -> Iterator[pl.DataFrame]:
        """The rows to use of each table that has any, or else one frame with none."""
        models: set[str] = set()
        has_had_rows = False
        for table in tables:
            is_last = table is tables[-1]
            frame = self._of_chosen_models(self._of_forecasts(self._picked(table)), models, is_last=is_last)
            self.mapping.keys.check(frame)
            frame = self._first_issued(frame)
            if self.mapping.start is not None:
                frame = _with_origin(frame, self.mapping)
            if frame.height or (is_last and not has_had_rows):
                has_had_rows = True
                yield frame

    @property
    def _model_column(self) -> str | None:
        return self.mapping.model or (None if self.form is None else self.form.model)

    @property
    def _is_stacked(self) -> bool:
        """Whether several variables have columns of their own, which are to become one key."""
        return self.mapping.variable is not None and self.mapping.variable not in self.table

    @property
    def _keys(self) -> dict[str, Kind]:
        kinds = key_kinds(self.mapping)
        if self._is_stacked:
            del kinds[str(self.mapping.variable)]
        return kinds

    def _picked(self, table: Input) -> pl.DataFrame:
        mapping, form, keys = self.mapping, self.form, self._keys
        wanted: dict[str, Kind] = {}
        if mapping.issued is not None and mapping.issued in self.table:
            wanted[mapping.issued] = "time"
        # A key keeps its own kind, whatever other role it has.
        wanted |= {**keys, **self.others, **(form.kinds if form else {}), **keys}
        has_other_rows = mapping.first == 0 or (form is not None and form.has_other_rows)
        return table.pick(wanted, [] if has_other_rows else keys)

    def _of_forecasts(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Leave out the rows that are no forecasts of the form, of which a hub has many."""
        if self.form is not None:
            frame = self.form.select(frame, self.row_counts)
        if self.mapping.first != 0:
            return frame
        horizon = pl.col(str(self.mapping.horizon)).cast(pl.Float64, strict=False).fill_nan(None)
        is_dated = frame.select(horizon.is_not_null() | pl.col(self.mapping.time).is_not_null()).to_series()
        frame = self.row_counts.keep(frame, is_dated, "target with no date")
        is_ahead = frame.select((horizon >= 0).fill_null(True)).to_series()
        return self.row_counts.keep(frame, is_ahead, "horizon below 0, so no forecast")

    def _of_chosen_models(self, frame: pl.DataFrame, seen: set[str], *, is_last: bool) -> pl.DataFrame:
        """The frame's models are added to those `seen`, which must in the end include all that are chosen."""
        form, forecasts = self.form, self.request.forecasts
        chosen = None if forecasts is None else forecasts.chosen_models()
        if chosen is None or form is None or list(form.prefixes) != [None]:
            return frame
        column = self._model_column
        models = frame[column].cast(pl.String) if column else pl.Series(dtype=pl.String)
        seen.update(models.unique().drop_nulls())
        if is_last and not self.is_later:
            among("models", chosen, sorted(seen))
        return self.row_counts.keep(frame, models.is_in(chosen), "model not chosen")

    def _first_issued(self, frame: pl.DataFrame) -> pl.DataFrame:
        """When a hub's data stall, a team sends the same target and horizon again. Only the first is tested."""
        issued = self.mapping.issued
        if issued is None or issued not in self.table:
            return frame
        is_first = frame.select(pl.col(issued) == pl.col(issued).min().over(list(self._keys))).to_series()
        frame = self.row_counts.keep(frame, is_first.fill_null(True), REISSUED)
        return frame if issued in self.others else frame.drop(issued)

    def _widened(self, form: Form, frames: Iterable[pl.DataFrame]) -> Wide:
        mapping, forecasts = self.mapping, self.request.forecasts
        wide = form.widen_all(frames, mapping.keys, forecasts.chosen_levels() if forecasts else None, self.row_counts)
        for name in self.others.keys() - wide.frame.columns:
            raise InputError(f"column {name!r} is part of the forecasts, and cannot be a feature too")
        if forecasts is not None and forecasts.named_form is None:
            wide = with_events_recognised(wide, mapping.outcome, mapping.models)
        if wide.slack:
            self.row_counts.notes.append(
                f"The nearest draw stands for each level, so an audit adds {wide.slack:.2g} to the tolerance."
            )
        is_named_for_outcome = mapping.outcome in wide.models and not mapping.is_named
        if self._is_stacked:
            wide = stack_variables(wide, str(mapping.variable))
        elif len(wide.models) == 1 and (mapping.model or is_named_for_outcome):
            wide = wide._replace(models={None: next(iter(wide.models.values()))})
        elif mapping.model:
            raise InputError(f"models are named both by columns and by model={mapping.model!r}; put that in series=")
        if not self.is_later or not mapping.models:
            return wide
        return conform(wide, mapping.models, mapping.slack, self.row_counts, is_fixed=self.is_fixed)


def _with_origin(frame: pl.DataFrame, mapping: ColumnMap) -> pl.DataFrame:
    """The origin is one tick before the start of the run, so the outcomes known are those of earlier times."""
    start = str(mapping.start)
    series = [name for name in mapping.keys.series if name in frame]
    starts = frame.select(pl.col(mapping.time).min().over(RUN, *series) if start == RUN else start).to_series()
    check_times(starts)
    before = (starts.to_physical() - 1).cast(starts.dtype)
    return frame.drop(start).with_columns(before.alias(str(mapping.keys.origin)))
