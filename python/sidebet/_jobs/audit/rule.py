"""One model's audit as the core runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._base.checks import choice, distinct, flag, number
from ..._base.engine import Axes, Rule, settlement
from ..._base.outputs import INTERVAL, PROBABILITY, QUANTILE, SHORTFALL, Claim, Outputs, claims_of, name_of
from ..._base.words import forecast_name
from ..._core import BAND_CODES, InputError, e_bh, with_peak
from ..._panel.pairs import members_of_pairs
from ...features import Feature
from ...skeptics import Portfolio, Skeptic

#: What results call the test that sees no feature.
MARGINAL = "marginal"
#: The variants of `Fault` in the crate.
FAULTS = "too high", "too low", "too narrow", "too wide"
#: The level that the core gives a claim that has none.
_NOMINAL_LEVEL = 0.5


@dataclass(frozen=True, kw_only=True)
class Betting:
    """The options that frames and arrays share. The core checks their ranges."""

    skeptic: Skeptic | None = None
    side: str | None = None
    alpha: float = 0.05
    tolerance: float = 0.0
    resolution: float | None = None
    missing: str | None = "tie"
    run_length: float | None = None
    pool: bool = False


@dataclass(frozen=True, kw_only=True)
class AuditColumns:
    """Where a rule finds its columns in a panel. Column 0 is the outcome."""

    forecasts: Outputs[int]
    #: What the user calls those columns, if they have names.
    names: Outputs[str] | None = None
    #: The labels that outcomes are positions among, if they are classes.
    classes: Sequence[str] = ()
    #: None for a feature that the core works out itself.
    features: Mapping[Feature, int | None] = field(default_factory=dict)
    exclude: int | None = None
    censored: int | None = None


def check_feature_names(features: Sequence[Feature]) -> None:
    distinct("features", (feature.name for feature in features))
    if any(feature.name == MARGINAL for feature in features):
        raise InputError(f"results use {MARGINAL!r} for the test with no feature; rename that feature")


class AuditRule(Rule):
    """`slack` is set if the forecasts are samples. With `lists_conditions`, reports have every side and level."""

    def __init__(
        self,
        betting: Betting,
        columns: AuditColumns,
        steps: Sequence[int],
        slack: float | None = None,
        *,
        lists_conditions: bool = False,
    ) -> None:
        skeptic = Portfolio() if betting.skeptic is None else betting.skeptic
        if not isinstance(skeptic, Skeptic):
            raise InputError(f"skeptic must be one of sidebet.skeptics, such as ONS(), got {skeptic!r}")
        flag("pool", betting.pool)
        self._betting = betting
        self._columns = columns
        self._slack = slack
        #: The column of a panel that marks the rows to leave out.
        self.exclude = columns.exclude
        self.side = None if betting.side is None else choice("side", betting.side, FAULTS[:2])
        self.claims = claims_of(columns.forecasts)
        #: What results call each claim.
        self.names = list(map(_called, claims_of(columns.names or {key: name_of(key) for key in columns.forecasts})))
        #: For each claim: the share of hits that it should have, and its level if it is a quantile.
        self.levels = [claim.of if claim.is_counted else _NOMINAL_LEVEL for claim in self.claims]
        self.quantiles = [claim.of if claim.kind == QUANTILE else None for claim in self.claims]
        #: How many are counted. They come first.
        self.counted = sum(claim.is_counted for claim in self.claims)
        self.features = tuple(columns.features)
        #: "marginal" and then each feature, as the table `features` has them.
        self.feature_names = [MARGINAL, *(feature.name for feature in self.features)]
        #: The positions among those of the numbers and flags.
        self.numbers = [index for index, feature in enumerate(self.features, 1) if not feature.levels]
        #: By the position of each pair among those: the positions of its two members.
        self.pairs = {
            1 + self.features.index(pair): [1 + self.features.index(member) for member in members]
            for pair, members in members_of_pairs(self.features).items()
        }
        self.tolerance = number("tolerance", betting.tolerance) + (slack or 0)

        #: For each of `feature_names`: how many sides or levels a fleet tells apart. Each of those is a *cell*.
        self.breadths = [1, *(feature.levels or 2 for feature in self.features)]
        self.cells = sum(self.breadths)
        #: The same for a series, with the blank rows and the bands of each number.
        self.series_breadths = [1, *(feature.levels or 3 + len(BAND_CODES) for feature in self.features)]
        #: With pooling: the length of the vector that it fits.
        self.width = 1 + len(self.numbers) if betting.pool else 0

        options = {
            "outcome": 0,
            "quantiles": [{"level": one.of, "column": one.column} for one in self.claims if one.kind == QUANTILE],
            "others": [_claim_for_core(one, columns.classes) for one in self.claims if one.kind != QUANTILE],
            "side": self.side,
            "horizons": list(steps),
            "features": _features_for_core(columns.features),
            "exclude": columns.exclude,
            "censored": columns.censored,
            "conditions": lists_conditions,
            "skeptic": skeptic.for_core(self.feature_names[1:]),
            "alpha": number("alpha", betting.alpha),
            "tolerance": self.tolerance,
            "sampled": slack is not None,
            "resolution": None if betting.resolution is None else number("resolution", betting.resolution),
            "missing": settlement(betting.missing),
            "pool": betting.pool,
            "run_length": None if betting.run_length is None else number("run_length", betting.run_length),
        }
        super().__init__("audit", options)

    def listing_conditions(self) -> AuditRule:
        """The same rule with the same state, whose reports also list every side and level."""
        return AuditRule(self._betting, self._columns, self.steps, self._slack, lists_conditions=True)

    def flagged(self, evidence: Array | Mapping[str, Array]) -> Array:
        """A fault that has passed was still a fault, so an audit counts part of the evidence that it once had."""
        log_e, p_values = (np.ascontiguousarray(evidence[name]) for name in ("log_e", "p_value"))
        return e_bh(with_peak(log_e, p_values, self.alpha), self.alpha)

    def axes(self, horizons: Sequence[int]) -> Axes:
        claims: dict[str, Any] = {"forecast": self.names} if None in self.quantiles else {"quantile": self.levels}
        tests: dict[str, Sequence[object]] = {"horizon": horizons, **claims}
        return {"series": {}, "tests": tests, "features": {**tests, "feature": self.feature_names}}

    @property
    def reasons(self) -> Mapping[str, str]:
        is_skipped = self._betting.missing == "skip"
        return {
            "excluded": "excluded",
            "missing_forecast": "missing forecast",
            "missing_outcome": "missing outcome" if is_skipped else "missing outcome, settled as a tie",
            "crossing": "crossing quantiles, audited as issued",
            "censored": "censored outcome, a tie unless above its forecast",
        }


def _called(claim: Claim[str]) -> str:
    if claim.kind == INTERVAL:
        return interval_name(claim.of)
    return forecast_name(claim.of, claim.column) if claim.kind == QUANTILE else claim.column


def interval_name(coverage: float) -> str:
    return f"the {100 * coverage:g}% interval"


def _claim_for_core(claim: Claim[int], classes: Sequence[str]) -> dict[str, Any]:
    if claim.kind == INTERVAL:
        return {"kind": claim.kind, "level": claim.of, "lower": claim.second, "upper": claim.column}
    if claim.kind == SHORTFALL:
        return {"kind": claim.kind, "level": claim.of, "column": claim.column, "quantile": claim.second}
    if claim.kind == PROBABILITY and claim.of is not None:
        return {"kind": claim.kind, "column": claim.column, "class": classes.index(claim.of)}
    return {"kind": claim.kind, "column": claim.column}


def _features_for_core(columns: Mapping[Feature, int | None]) -> list[dict[str, object]]:
    numbers = [feature for feature in columns if not feature.levels]
    pairs: dict[Feature, dict[str, object]] = {
        pair: {"kind": pair.kind, "first": numbers.index(one), "second": numbers.index(other)}
        for pair, (one, other) in members_of_pairs(list(columns)).items()
    }
    return [pairs.get(feature) or _for_core(feature, column) for feature, column in columns.items()]


def _for_core(feature: Feature, column: int | None) -> dict[str, object]:
    kind = "category" if feature.levels else feature.kind
    settings = {"kind": kind, "column": column, "levels": feature.levels, "lag": feature.lag}
    return {name: value for name, value in settings.items() if value is not None}
