"""Audits of arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array, rate
from .._base.checks import by_level
from .._base.engine import Column
from .._core import MAX_FEATURES, InputError
from .._jobs.audit.rule import AuditColumns, AuditRule, Betting, check_feature_names, effect
from ..features import Feature
from ..skeptics import Skeptic
from ._grid import Grid, flat, numbers, steps_ahead


@dataclass(frozen=True)
class ArrayAudit:
    """The result of `audit`. Names mean what they do in the tables of `sidebet.AuditResult`."""

    #: The levels, increasing. They index the second axis of the test and feature arrays.
    quantiles: list[float]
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

    @property
    def test_log_e(self) -> Array:
        """Shape (series, quantiles)."""
        return self._reports["tests"]["log_e"][:, 0]

    @property
    def hit_rate(self) -> Array:
        """Shape (series, quantiles)."""
        tests = self._reports["tests"][:, 0]
        return rate(tests["at_most"], tests["n"])

    @property
    def feature_log_e(self) -> Array:
        """Shape (series, quantiles, directions)."""
        return self._reports["features"]["log_e"][:, 0]

    @property
    def effect(self) -> Array:
        """Shape (series, quantiles, directions)."""
        return effect(self._reports["features"][:, 0], np.array(self.quantiles)[:, None])


def audit(
    outcomes: ArrayLike,
    quantiles: Mapping[float, ArrayLike],
    *,
    horizon: int,
    lag: int = 0,
    features: Mapping[str | Feature, ArrayLike | None] | Array | None = None,
    skeptic: Skeptic | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.0,
    resolution: float | None = None,
    missing: str = "tie",
    censored: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    threads: int | None = None,
) -> ArrayAudit:
    """Audit quantile forecasts held in arrays. The options are those of `sidebet.audit`.

    `features` is an array with one more axis, whose features are named "0", "1" and so on, or a mapping. Its
    keys are names, `sidebet.features.category(name)` for whole-number codes, or a feature that needs no data
    (such as `previous_hit()`) with the value None. With no features the audit is marginal.

    >>> outcomes = np.random.default_rng(0).normal([[0.0], [1.0]], size=(2, 200))
    >>> audit(outcomes, {0.5: 0.0}, horizon=1).flagged
    array([False,  True])
    """
    grid = Grid(outcomes, missing)
    add, columns = grid.add, grid.columns
    levels = {level: add(f"quantile {level}", array) for level, array in by_level("quantiles", quantiles).items()}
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
    betting = Betting(skeptic=skeptic, alpha=alpha, tolerance=tolerance, resolution=resolution, missing=missing)
    layout = AuditColumns(
        quantiles=levels,
        features=positions,
        exclude=grid.add_flags("exclude", exclude),
        censored=grid.add_flags("censored", censored),
    )
    rule = AuditRule(betting, layout, steps_ahead(horizon, lag))
    reports = grid.play(rule, threads)
    series = reports["series"]
    rejected_at = grid.steps(series["crossed_at"])
    return ArrayAudit(
        quantiles=rule.levels,
        directions=rule.feature_names,
        n=series["n"],
        log_e=series["log_e"],
        p_value=series["p_value"],
        rejected_at=rejected_at,
        flagged=rule.flagged(series),
        driver=np.where(rejected_at >= 0, series["driver"].astype(np.int64), -1),
        _reports=reports,
    )


def _check_codes(name: str, codes: Array) -> None:
    wrong = (codes < 0) | (codes >= 2**24) | (np.floor(codes) < codes)
    if wrong.any():
        raise InputError(f"category {name!r} must hold whole numbers from 0 to {2**24 - 1:,}, got {codes[wrong][0]}")
