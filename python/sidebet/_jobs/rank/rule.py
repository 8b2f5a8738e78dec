"""A ranking as the core runs it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._base.checks import number
from ..._base.engine import Axes, Rule, settlement
from ..rivals import PINBALL, RivalOptions, reasons_of


class RankRule(Rule):
    """Column 0 of the panel is the outcome. `models` has the column of each level, by the name of each model.

    `flags` are the columns that mark excluded rows and censored ones. With `lists_pairs`, reports have every pair.
    """

    def __init__(
        self,
        options: RivalOptions,
        models: Mapping[str, Mapping[float, int]],
        steps: Sequence[int],
        flags: tuple[int | None, int | None] = (None, None),
        *,
        lists_pairs: bool = False,
    ) -> None:
        self._made_with = options, models, steps, flags
        self.names = list(models)
        self.loss = options.loss
        levels = list(models[self.names[0]])
        #: A mean or a probability has no level.
        self.levels = [level if self.loss == PINBALL else None for level in levels]
        missing = settlement(options.missing or "tie")
        self._skips_missing = missing == "skip"
        for_core: dict[str, Any] = {
            "outcome": 0,
            "levels": levels,
            "models": [list(columns.values()) for columns in models.values()],
            "loss": self.loss,
            "horizons": list(steps),
            "alpha": number("alpha", options.alpha),
            "missing": missing,
            "exclude": flags[0],
            "censored": flags[1],
            "pairs": lists_pairs,
        }
        super().__init__("rank", for_core)

    def listing_pairs(self) -> RankRule:
        """The same rule with the same state, whose reports also have every pair."""
        return RankRule(*self._made_with, lists_pairs=True)

    def axes(self, horizons: Sequence[int]) -> Axes:
        return {"series": {}, "models": {"model": self.names}}

    @property
    def reasons(self) -> Mapping[str, str]:
        return reasons_of(skips_missing=self._skips_missing) | {"missing_forecast": "missing forecast of some model"}

    def flagged(self, evidence: Array | Mapping[str, Array]) -> Array:
        """Only a fleet or a lone series can be flagged. The core does not follow when a series' evidence crossed."""
        is_alone = len(evidence["log_e"]) == 1
        return np.asarray(super().flagged(evidence) & (is_alone | (evidence["p_value"] <= self.alpha)))
