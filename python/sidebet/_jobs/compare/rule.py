"""A comparison as the core runs it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ..._base.arrays import Array, rate
from ..._base.checks import number
from ..._base.engine import Axes, Rule, settlement
from ..rivals import PINBALL, reasons_of


class CompareRule(Rule):
    """Column 0 of the panel is the outcome. `pairs` has the champion's and the challenger's for each level.

    With no pairs, columns 1 to 4 are margins, as `Options` in the crate describes.
    """

    def __init__(
        self,
        pairs: Mapping[float, Sequence[int]],
        steps: Sequence[int],
        alpha: float,
        missing: str | None = "tie",
        exclude: int | None = None,
        censored: int | None = None,
        *,
        loss: str = PINBALL,
    ) -> None:
        self.loss = loss
        #: A mean or a probability has no level.
        self.levels = [level if loss == PINBALL else None for level in pairs]
        self._skips_missing = settlement(missing) == "skip"
        options = {
            "outcome": 0,
            "pairs": [{"level": level, "champion": old, "challenger": new} for level, (old, new) in pairs.items()],
            "loss": loss,
            "horizons": list(steps),
            "alpha": number("alpha", alpha),
            "missing": settlement(missing),
            "exclude": exclude,
            "censored": censored,
            "margins": None if pairs else [[1, 2], [3, 4]],
        }
        super().__init__("compare", options)

    def axes(self, horizons: Sequence[int]) -> Axes:
        return {"series": {}, "champion": {}, "losses": {"horizon": horizons, "quantile": self.levels}}

    @property
    def reasons(self) -> Mapping[str, str]:
        return reasons_of(skips_missing=self._skips_missing)

    @cached_property
    def of_fleet(self) -> CompareRule:
        """The same test, on a fleet's margins by date."""
        return CompareRule({}, self.steps, self.alpha)


def total_losses(reports: Array) -> dict[str, Array]:
    """For each series, over its horizons and quantiles."""
    return {name: reports["losses"][name].sum((1, 2)).astype("f8") for name in ("n", "champion", "challenger")}


def mean_losses(sums: Any) -> dict[str, Array]:
    old, new = (rate(sums[name], sums["n"]) for name in ("champion", "challenger"))
    return {"champion_loss": old, "challenger_loss": new, "loss_difference": old - new}
