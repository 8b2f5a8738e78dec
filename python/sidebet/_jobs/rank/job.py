"""The options of a ranking, the columns that they ask for, and the rule that reads those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import polars as pl

from ..._base.checks import column_name, distinct, listed
from ..._base.codec import saved_as
from ..._base.engine import Rule
from ..._core import InputError
from ..._panel.columns import PanelColumn, number_column
from ..._results.data import ResultData
from ..._results.model import ModelResult
from ..._schema.mapping import ColumnMap
from ..._update.job import Job
from ...features import Feature
from ..quantile_options import flag_columns, flag_positions
from ..rivals import NO_LEVEL, RivalOptions, rivals_request
from .ledger import RankLedger
from .rule import RankRule

_RESULT_COLUMNS = (
    *("rank", "loss", "relative_loss", "beaten_by", "contender", "best", "contenders"),
    *("periods", "periods_won", "rival"),
)


@saved_as("rank")
@dataclass(frozen=True, kw_only=True)
class RankOptions(RivalOptions):
    """See `sidebet.rank`."""

    models: Sequence[str] | Mapping[str, Mapping[float, Any]] | None = None


@dataclass(frozen=True)
class RankJob(Job[RankOptions, RankRule]):
    NAME = "rank"
    NOUN = "a ranking"
    OPTIONS = RankOptions
    LEDGER = RankLedger

    #: The levels that were asked for, if any were.
    levels: list[float] | None

    @classmethod
    def of(cls, options: RankOptions) -> Self:
        models = options.models
        if models is not None:
            names = [
                column_name("each of models", name)
                for name in (models if isinstance(models, Mapping) else listed("models", models))
            ]
            distinct("models", names)
            if len(names) < 2:
                raise InputError(f"a ranking takes two models or more, got {names}")
            models = models if isinstance(models, Mapping) else names
        levels = options.levels_asked_for(cls.NOUN, has_columns=isinstance(models, list))
        RankRule(options, {"": {NO_LEVEL: 1}}, [1])  # The core checks the numbers.
        return cls(options, rivals_request(options, models, levels, _RESULT_COLUMNS), levels)

    def columns(self, frame: pl.DataFrame, mapping: ColumnMap) -> list[PanelColumn]:
        names = (name for columns in self._ranked(mapping).values() for name in columns.values())
        return [*(number_column(frame[name], "a forecast") for name in names), *flag_columns(self.options, frame)]

    def rules(
        self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]
    ) -> Mapping[str | None, RankRule]:
        positions = count(1)
        models = {name: {level: next(positions) for level in own} for name, own in self._ranked(mapping).items()}
        return {None: RankRule(self.options, models, steps, flag_positions(self.options, positions))}

    def probes(self, mapping: ColumnMap) -> Sequence[Rule]:
        return [self.rules(mapping, [1], ())[None]]

    def _ranked(self, mapping: ColumnMap) -> dict[str, dict[float, str]]:
        """The column of each model and level. All must have the same levels, or those that were asked for."""
        levels = sorted(self.levels or {level for own in mapping.models.values() for level in own})
        for name, own in mapping.models.items():
            if name is None:
                raise InputError("the table has only one model; to rank several, name their columns with models=")
            if lacking := [level for level in levels if level not in own]:
                shared = [level for level in levels if all(level in one for one in mapping.models.values())]
                cure = f"; to rank on the levels that all have, pass quantiles={shared}" * bool(shared)
                raise InputError(f"model {name!r} lacks the levels {lacking}{cure}")
        return {str(name): {level: own[level] for level in levels} for name, own in mapping.models.items()}


RankData = ResultData[RankJob, RankRule]
#: The reports on a ranking's series. All the models are in one.
Ranked = ModelResult[RankJob, RankRule]
