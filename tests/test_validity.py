"""Perfect forecasters are rejected at most `alpha` of the time."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, OWN_FEATURES, SKEPTICS, long, rejected, skipped
from scipy.stats import norm, poisson

ALPHA = 0.05
SHAPE = 1500, 400
FEATURES = ["promo", "price", sb.features.category("shelf", levels=5), *OWN_FEATURES]
every_skeptic = pytest.mark.parametrize("skeptic", SKEPTICS, ids=lambda skeptic: type(skeptic).__name__)


@pytest.fixture
def rng():
    return np.random.default_rng(20)


def table(rng, y, forecasts, **columns):
    context = {
        "promo": rng.random(y.shape) < 0.2,
        "price": rng.normal(size=y.shape),
        "shelf": rng.integers(0, 5, y.shape),
    }
    return long(y=y, **{str(level): values for level, values in forecasts.items()}, **context | columns)


def assert_quiet(frame, levels, *tables, **options):
    options = {
        **KEYS,
        "quantiles": {level: str(level) for level in levels},
        "horizon": 1,
        "features": FEATURES,
    } | options
    result = sb.audit(frame, *tables, **options)
    assert result.series["n"].min() > 0
    assert rejected(result) <= ALPHA
    assert (
        result.tests.group_by("horizon", "quantile")
        .agg(pl.col("rejected_at").is_not_null().mean())["rejected_at"]
        .max()
        <= ALPHA
    )
    assert (result.features["log_e"] >= np.log(1 / ALPHA)).mean() <= ALPHA
    return result


@every_skeptic
@pytest.mark.parametrize("levels", [(0.5,), (0.01,), (0.1, 0.5, 0.9)])
def test_continuous(rng, levels, skeptic):
    mean = rng.normal(size=SHAPE)
    frame = table(rng, rng.normal(mean), {level: mean + norm.ppf(level) for level in levels}, price=mean)
    assert_quiet(frame, levels, skeptic=skeptic)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.9])
def test_marginal(rng, level):
    assert_quiet(table(rng, rng.random((4000, 400)), {level: level}), [level], features=[])


@every_skeptic
@pytest.mark.parametrize("mean", [0.3, 3, 30])
def test_poisson(rng, mean, skeptic):
    levels, promo = (0.1, 0.5, 0.9), rng.random(SHAPE) < 0.2
    forecasts = {level: np.where(promo, *poisson.ppf(level, [2 * mean, mean])) for level in levels}
    frame = table(rng, rng.poisson(mean * (1 + promo)), forecasts, promo=promo)
    assert assert_quiet(frame, levels, skeptic=skeptic).tests["tie_rate"].min() > 0


def random_walk(rng, horizon, levels, shape=SHAPE):
    walk = rng.normal(size=(shape[0], shape[1] + 28)).cumsum(1)
    known = walk[:, 28 - horizon : -horizon]
    return table(rng, walk[:, 28:], {level: known + norm.ppf(level) * np.sqrt(horizon) for level in levels}, h=horizon)


@every_skeptic
@pytest.mark.parametrize("horizon", [2, 7, 28])
def test_random_walk(rng, horizon, skeptic):
    assert_quiet(random_walk(rng, horizon, (0.1, 0.5)), (0.1, 0.5), horizon=horizon, skeptic=skeptic)


def test_a_random_walk_is_rejected_if_its_overlap_is_denied(rng):
    frame = random_walk(rng, 7, [0.5], (200, 400))
    assert rejected(sb.audit(frame, **KEYS, quantiles={0.5: "0.5"}, horizon=1)) > 0.9


@pytest.mark.parametrize("every", [1, 3, 7])
def test_many_horizons_by_origin(every):
    levels = 0.1, 0.5, 0.9
    streams = [random_walk(np.random.default_rng(21), horizon, levels, (600, 200)) for horizon in range(1, 8)]
    frame = pl.concat(streams).with_columns(cutoff=pl.col("t") - pl.col("h")).filter(pl.col("cutoff") % every == 0)
    result = assert_quiet(frame, levels, horizon=None, origin="cutoff")
    assert result.tests["horizon"].unique().sort().to_list() == list(range(1, 8))


@every_skeptic
def test_heavy_tailed_and_trending_features(rng, skeptic):
    steps = np.arange(SHAPE[1])
    columns = {
        "price": rng.standard_cauchy(SHAPE) ** 3,
        "trend": 1.7e9 + steps,
        "boom": 3.0**steps,
        "tiny": 1e-200 * steps,
    }
    frame = table(rng, rng.random(SHAPE), {0.9: 0.9}, **columns)
    result = assert_quiet(frame, [0.9], features=["promo", *columns], skeptic=skeptic)
    assert result.features["log_e"].is_finite().all()


def test_zero_days_missing_from_the_actuals(rng):
    levels = 0.1, 0.5, 0.9
    frame = table(rng, rng.poisson(1.6, SHAPE), {level: poisson.ppf(level, 1.6) for level in levels})
    actuals = frame.filter(pl.col("y") > 0)["id", "t", "y"]
    counts = skipped(assert_quiet(frame.drop("y"), levels, actuals))
    assert counts["missing outcome, settled as a tie"] + counts["pending"] == frame.height - actuals.height
    skipping = sb.audit(frame.drop("y"), actuals, **KEYS, quantiles={0.5: "0.5"}, horizon=1, missing="skip")
    assert rejected(skipping) > 0.2


def test_missing_outcomes_cannot_help_the_joint_bettors(rng):
    levels, y = np.arange(1, 10) / 10, rng.random(SHAPE)
    hidden = np.where((np.abs(y - 0.5) > 0.4) & (rng.random(SHAPE) < 0.5), np.nan, y)
    assert_quiet(table(rng, hidden, {level: level for level in levels}), levels, features=[])


def test_tolerance_forgives_up_to_its_size(rng):
    promo = rng.random(SHAPE) < 0.5
    frame = table(rng, rng.random(SHAPE), {0.02: 0.1, 0.8: np.where(promo, 0.72, 0.88)}, promo=promo)
    assert_quiet(frame, (0.02, 0.8), tolerance=0.08)
    assert rejected(sb.audit(frame, **KEYS, quantiles={0.8: "0.8"}, horizon=1, features=["promo"])) > 0.5


def test_resolution_forgives_fractions(rng):
    frame = table(rng, rng.poisson(3, SHAPE) * 0.1, {0.5: 0.34})
    assert_quiet(frame, [0.5], resolution=0.1)
    assert rejected(sb.audit(frame, **KEYS, quantiles={0.5: "0.5"}, horizon=1, resolution=0)) > 0.9


def test_false_discovery_rate_under_a_common_shock(rng):
    series, faulty, shares = 200, 40, []
    for _ in range(150):
        y = np.sqrt(0.7) * rng.normal(size=300) + np.sqrt(0.3) * rng.normal(size=(series, 300))
        y[:faulty] += 0.6
        flagged = sb.arrays.audit(y, {0.5: 0.0}, horizon=1, features={sb.features.previous_hit(): None}).flagged
        shares.append((flagged[faulty:].sum() / max(flagged.sum(), 1), flagged[:faulty].mean()))
    false_discoveries, power = np.mean(shares, 0)
    assert false_discoveries <= ALPHA
    assert power > 0.9
