"""The options of a comparison of tables, the columns that they ask for, and the rule that reads those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import polars as pl

from ..._base.checks import choice, column_name
from ..._base.codec import saved_as
from ..._base.engine import Rule
from ..._base.words import shorten
from ..._core import InputError
from ..._panel.columns import PanelColumn, number_column
from ..._results.data import ResultData
from ..._results.model import ModelResult
from ..._schema.layouts.forecasts import ForecastRequest
from ..._schema.mapping import ColumnMap
from ..._schema.request import ColumnRequest
from ..._schema.rivals import RivalsRequest
from ..._schema.seen import refuse_seen
from ..._update.job import Job
from ...features import Feature
from ..quantile_options import QuantileOptions, flag_columns, flag_positions, quantile_request
from ..repair.repair import Repair
from ..repair.request import repair_request, with_roles_of
from ..repair.rows import RepairedRows
from .ledger import CompareLedger
from .rule import LOSSES, NO_LEVEL, PINBALL, CompareRule, ends_as_quantiles

_RESULT_COLUMNS = (
    *("horizon", "quantile", "rejected_at", "driver", "preferred"),
    *("champion_log_e", "champion_p_value", "champion_preferred_at"),
    *("champion_loss", "challenger_loss", "loss_difference"),
)


@saved_as("compare")
@dataclass(frozen=True, kw_only=True)
class CompareOptions(QuantileOptions):
    """See `sidebet.compare`."""

    challenger: str | Mapping[float, Any] | Repair
    champion: str | Mapping[float, Any] | None = None
    quantile: float | None = None
    quantiles: Sequence[float] | None = None
    level: float | None = None
    loss: str = PINBALL


@dataclass(frozen=True)
class CompareJob(Job[CompareOptions, CompareRule]):
    NAME = "compare"
    NOUN = "a comparison"
    OPTIONS = CompareOptions
    LEDGER = CompareLedger

    #: The levels that were asked for, if any were.
    levels: list[float] | None

    @classmethod
    def of(cls, options: CompareOptions) -> Self:
        repair = options.challenger if isinstance(options.challenger, Repair) else None
        if repair is not None:
            options = with_roles_of(repair, options)
        if options.missing is None:
            options = replace(options, missing="tie")
        if options.run_length is not None:
            raise InputError("a comparison has no change detector, so it takes no run_length")
        CompareRule({0.5: (1, 2)}, [1], options.alpha, options.missing)  # The core checks the numbers.
        levels = _levels_asked_for(options)
        if choice("loss", options.loss, tuple(LOSSES)) != PINBALL:
            if levels is not None or not isinstance(options.challenger, str):
                raise InputError(f"with loss={options.loss!r}, champion and challenger each name a column, at no level")
            levels = [NO_LEVEL]
        if repair is None:
            return cls(options, _rivals_request(options, levels), levels)
        if options.champion is not None:
            raise InputError("a repair is compared with the forecasts that it repairs, so leave out champion=")
        return cls(options, repair_request(repair, options, options.level, _RESULT_COLUMNS), levels)

    @property
    def repair(self) -> Repair | None:
        return self.options.challenger if isinstance(self.options.challenger, Repair) else None

    def columns(self, frame: pl.DataFrame, mapping: ColumnMap) -> list[PanelColumn]:
        rivals = [{level: frame[name] for level, name in own.items()} for own in mapping.models.values()]
        if self.repair is not None:
            refuse_seen(frame, mapping.keys, self.repair.last_time, "the repair")
            repaired = RepairedRows(self.repair, frame, mapping).repaired()
            rivals.append({level: column.alias(f"(repaired {column.name})") for level, column in repaired.items()})
        forecasts = [number_column(own[level], "a forecast") for level in self._compared(mapping) for own in rivals]
        return [*forecasts, *flag_columns(self.options, frame)]

    def rules(
        self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]
    ) -> Mapping[str | None, CompareRule]:
        options = self.options
        positions = count(1)
        pairs = {level: (next(positions), next(positions)) for level in self._compared(mapping)}
        flags = flag_positions(options, positions)
        return {None: CompareRule(pairs, steps, options.alpha, options.missing, *flags, loss=options.loss)}

    def probes(self, mapping: ColumnMap) -> Sequence[Rule]:
        return [self.rules(mapping, [1], ())[None]]

    def _compared(self, mapping: ColumnMap) -> list[float]:
        """The levels that both forecasters have, which must include any that were asked for."""
        found = list(mapping.models.values())
        levels = [level for level in found[0] if level in found[-1] and level in (self.levels or [level])]
        has_both = len(found) >= (1 if self.repair else 2)
        if not has_both or not levels or set(self.levels or ()).difference(levels):
            having = {name or "the table": list(own) for name, own in mapping.models.items()}
            raise InputError(f"both forecasters need the levels {self.levels or 'to compare'}, but they have {having}")
        return levels


CompareData = ResultData[CompareJob, CompareRule]
CompareModel = ModelResult[CompareJob, CompareRule]


def _levels_asked_for(options: CompareOptions) -> list[float] | None:
    if options.quantile is not None and options.quantiles is not None:
        raise InputError("pass quantile= or quantiles=, not both")
    if isinstance(options.quantiles, Mapping):
        raise InputError("quantiles lists levels here; name the columns in champion= and challenger=")
    levels = options.quantiles if options.quantile is None else [options.quantile]
    return ForecastRequest(quantiles=levels).chosen_levels()


def _rivals_request(options: CompareOptions, levels: list[float] | None) -> ColumnRequest:
    rivals = {"champion": options.champion, "challenger": options.challenger}
    columns: dict[str | None, Mapping[float, str]] = {}
    if all(isinstance(rival, Mapping) for rival in rivals.values()):
        names = None
        columns = {role: _named_columns(role, rival) for role, rival in rivals.items()}
    elif all(isinstance(rival, str) for rival in rivals.values()):
        names = [column_name(role, rival) for role, rival in rivals.items()]
        if levels is not None and len(levels) == 1:
            columns = {name: {levels[0]: name} for name in names}
        if options.loss != PINBALL:
            names = None
    else:
        raise InputError(
            "champion and challenger must both be names, or both map levels to columns, such as {0.9: 'q90'}; got "
            f"{options.champion!r} and {options.challenger!r}"
        )
    if options.champion == options.challenger:
        raise InputError(f"champion and challenger are both {shorten(repr(options.champion), 100)}")
    forecasts = RivalsRequest(models=names, quantiles=levels, level=options.level, columns=columns, model=options.model)
    is_named = options.outcome is not None and options.time is not None and bool(columns)
    return replace(quantile_request(options, forecasts, is_named=is_named, reserved=_RESULT_COLUMNS), has_rivals=True)


def _named_columns(role: str, rival: object) -> dict[float, str]:
    return {level: column_name(f"{role}[{level}]", name) for level, name in ends_as_quantiles(role, rival).items()}
