"""Finding the forecasts of rival models: in columns that are named, or under the names of their models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from .._core import InputError
from .._read.input import Input
from .keys import Keys
from .layouts.catalogue import Layout, layout_of
from .layouts.forecasts import ForecastRequest
from .layouts.forms import Columns, Form, Wide
from .layouts.reshape import spread
from .roles import model_column
from .row_counts import RowCounts


@dataclass(frozen=True, kw_only=True)
class RivalsRequest(ForecastRequest):
    """Asks for the forecasts of some rivals, or of the one model that a repair is for."""

    #: The columns of each rival, to be taken if the table has them all or if there are no `models`.
    columns: Mapping[str | None, Mapping[float, str]]
    #: The column that says which model made each row, if the options name it.
    model: str | None
    #: Whether every model of the table is wanted.
    takes_all: bool = False

    def form(self, data: Input, layout: Layout | None, taken: Sequence[str]) -> Form:
        found = {name: list(columns.items()) for name, columns in self.columns.items()}
        present = [column in data for columns in found.values() for _, column in columns]
        names, column = self.chosen_models(), self.model or data.model
        layout = layout or layout_of([name for name in data.names if name not in taken])
        # A column with a model's bare name is its point forecast.
        are_models = len(found) > 1 and layout is not None and not layout.models(data.names).isdisjoint(names or ())
        if not are_models and (any(present) if len(found) > 1 else present and all(present)):
            form: Form = Columns(found)
            return Rivals(form, column, names) if column and names and len(found) == 1 else form
        if names is None and len(found) > 1:
            return Columns(found)
        try:
            form = super().form(data, layout, taken)
        except InputError as error:
            if layout is not None:
                raise
            if found:
                return Columns(found)
            cure = "name their columns with models=" if names is None else f"if {names} are columns, pass quantile="
            raise InputError(f"no models were recognised in {data.name}; {cure}") from error
        if (names is None and not self.takes_all) or list(form.prefixes) != [None]:
            return form
        if (column := column or model_column(data, [*taken, *form.kinds])) is None:
            lacking = "only one model" if names is None else f"no columns or models named {names}"
            raise InputError(f"{data.name} has {lacking}; if a column names the models, pass model=")
        return Rivals(form, column, names)


@dataclass
class Rivals(Form):
    """Another form, in a table whose rows are told apart by a column of models."""

    inner: Form
    column: str
    #: None for all that it has.
    names: Sequence[str] | None

    def __post_init__(self) -> None:
        self.kinds, self.model = {**self.inner.kinds, self.column: "label"}, self.column
        self.has_other_rows = self.inner.has_other_rows

    def select(self, frame: pl.DataFrame, row_counts: RowCounts) -> pl.DataFrame:
        return self.inner.select(frame, row_counts)

    def prepare_to_read(self, models: Sequence[Input]) -> bool:
        return self.inner.prepare_to_read(models)

    def _by_model(self, frame: pl.DataFrame) -> dict[str, pl.DataFrame]:
        by_model = frame.cast({self.column: pl.String}).partition_by(self.column, as_dict=True, include_key=False)
        tables: dict[Any, pl.DataFrame] = {name: rows for (name,), rows in by_model.items()}
        if None in tables:
            raise InputError(f"column {self.column!r} names the models, but is blank in {tables[None].height:,} rows")
        return {name: rows for name, rows in tables.items() if self.names is None or name in self.names}

    def widen_all(
        self, frames: Iterable[pl.DataFrame], keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts
    ) -> Wide:
        found = {
            name: self.inner.widen(rows, keys, wanted, row_counts)
            for frame in frames
            for name, rows in self._by_model(frame).items()
        }
        wides = {name: found[name] for name in self.names or sorted(found) if name in found}
        if self.names is not None and len(self.names) == 1:
            return wides[self.names[0]]
        models: dict[str | None, dict[float, str]] = {name: {} for name in wides}
        stacked: list[pl.DataFrame] = []
        for name, wide in wides.items():
            (own,) = wide.models.values()
            for level, column in own.items():
                models[name][level] = f"{name}_q{level:g}"
                cells: dict[str, Any] = {
                    "(position)": pl.lit(len(stacked), pl.Int64),
                    "(value)": wide.frame[column].cast(pl.Float64),
                }
                stacked.append(wide.frame.drop({*own.values(), *self.inner.kinds}, strict=False).with_columns(**cells))
        columns = [column for own in models.values() for column in own.values()]
        return Wide(spread(pl.concat(stacked), "(position)", "(value)", columns, keys, row_counts), models)
