"""Audits of NumPy arrays shaped (series, time), for use as the back end of other tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._audit.rule import AuditRule, Betting, by_level, check_feature_names, effect, rate
from ._checks import whole
from ._core import MAX_HORIZON, InputError
from ._engine import NATIVE, NEVER, Array, Column, Machine, Panel
from .features import Feature
from .skeptics import Skeptic

__all__ = ["ArrayAudit", "audit"]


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
    features: Mapping[str | Feature, ArrayLike | None] | Array | None = None,
    skeptic: Skeptic | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.0,
    resolution: float | None = None,
    missing: str = "tie",
    exclude: ArrayLike | None = None,
    threads: int | None = None,
) -> ArrayAudit:
    """Audit quantile forecasts held in arrays. The options are those of `sidebet.audit`.

    `outcomes` has shape (series, time), or (time,) for one series. Every other array is broadcast to it.
    NaN means missing, so pad the end of a short series with NaN. C-ordered float64, float32, int64, int32,
    uint8 and bool arrays of the full shape are read in place.

    `features` is an array with one more axis, whose features are named "0", "1" and so on, or a mapping. Its
    keys are names, `sidebet.features.category(name)` for whole-number codes, or a feature that needs no data
    (such as `previous_hit()`) with the value None. With no features the audit is marginal.

    >>> outcomes = np.random.default_rng(0).normal([[0.0], [1.0]], size=(2, 200))
    >>> audit(outcomes, {0.5: 0.0}, horizon=1).flagged
    array([False,  True])
    """
    outcome = _numbers("outcomes", outcomes)
    if outcome.ndim not in (1, 2) or outcome.size == 0:
        raise InputError(f"outcomes must have shape (series, time) or (time,) and not be empty, got {outcome.shape}")
    columns: list[Column] = []

    def add(name: str, values: ArrayLike | None) -> int:
        columns.append(Column(_flat(name, values, outcome.shape)))
        return len(columns) - 1

    add("outcomes", outcome)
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
        matrix = _numbers("features", features)
        if matrix.ndim != outcome.ndim + 1:
            raise InputError(f"features must have one more axis than the outcomes {outcome.shape}, got {matrix.shape}")
        width = matrix.shape[-1]
        flat = _flat("features", matrix, (*outcome.shape, width))
        positions = {Feature(str(index), "number"): len(columns) + index for index in range(width)}
        columns += [Column(flat, index, width) for index in range(width)]
    if exclude is not None and _numbers("exclude", exclude).dtype != bool:
        raise InputError(f"exclude must be boolean, got {np.asarray(exclude).dtype}")

    betting = Betting(skeptic=skeptic, alpha=alpha, tolerance=tolerance, resolution=resolution, missing=missing)
    horizons: Sequence[int] = [whole("horizon", horizon, 1, MAX_HORIZON)]
    rule = AuditRule(betting, levels, horizons, positions, None if exclude is None else add("exclude", exclude))
    offsets = np.arange(0, outcome.size + 1, outcome.shape[-1], dtype=np.uintp)
    reports = np.empty(len(offsets) - 1, rule.report)
    rule.update(Machine.using(threads), Panel(offsets, columns), None, reports)
    reports.flags.writeable = False
    series = reports["series"]
    rejected = series["crossed_at"] != NEVER
    return ArrayAudit(
        quantiles=rule.levels,
        directions=rule.directions,
        n=series["n"],
        log_e=series["log_e"],
        p_value=series["p_value"],
        rejected_at=np.where(rejected, series["crossed_at"] % outcome.shape[-1], -1),
        flagged=rule.flagged(series),
        driver=np.where(rejected, series["driver"].astype(np.int64), -1),
        _reports=reports,
    )


def _numbers(name: str, values: ArrayLike | None) -> Array:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array; pad short series with NaN ({error})") from None
    # Half precision is refused because widening it would hide ties.
    if array.dtype.kind not in "biuf" or array.dtype == np.float16:
        raise InputError(f"{name} must hold booleans, integers, float32 or float64, got {array.dtype}")
    if isinstance(array, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(array if array.dtype.kind == "f" else array.astype("f8"), np.nan))
    return np.asarray(array)


def _flat(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    array = _numbers(name, values)
    if array.dtype == bool:
        array = array.view("u1")
    try:
        full = np.broadcast_to(array, shape)
    except ValueError:
        raise InputError(f"{name} has shape {array.shape}, which does not broadcast to {shape}") from None
    native = array.dtype.newbyteorder("=")
    return np.require(full, native if native in NATIVE else np.dtype("f8"), ["C", "A"]).reshape(-1)


def _check_codes(name: str, codes: Array) -> None:
    wrong = (codes < 0) | (codes >= 2**24) | (np.floor(codes) < codes)
    if wrong.any():
        raise InputError(f"category {name!r} must hold whole numbers from 0 to {2**24 - 1:,}, got {codes[wrong][0]}")
