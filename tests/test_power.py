"""Faults are found, and named."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, SKEPTICS, long, rejected
from scipy.stats import norm, poisson


@pytest.fixture
def rng():
    return np.random.default_rng(30)


def delays(hit_chance, level, rng, **options):
    """Rows until each series is rejected, or infinity."""
    first = sb.arrays.audit(rng.random(hit_chance.shape), {level: hit_chance}, **{"horizon": 1} | options).rejected_at
    return np.where(first < 0, np.inf, first + 1)


@pytest.mark.parametrize("skeptic", SKEPTICS, ids=lambda skeptic: type(skeptic).__name__)
def test_a_fault_hidden_on_average_is_named(rng, skeptic):
    promo = rng.random((100, 500)) < 0.2
    frame = long(y=rng.random(promo.shape), q=np.where(promo, 0.5, 1), promo=promo, price=rng.normal(size=promo.shape))
    options = {**KEYS, "quantiles": {0.9: "q"}, "horizon": 1}
    assert rejected(sb.audit(frame, **options, features=[])) <= 0.05
    result = sb.audit(frame, **options, features=["price", "promo"], skeptic=skeptic)
    assert result.series.select("flagged", "driver").unique().rows() == [(True, "promo")]
    found = result.features.filter(feature="promo")
    assert found.select("condition", "direction").unique().rows() == [("true", "too low")]
    assert found["effect"].mean() == pytest.approx(-0.4, abs=0.02)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_the_scale_and_origin_of_a_feature_do_not_matter(rng, scale):
    x = rng.normal(size=(20, 300))
    y = rng.normal(0.5 * x)
    plain, moved = (sb.arrays.audit(y, {0.5: 0}, horizon=1, features={"x": v}) for v in (x, (x + 1e9) * scale))
    np.testing.assert_allclose(moved.log_e, plain.log_e, atol=1e-3)
    assert plain.flagged.mean() > 0.9


def test_the_last_of_64_features(rng):
    x = rng.normal(size=(50, 600, 64))
    result = sb.arrays.audit(rng.normal(0.5 * x[..., 63]), {0.5: 0}, horizon=1, features=x)
    assert {result.directions[index] for index in result.driver} == {"63"}


def test_a_gross_fault_is_found_within_days(rng):
    chance = np.full((500, 100), 0.05)
    assert np.median(delays(chance, 0.5, rng)) <= 12
    assert np.median(delays(chance, 0.5, rng, features=rng.normal(size=(500, 100, 3)))) <= 16


def test_a_break_after_a_long_healthy_history(rng):
    chance = np.tile(np.where(np.arange(11_000) < 10_000, 0.9, 0.7), (100, 1))
    assert 10_000 < np.median(delays(chance, 0.9, rng)) < 10_200


def test_a_fault_28_steps_ahead(rng):
    assert np.isfinite(delays(np.full((300, 730), 0.8), 0.9, rng, horizon=28)).mean() > 0.97


def test_a_fault_among_ties(rng):
    promo = rng.random((300, 730)) < 0.3
    sales = rng.poisson(np.where(promo, 1.2, 0.2))
    assert (
        sb.arrays.audit(sales, {0.5: poisson.ppf(0.5, 0.2)}, horizon=1, features={"promo": promo}).flagged.mean() > 0.95
    )


@pytest.mark.parametrize(("width", "power"), [(1.5, 0.65), (1 / 1.5, 0.85)])
def test_many_quantiles_on_few_rows(rng, width, power):
    levels = [0.01, 0.025, *(np.arange(1, 20) / 20), 0.975, 0.99]
    forecasts = {str(level): width * norm.ppf(level) for level in levels}
    frame = pl.concat(long(y=rng.normal(size=(400, 80)), h=horizon, **forecasts) for horizon in (1, 2, 3, 4))
    result = sb.audit(frame, **KEYS, quantiles={level: str(level) for level in levels}, horizon="h")
    assert rejected(result) > power


def test_categories_with_one_or_many_levels_at_fault(rng):
    codes = rng.integers(0, 50, (200, 2500))
    features = {sb.features.category("shelf"): codes}
    for chance in np.where(codes % 2, 0.6, 0.4), np.where(codes == 7, 0.95, 0.5):
        assert np.isfinite(delays(chance, 0.5, rng, features=features)).mean() > 0.9


def test_the_weekday_is_a_default_feature():
    sales = sb.simulate.retail(series=20, quantiles=[0.5])
    sales = sales.with_columns(q=pl.when("saturday").then(pl.col("oracle_q0.5") * 0.7).otherwise("oracle_q0.5"))
    result = sb.audit(sales, outcome="sales", series="store", time="date", quantiles={0.5: "q"}, horizon=1)
    assert result.series["driver"].unique().to_list() == ["weekday"]
    assert result.features.filter(feature="weekday")["condition"].unique().to_list() == ["Saturday"]
