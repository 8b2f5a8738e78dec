"""One model's audit as the core runs it, and the layout of the reports that come back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import _core
from .._checks import distinct, number
from .._core import InputError
from .._engine import CHANGES, EVIDENCE, SPAN, Array, Rule, rate, settlement
from ..features import Feature
from ..skeptics import Portfolio, Skeptic
from .ledger import AuditLedger

#: The name of the direction that sees no feature.
MARGINAL = "marginal"

# These mirror the structs of src/quantile/report.rs.
_COUNTS = [(name, "u4") for name in ("n", "excluded", "missing_outcome", "missing_forecast", "crossing", "censored")]
_TALLY = [("n", "u4"), ("below", "u4"), ("at_most", "u4")]
_SERIES = np.dtype([*EVIDENCE, *SPAN, *CHANGES, *_COUNTS, ("driver", "u4"), ("padding", "u4")])
_TEST = np.dtype([*EVIDENCE, *_TALLY, ("missing", "u4")])
_CONDITION = [*_TALLY, ("condition", "f4")]
_FEATURE = np.dtype([("log_e", "f8"), *_CONDITION])


@dataclass(frozen=True, kw_only=True)
class Betting:
    """The options that frames and arrays share. The core checks their ranges."""

    skeptic: Skeptic | None = None
    alpha: float = 0.05
    tolerance: float = 0.0
    resolution: float | None = None
    missing: str = "tie"
    run_length: float | None = None
    pool: bool = False

    def encoded(self, features: Sequence[str], slack: float | None) -> dict[str, object]:
        skeptic = Portfolio() if self.skeptic is None else self.skeptic
        if not isinstance(skeptic, Skeptic):
            raise InputError(f"skeptic must be one of sidebet.skeptics, such as ONS(), got {skeptic!r}")
        if not isinstance(self.pool, bool):
            raise InputError(f"pool must be True or False, got {self.pool!r}")
        return {
            "skeptic": skeptic._options(features),
            "alpha": number("alpha", self.alpha),
            "tolerance": number("tolerance", self.tolerance) + (slack or 0),
            "sampled": slack is not None,
            "resolution": None if self.resolution is None else number("resolution", self.resolution),
            "missing": settlement(self.missing),
            "pool": self.pool,
            "run_length": None if self.run_length is None else number("run_length", self.run_length),
        }


def check_feature_names(features: Sequence[Feature]) -> None:
    distinct("features", (feature.name for feature in features))
    if any(feature.name == MARGINAL for feature in features):
        raise InputError(f"results use {MARGINAL!r} for the test with no feature; rename that feature")


class AuditRule(Rule):
    """Column 0 of the panel is the outcome. The arguments give the positions of the rest."""

    ledger = AuditLedger

    def __init__(
        self,
        betting: Betting,
        quantiles: Mapping[float, int],
        horizons: Sequence[int],
        features: Mapping[Feature, int | None],
        exclude: int | None,
        slack: float | None = None,
        *,
        censored: int | None = None,
        conditions: bool = False,
    ) -> None:
        self.levels, self.steps, self.features = list(quantiles), list(horizons), tuple(features)
        self.directions = [MARGINAL, *(feature.name for feature in features)]
        #: How many sides or levels each direction has.
        self.breadths = [1, *(feature.levels or 2 for feature in features)]
        #: The same, with the blank rows of each number, which a series tells apart and a fleet does not.
        self.series_breadths = [1, *(feature.levels or 3 for feature in features)]
        self.cells, self.tolerance = sum(self.breadths), number("tolerance", betting.tolerance) + (slack or 0)
        #: With pooling: the length of the vector that it fits, and how many versions of it the quantiles have.
        self.width = (betting.pool is True) * (1 + sum(not feature.levels for feature in features))
        self.dictionaries = len(quantiles) if None in features.values() else 1
        #: Makes the same rule, whose reports also list every side and level.
        self.in_detail = partial(
            AuditRule, betting, quantiles, horizons, features, exclude, slack, censored=censored, conditions=True
        )
        options = {
            "outcome": 0,
            "quantiles": [{"level": level, "column": column} for level, column in quantiles.items()],
            "horizons": list(horizons),
            "features": [
                {**vars(feature), "column": column, "kind": "category" if feature.levels else feature.kind}
                for feature, column in features.items()
            ],
            "exclude": exclude,
            "censored": censored,
            "conditions": conditions,
            **betting.encoded(self.directions[1:], slack),
        }
        tests = len(horizons), len(quantiles)
        parts = [
            ("series", _SERIES, ()),
            ("tests", _TEST, tests),
            ("features", _FEATURE, (*tests, len(self.directions))),
        ]
        parts += [("conditions", np.dtype(_CONDITION), (*tests, sum(self.series_breadths[1:])))] * conditions
        super().__init__(_core.Rule.audit(json.dumps(options)), np.dtype(parts), betting.alpha)


def effect(tally: Array | Mapping[str, Array], levels: Array) -> Array:
    """The hit rate minus the level, less what ties could explain. Positive means the forecast is too high."""
    low, high = rate(tally["below"], tally["n"]), rate(tally["at_most"], tally["n"])
    return np.asarray(np.maximum(low - levels, 0) + np.minimum(high - levels, 0))
