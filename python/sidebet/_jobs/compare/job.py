"""The options of a comparison of tables, the columns that they ask for, and the rule that reads those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import polars as pl

from ..._base.checks import column_name
from ..._base.codec import saved_as
from ..._base.engine import Rule
from ..._base.words import shorten
from ..._core import InputError
from ..._panel.columns import PanelColumn, number_column
from ..._results.data import ResultData
from ..._results.model import ModelResult
from ..._schema.mapping import ColumnMap
from ..._schema.seen import refuse_seen
from ..._update.job import Job
from ...features import Feature
from ..quantile_options import flag_columns, flag_positions
from ..repair.repair import Repair
from ..repair.request import repair_request, with_roles_of
from ..repair.rows import RepairedRows
from ..rivals import PINBALL, RivalOptions, rivals_request
from .ledger import CompareLedger
from .rule import CompareRule

_RESULT_COLUMNS = (
    *("horizon", "quantile", "rejected_at", "driver", "preferred"),
    *("champion_log_e", "champion_p_value", "champion_preferred_at"),
    *("champion_loss", "challenger_loss", "loss_difference"),
    *("periods", "periods_won", "usually", "usually_at"),
)


@saved_as("compare")
@dataclass(frozen=True, kw_only=True)
class CompareOptions(RivalOptions):
    """See `sidebet.compare`."""

    challenger: str | Mapping[float, Any] | Repair
    champion: str | Mapping[float, Any] | None = None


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
            if repair.is_mean and options.loss == PINBALL:
                options = replace(options, loss="squared")
        if options.missing is None:
            options = replace(options, missing="tie")
        CompareRule({0.5: (1, 2)}, [1], options.alpha, options.missing)  # The core checks the numbers.
        levels = options.levels_asked_for(
            cls.NOUN, has_columns=repair is not None or isinstance(options.challenger, str)
        )
        if repair is None:
            return cls(options, rivals_request(options, _rivals(options), levels, _RESULT_COLUMNS), levels)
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


def _rivals(options: CompareOptions) -> list[str] | dict[str, Any]:
    """The names of the two, or the columns of each."""
    rivals = {"champion": options.champion, "challenger": options.challenger}
    if not any(all(isinstance(rival, kind) for rival in rivals.values()) for kind in (str, Mapping)):
        raise InputError(
            "champion and challenger must both be names, or both map levels to columns, such as {0.9: 'q90'}; got "
            f"{options.champion!r} and {options.challenger!r}"
        )
    if options.champion == options.challenger:
        raise InputError(f"champion and challenger are both {shorten(repr(options.champion), 100)}")
    return rivals if isinstance(options.champion, Mapping) else [column_name(*pair) for pair in rivals.items()]
