"""Forecasts with a row for each level, draw or class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..._base.columns import is_present, label_texts
from ..._base.outputs import MEAN, PROBABILITY, Output, in_order, name_of
from ..._core import MAX_QUANTILES, InputError
from ..._read.input import Input, stacked
from ..keys import Keys, show
from ..row_counts import RowCounts
from . import reshape
from .forms import Draws, Form, Wide, among, usable

#: The types of a hub's rows.
QUANTILES, SAMPLES, MEDIANS, MEANS, CLASSES = "quantile", "sample", "median", "mean", "pmf"


@dataclass
class Long(Form):
    """`label` says which level, draw or class each `value` is for."""

    label: str
    value: str
    #: The types of rows that may be taken, in order of preference.
    wanted: Sequence[str]
    #: The column that says which type each row has. Without it, all have the first that is wanted.
    type: str | None = None
    has_other_rows = True

    def __post_init__(self) -> None:
        self._taken = self.wanted[0]
        #: Those that the frames being widened have had.
        self._levels: set[float] = set()
        self.has_classes = self._taken == CLASSES
        self.kinds = {self.label: "label" if self._taken != QUANTILES or self.type else "number", self.value: "number"}
        self.kinds |= {self.type: "label"} if self.type else {}

    def select(self, frame: pl.DataFrame, row_counts: RowCounts) -> pl.DataFrame:
        if self.type is None:
            has_label = is_present(frame[self.label])
            if self._taken == SAMPLES:
                has_label &= frame[self.label].cast(pl.String) != "NA"
            if frame.height and not has_label.any():
                raise InputError(
                    f"column {self.label!r} must hold quantile levels or draws, but it is blank throughout"
                )
            return row_counts.keep(frame, has_label, "only a point forecast or an outcome")
        types = _lower(frame[self.type])
        self._taken = self._best_of(set(types.unique()))
        return row_counts.keep(frame, types == self._taken, f"not a {self._taken} forecast").drop(self.type)

    def _best_of(self, types: set[str]) -> str:
        return next((one for one in self.wanted if one in types), self.wanted[0])

    def prepare_to_read(self, models: Sequence[Input]) -> bool:
        """All models give the same type of rows, which is the best that any has."""
        if self.type is None:
            return False
        types: set[str] = set()
        for table in models:
            types |= set(_lower(table.peek(self.type).unique()))
            if self.wanted[0] in types:
                break
        self.wanted = [self._best_of(types)]
        return True

    def widen_all(
        self, frames: Iterable[pl.DataFrame], keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts
    ) -> Wide:
        self._levels.clear()
        wides = [wide for frame in frames if (wide := self._widened(frame, keys, wanted, row_counts))]
        if wanted is not None and self._taken in (QUANTILES, MEDIANS):
            among("quantiles", wanted, sorted(self._levels) if self._taken == QUANTILES else [0.5])
        if len(wides) == 1:
            return wides[0]
        names = {key: name for wide in wides for key, name in wide.models[None].items()}
        frame = stacked([wide.frame for wide in wides], "diagonal_relaxed")
        slack = max((wide.slack for wide in wides if wide.slack is not None), default=None)
        return Wide(frame, {None: {key: names[key] for key in in_order(names)}}, slack)

    def _widened(
        self, frame: pl.DataFrame, keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts
    ) -> Wide | None:
        """It gives None if the frame has no level that is wanted."""
        if self._taken == SAMPLES:
            frame = reshape.gather_draws(frame, self.label, self.value, keys, row_counts)
            return Draws({None: [self.value]}).widen(frame, keys, wanted, row_counts)
        labels = frame[self.label].unique()
        outputs = self._outputs(frame, labels, keys, wanted, row_counts)
        names = {key: name_of(key) for key in in_order({key for key in outputs if key is not None})}
        if len(names) > MAX_QUANTILES:
            count = f"column {self.label!r} has {len(names):,}"
            raise InputError(f"an audit takes 1 to {MAX_QUANTILES} quantiles, but {count}")
        codes = [None if key is None else list(names).index(key) for key in outputs]
        positions = frame[self.label].replace_strict(labels, codes, return_dtype=pl.Int64)
        frame = row_counts.keep(frame.with_columns(positions), positions.is_not_null(), "level not audited")
        if not names:
            return None
        wide = reshape.spread(frame, self.label, self.value, list(names.values()), keys, row_counts)
        return Wide(wide, {None: names})

    def _outputs(
        self, frame: pl.DataFrame, labels: pl.Series, keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts
    ) -> list[Any]:
        """The level or the `Output` that each label stands for, or None if it is not wanted."""
        if self._taken in (MEDIANS, MEANS):
            return [0.5 if self._taken == MEDIANS else Output(MEAN)] * len(labels)
        if self._taken == CLASSES:
            self._refuse_blanks(frame, labels, labels, keys, "classes")
            return [Output(PROBABILITY, label) for label in label_texts(labels)]
        values = labels.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
        self._refuse_blanks(frame, labels, values, keys, "quantile levels")
        # Single precision has made 0.1 into 0.10000000149.
        found = values.round(6).to_list()
        levels = usable(found, None, row_counts)
        self._levels.update(levels.values())
        return [levels.get(value) if wanted is None or levels.get(value) in wanted else None for value in found]

    def _refuse_blanks(self, frame: pl.DataFrame, labels: pl.Series, read: pl.Series, keys: Keys, what: str) -> None:
        if read.has_nulls():
            row = frame[self.label].eq_missing(labels.filter(read.is_null())[0]).arg_true()[0]
            found = f"{keys.place(frame, row)} has {show(frame[self.label][row])}"
            raise InputError(f"column {self.label!r} must hold {what}, but {found}")


def _lower(types: pl.Series) -> pl.Series:
    return types.cast(pl.String).str.to_lowercase()
