"""Bets on the bands of a number find a fault that no slope shows, and findings say where it lies."""

import numpy as np
import pytest
import sidebet as sb
from panels import KEYS, long, rejected
from scipy import stats

OPTIONS = {**KEYS, "quantiles": {0.9: "q"}, "horizon": 1, "features": ["price", "other"]}
#: Each fault, the most rows that a median series may take, and what its finding should say.
FAULTS = {
    "u": (lambda x: 0.4 * (x**2 - 1), 300, "extreme", "below 65 or above 135"),
    "tail": (lambda x: 1.5 * (x > 2), 1100, "very high", "above 135"),
    "middle": (lambda x: 0.8 * (abs(x) < 0.3), 700, "middling", "between 93 and 107"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_a_band_is_found_and_placed(name):
    fault, most_rows, condition, where = FAULTS[name]
    x, other, noise = np.random.default_rng(0).normal(size=(3, 60, 2000))
    y = fault(x) + noise
    result = sb.audit(long(y=y, q=np.quantile(y, 0.9), price=100 + 20 * x, other=other), **OPTIONS)
    assert result.series["rejected_at"].fill_null(2000).median() <= most_rows
    assert result.findings["feature", "condition", "direction", "range"].row(0) == (
        "price",
        condition,
        "too low",
        where,
    )
    assert f"too low when price is {where}" in str(result)


def test_a_fleet_finds_a_band_that_no_series_can():
    x, other, noise = np.random.default_rng(1).normal(size=(3, 1000, 80))
    y = 0.4 * (x**2 - 1) + noise
    result = sb.audit(long(y=y, q=np.quantile(y, 0.9), price=x, other=other), **OPTIONS)
    assert result.findings["feature", "condition", "scope"].row(0) == ("price", "extreme", "fleet")


def test_series_of_different_sizes_share_no_range():
    x, other, noise = np.random.default_rng(2).normal(size=(3, 20, 800))
    frame = long(y=noise + (x > 0), q=stats.norm.ppf(0.9), price=x + 10 * np.arange(20)[:, None], other=other)
    result = sb.audit(frame, **OPTIONS)
    assert result.findings["condition", "range"].row(0) == ("high", None)
    assert "too low when price is high for its series" in str(result)


def test_a_rare_flag_has_no_bands():
    rng = np.random.default_rng(3)
    flag = 1.0 * (rng.random((200, 300)) < 0.24)
    frame = long(y=rng.normal(flag), q=stats.norm.ppf(0.9), price=flag, other=0)
    assert set(sb.audit(frame, **OPTIONS).features.filter(feature="price")["condition"]) <= {"0", "1"}


@pytest.mark.parametrize("horizon", [1, 5])
def test_bands_keep_the_error_rate(horizon):
    """The spread of the outcomes depends on the bands, and the forecasts know it."""
    rng = np.random.default_rng(horizon)
    x = rng.standard_t(3, (4000, 400))
    shocks = rng.normal(size=x.shape)
    errors = sum(np.roll(shocks, step, 1) for step in range(horizon))
    frame = long(y=errors * abs(x), q=stats.norm.ppf(0.9) * horizon**0.5 * abs(x), price=x, other=x**2)
    assert rejected(sb.audit(frame, **OPTIONS | {"horizon": horizon})) <= 0.05
