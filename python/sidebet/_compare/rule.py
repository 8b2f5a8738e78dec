"""A comparison as the core runs it, and the layout of the reports that come back."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._checks import number
from .._engine import EVIDENCE, SPAN, Array, Rule, rate, settlement
from .ledger import CompareLedger

# These mirror the structs of src/comparison/report.rs.
_COUNTS = [(name, "u4") for name in ("n", "excluded", "missing_outcome", "missing_forecast", "censored", "padding")]
_LOSSES = [("n", "u8"), ("champion", "f8"), ("challenger", "f8")]
_SUMS = [name for name, _ in _LOSSES]


class CompareRule(Rule):
    """Column 0 of the panel is the outcome. `pairs` has the champion's and the challenger's for each level.

    With no pairs, columns 1 to 4 are margins, as `Options` in the crate describes.
    """

    ledger = CompareLedger

    def __init__(
        self,
        pairs: Mapping[float, Sequence[int]],
        horizons: Sequence[int],
        alpha: float,
        missing: str = "tie",
        exclude: int | None = None,
        censored: int | None = None,
    ) -> None:
        self.levels, self.steps = list(pairs), list(horizons)
        options = {
            "outcome": 0,
            "pairs": [{"level": level, "champion": old, "challenger": new} for level, (old, new) in pairs.items()],
            "horizons": self.steps,
            "alpha": number("alpha", alpha),
            "missing": settlement(missing),
            "exclude": exclude,
            "censored": censored,
            "margins": None if pairs else [[1, 2], [3, 4]],
        }
        losses = "losses", _LOSSES, (len(horizons), len(pairs))
        report = np.dtype([("series", [*EVIDENCE, *SPAN, *_COUNTS]), ("champion", EVIDENCE), losses])
        super().__init__(_core.Rule.comparison(json.dumps(options)), report, alpha)

    @cached_property
    def of_fleet(self) -> "CompareRule":
        """The same test, on a fleet's margins by date."""
        return CompareRule({}, self.steps, self.alpha)


def total_losses(reports: Array) -> dict[str, Array]:
    """For each series, over its horizons and quantiles."""
    return {name: reports["losses"][name].sum((1, 2)).astype("f8") for name in _SUMS}


def mean_losses(sums: Any) -> dict[str, Array]:
    old, new = (rate(sums[name], sums["n"]) for name in _SUMS[1:])
    return {"champion_loss": old, "challenger_loss": new, "loss_difference": old - new}
