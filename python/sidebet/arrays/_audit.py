"""Audits of arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, rate
from .._base.checks import by_level, flag
from .._base.engine import Column
from .._base.outputs import LOWER, MEAN, PROBABILITY, SHORTFALL, UPPER, Output
from .._core import MAX_FEATURES, InputError
from .._jobs.audit.effects import all_totals
from .._jobs.audit.rule import AuditColumns, AuditRule, Betting, check_feature_names
from .._panel.pairs import with_pairs
from ..features import Feature
from ..skeptics import Skeptic
from ._grid import Grid, flat, numbers, steps_ahead


@dataclass(frozen=True)
class ArrayAudit:
    """The result of `audit`. Names mean what they do in the tables of `sidebet.AuditResult`."""

    #: The levels, increasing.
    quantiles: list[float]
    #: The quantiles and then the other forecasts, by name. They index the second axis of the test and feature arrays.
    forecasts: list[str]
    #: "marginal", then each feature. They index the last axis of the feature arrays.
    directions: list[str]
    #: Shape (series,).
    n: Array
    log_e: Array
    p_value: Array
    #: Shape (series,): the time index of the first crossing, or -1.
    rejected_at: Array
    flagged: Array
    #: Shape (series,): an index into `directions`, or -1 unless the series was rejected.
    driver: Array
    _reports: Array
    _rule: AuditRule

    @property
    def test_log_e(self) -> Array:
        """Shape (series, forecasts)."""
        return self._reports["tests"]["log_e"][:, 0]

    @property
    def hit_rate(self) -> Array:
        """Shape (series, forecasts)."""
        tests = self._reports["tests"][:, 0]
        return np.where(np.arange(len(self.forecasts)) < self._rule.counted, rate(tests["at_most"], tests["n"]), np.nan)

    @property
    def feature_log_e(self) -> Array:
        """Shape (series, forecasts, directions)."""
        return self._reports["features"]["log_e"][:, 0]

    @property
    def effect(self) -> Array:
        """Shape (series, forecasts, directions)."""
        return all_totals(self._rule, self._reports).effect[:, 0]


def audit(
    outcomes: ArrayLike,
    quantiles: Mapping[float, ArrayLike] | None = None,
    *,
    horizon: int,
    intervals: Mapping[float, tuple[ArrayLike, ArrayLike]] | None = None,
    probability: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    shortfall: Mapping[float, ArrayLike] | None = None,
    side: str | None = None,
    lag: int = 0,
    features: Mapping[str | Feature, ArrayLike | None] | Array | None = None,
    interactions: bool = False,
    skeptic: Skeptic | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.0,
    resolution: float | None = None,
    missing: str = "tie",
    censored: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    threads: int | None = None,
) -> ArrayAudit:
    """Audit forecasts held in arrays. The options are those of `sidebet.audit`.

    `features` is an array with one more axis, whose features are named "0", "1" and so on, or a mapping. Its
    keys are names, `sidebet.features.category(name)` for whole-number codes, or a feature that needs no data
    (such as `previous_hit()`) with the value None. With no features the audit is marginal.

    >>> outcomes = np.random.default_rng(0).normal([[0.0], [1.0]], size=(2, 200))
    >>> audit(outcomes, {0.5: 0.0}, horizon=1).flagged
    array([False,  True])
    """
    grid = Grid(outcomes, missing)
    add, columns = grid.add, grid.columns
    given = _outputs(quantiles, intervals, probability, mean, shortfall)
    forecasts = {
        key: add(str(key) if isinstance(key, Output) else f"quantile {key}", one) for key, one in given.items()
    }
    positions: dict[Feature, int | None] = {}
    if isinstance(features, Mapping):
        named = [key if isinstance(key, Feature) else Feature(str(key), "number") for key in features]
        check_feature_names(named)
        for feature, values in zip(named, features.values(), strict=True):
            needs_data = feature.kind == "number" or feature.levels is not None
            if needs_data == (values is None):
                raise InputError(f"feature {feature.name!r} takes {'an array' if needs_data else 'None'} as its value")
            positions[feature] = add(f"feature {feature.name!r}", values) if needs_data else None
            if feature.levels:
                _check_codes(feature.name, columns[-1].values)
    elif features is not None:
        matrix = numbers("features", features)
        if matrix.ndim != len(grid.shape) + 1:
            raise InputError(f"features must have one more axis than the outcomes {grid.shape}, got {matrix.shape}")
        if (width := matrix.shape[-1]) > MAX_FEATURES:
            raise InputError(f"an audit takes at most {MAX_FEATURES} features, got {width}")
        entries = flat("features", matrix, (*grid.shape, width))
        positions = {Feature(str(index), "number"): len(columns) + index for index in range(width)}
        columns += [Column(entries, index, width) for index in range(width)]
    if flag("interactions", interactions):
        positions = {feature: positions.get(feature) for feature in with_pairs(list(positions))}
    betting = Betting(
        skeptic=skeptic, side=side, alpha=alpha, tolerance=tolerance, resolution=resolution, missing=missing
    )
    layout = AuditColumns(
        forecasts=forecasts,
        features=positions,
        exclude=grid.add_flags("exclude", exclude),
        censored=grid.add_flags("censored", censored),
    )
    rule = AuditRule(betting, layout, steps_ahead(horizon, lag))
    reports = grid.play(rule, threads)
    series = reports["series"]
    rejected_at = grid.steps(series["crossed_at"])
    return ArrayAudit(
        quantiles=[level for level in rule.quantiles if level is not None],
        forecasts=rule.names,
        directions=rule.feature_names,
        n=series["n"],
        log_e=series["log_e"],
        p_value=series["p_value"],
        rejected_at=rejected_at,
        flagged=rule.flagged(series),
        driver=np.where(rejected_at >= 0, series["driver"].astype(np.int64), -1),
        _reports=reports,
        _rule=rule,
    )


def _outputs(quantiles: Any, intervals: Any, probability: Any, mean: Any, shortfall: Any) -> dict[Any, Any]:
    """Each array of forecasts, under its level or its `Output`."""
    outputs: dict[Any, Any] = {}
    for level, ends in ({} if intervals is None else by_level("intervals", intervals)).items():
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise InputError(f"intervals[{level}] must be a pair of arrays: the lower bounds and the upper")
        outputs[Output(LOWER, level)], outputs[Output(UPPER, level)] = ends
    for level, array in ({} if shortfall is None else by_level("shortfall", shortfall)).items():
        outputs[Output(SHORTFALL, level)] = array
    outputs |= {Output(kind): array for kind, array in ((PROBABILITY, probability), (MEAN, mean)) if array is not None}
    return outputs if outputs and quantiles is None else by_level("quantiles", quantiles) | outputs


def _check_codes(name: str, codes: Array) -> None:
    wrong = (codes < 0) | (codes >= 2**24) | (np.floor(codes) < codes)
    if wrong.any():
        raise InputError(f"category {name!r} must hold whole numbers from 0 to {2**24 - 1:,}, got {codes[wrong][0]}")
