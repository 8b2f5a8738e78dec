"""The forms that forecasts come in, and how each becomes one column per model and level."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from ..._base.checks import level, number
from ..._base.columns import checked_numbers
from ..._base.outputs import (
    LOWER,
    UPPER,
    Output,
    class_labels,
    in_order,
    is_quantile,
    name_of,
    with_bounds_as_quantiles,
)
from ..._base.words import first_few
from ..._core import InputError
from ..._read.cells import Kind
from ..._read.input import Input
from ..keys import Keys
from ..row_counts import RowCounts
from . import reshape

Models = dict[str | None, dict[Any, str]]
#: By model: each column with its level as found, or with its `Output`.
Found = dict[str | None, list[tuple[Any, str]]]


class Wide(NamedTuple):
    frame: pl.DataFrame
    models: Models
    #: See `ColumnMap.slack`.
    slack: float | None = None


class Form:
    #: The columns to read.
    kinds: Mapping[str, Kind]
    #: The names that they give to models or variables.
    prefixes: Sequence[str | None] = (None,)
    #: The column of models, if it is among them.
    model: str | None = None
    #: Whether its table may have rows that are no such forecasts, and that lack some keys.
    has_other_rows = False
    #: Whether its outcomes are known to be labels before any row is read.
    has_classes = False

    def select(self, frame: pl.DataFrame, row_counts: RowCounts) -> pl.DataFrame:
        """The rows that are forecasts of this form."""
        return frame

    def widen(self, frame: pl.DataFrame, keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts) -> Wide:
        """`wanted` chooses among the levels. A form must define either this or `widen_all`."""
        return self.widen_all([frame], keys, wanted, row_counts)

    def prepare_to_read(self, models: Sequence[Input]) -> bool:
        """Settle what it must know before it is shown these tables in turn. Return False if it needs them as one."""
        return False

    def widen_all(
        self, frames: Iterable[pl.DataFrame], keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts
    ) -> Wide:
        """The same as `widen`. There is one frame, or one for each model if it has prepared to read those."""
        (frame,) = frames
        return self.widen(frame, keys, wanted, row_counts)


@dataclass
class Columns(Form):
    """A column for each level."""

    found: Found
    #: Columns that are not among them, though their names look like levels.
    passed_over: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.kinds = {name: "number" for columns in self.found.values() for _, name in columns}
        self.prefixes = list(self.found)
        self.has_classes = bool(class_labels(key for columns in self.found.values() for key, _ in columns))

    def widen(self, frame: pl.DataFrame, keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts) -> Wide:
        models: Models = {}
        if self.passed_over and wanted is None:
            row_counts.notes.append(
                f"Not taken as forecasts: {first_few(self.passed_over)}. To add them, pass quantiles=."
            )
        for model, columns in self.found.items():
            tidy: dict[Any, Any] = {key: key for key, _ in columns if not is_quantile(key)}
            tidy |= usable([key for key, _ in columns if is_quantile(key)], wanted, row_counts)
            chosen: dict[Any, str] = {}
            for key, name in (pair for pair in columns if pair[0] in tidy):
                if (twin := chosen.setdefault(tidy[key], name)) != name:
                    frame = _merged(frame, twin, name, tidy[key], keys)
            models[model] = {key: chosen[key] for key in in_order(chosen)}
        return Wide(frame, models)


@dataclass
class Bounds(Form):
    """An interval whose coverage is in a column of the table."""

    lower: str
    upper: str
    coverage: str

    def __post_init__(self) -> None:
        self.kinds = dict.fromkeys((self.lower, self.upper, self.coverage), "number")

    def widen(self, frame: pl.DataFrame, keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts) -> Wide:
        given = checked_numbers(frame[self.coverage], "the level of an interval").drop_nulls().unique().sort().to_list()
        if len(given) != 1:
            raise InputError(f"column {self.coverage!r} must hold one level, but has {given[:5]}; audit each apart")
        found: Found = {None: bounds(coverage_of(self.coverage, round(given[0], 6)), self.lower, self.upper)}
        return Columns(found).widen(frame.drop(self.coverage), keys, wanted, row_counts)


@dataclass
class Draws(Form):
    """Samples, as a column for each draw or a column of lists."""

    columns: Mapping[str | None, Sequence[str]]

    def __post_init__(self) -> None:
        self.kinds = {name: "number" for names in self.columns.values() for name in names}
        self.prefixes = list(self.columns)

    def widen(self, frame: pl.DataFrame, keys: Keys, wanted: Sequence[float] | None, row_counts: RowCounts) -> Wide:
        models: Models = {}
        slack, made = 0.0, list[pl.Series]()
        for name in self.kinds.keys() & keys.columns:
            raise InputError(f"column {name!r} is a key, and cannot hold draws too")
        for model, names in self.columns.items():
            prefix = f"{model}_" if len(self.columns) > 1 else ""
            models[model] = {value: f"{prefix}q{value:g}" for value in sorted(wanted or (0.1, 0.5, 0.9))}
            columns, gap = reshape.order_statistics(frame[list(names)], models[model])
            slack, made = max(slack, gap), made + columns
        return Wide(frame.drop(list(self.kinds)).with_columns(made), models, slack)


def among(option: str, chosen: Sequence[Any], present: Sequence[Any]) -> Sequence[Any]:
    if not chosen or not set(present).issuperset(chosen):
        raise InputError(f"{option} is {list(chosen)}, but the table has {list(present)[:30]}")
    return chosen


def usable(found: Sequence[float], wanted: Sequence[float] | None, row_counts: RowCounts) -> dict[float, float]:
    """The levels to audit, by their values as found, which may differ in their last digits."""
    ends = sorted({value for value in found if value in (0, 1)})
    levels = {value: level(value) for value in found if value not in ends or len(set(found)) == len(ends)}
    if ends:
        row_counts.notes.append(
            f"Level {' and '.join(f'{end:g}' for end in ends)} skipped: only 0 < level < 1 is tested."
        )
    if wanted is not None:
        among("quantiles", wanted, sorted(set(levels.values())))
    return {value: tidy for value, tidy in levels.items() if wanted is None or tidy in wanted}


def _merged(frame: pl.DataFrame, first: str, second: str, value: float, keys: Keys) -> pl.DataFrame:
    one, other = (checked_numbers(frame[name], "a forecast").fill_nan(None) for name in (first, second))
    if (differs := one != other).any():
        place = keys.place(frame, differs.arg_true()[0])
        raise InputError(f"the table has {value} twice, as {first!r} and {second!r}, and they differ for {place}")
    return frame.with_columns(one.fill_null(other))


def coverage_of(name: str, value: object) -> float:
    if not 0 < (coverage := number(name, value)) < 1:
        hint = f"; did you mean {coverage / 100:g}?" if 1 < coverage < 100 else ""
        raise InputError(f"{name} is the share of outcomes that an interval should cover, got {value!r}{hint}")
    return coverage


def bounds(coverage: float, lower: str, upper: str, *, are_quantiles: bool = True) -> list[tuple[Any, str]]:
    if are_quantiles:
        return [((1 - coverage) / 2, lower), ((1 + coverage) / 2, upper)]
    return [(Output(LOWER, level(coverage)), lower), (Output(UPPER, level(coverage)), upper)]


def conform(
    wide: Wide,
    before: Mapping[str | None, Mapping[Any, str]],
    slack: float | None,
    row_counts: RowCounts,
    *,
    is_fixed: bool,
) -> Wide:
    """A later batch with the columns of the earlier ones. It may add models, and levels unless those are fixed."""
    if (wide.slack is None) != (slack is None) or (wide.slack or 0) > (slack or 0):
        raise InputError("this batch has fewer draws than the first, or only one of the two has samples")
    if all(is_quantile(key) for columns in before.values() for key in columns):
        # A monitor that has tested each tail of its intervals goes on doing so.
        wide = wide._replace(models={model: with_bounds_as_quantiles(own) for model, own in wide.models.items()})
    if wide.models == before:
        return wide
    if (None in before) != (None in wide.models):
        raise InputError("only one of this batch and the first names its models, so they cannot be matched")
    models = {model: dict(columns) for model, columns in before.items()}
    for model, columns in wide.models.items():
        new = {value: name for value, name in columns.items() if value not in before.get(model, {})}
        if new and is_fixed and model in before:
            row_counts.notes.append(
                f"Not tested, since they are new since the test began: {first_few(list(new.values()))}. "
                "Restart every series to take them in."
            )
        else:
            both = models.get(model, {}) | new
            models[model] = {key: both[key] for key in in_order(both)}
    pairs = ((name, wide.models.get(model, {}).get(value)) for model in models for value, name in models[model].items())
    renamed = {name: pl.lit(None) if own is None else pl.col(own) for name, own in pairs}
    return Wide(wide.frame.with_columns(**renamed), models, slack)


def stack_variables(wide: Wide, key: str) -> Wide:
    """What were read as models are variables: give each its own rows."""
    names = {key: name_of(key) for key in in_order({key for model in wide.models.values() for key in model})}
    rest = wide.frame.drop({name for model in wide.models.values() for name in model.values()})

    def rows(variable: str | None, own: Mapping[Any, str]) -> pl.DataFrame:
        columns = {name: wide.frame[own[value]] if value in own else None for value, name in names.items()}
        return rest.with_columns(**{key: pl.lit(variable)}, **columns)

    frame = pl.concat([rows(*pair) for pair in wide.models.items()], how="vertical_relaxed")
    return Wide(frame, {None: names}, wide.slack)
