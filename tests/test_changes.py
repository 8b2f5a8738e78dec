"""The change detector: its formula, its run length and its delay."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import COLUMN_FEATURES, KEYS, OWN_FEATURES, QUANTILES, assert_same, long, messy
from reference import audit, changes, runs
from scipy import stats

SHIFT = {
    "source": sb.sources.Normal(0, 1),
    "correction": sb.corrections.Mixture([*map(sb.corrections.MeanShift, (0.5, -1))]),
}


def overlapping(rng, shape, horizon):
    """The errors of a perfect forecaster of a random walk."""
    walk = rng.normal(size=(shape[0], shape[1] + horizon)).cumsum(1)
    return (walk[:, horizon:] - walk[:, :-horizon]) / horizon**0.5


@pytest.mark.parametrize("features", [[], COLUMN_FEATURES, OWN_FEATURES])
@pytest.mark.parametrize("horizons", [(1,), (1, 3)])
def test_an_audit_matches_the_reference(features, horizons):
    frame = messy(1, series=4, steps=400, horizons=horizons)
    found = sb.audit(frame, **KEYS, quantiles=QUANTILES, horizon="h", features=features, run_length=60, resolution=1)
    assert found.changes.height == 4
    for row in found.changes.iter_rows(named=True):
        own = frame.filter(id=row["id"])
        times = own.select("t").unique().sort("t").filter(pl.col("t") <= own.drop_nans("y")["t"].max())
        rows = (
            times.join(own.filter(h=h).with_columns(is_present=True), "t", "left", maintain_order="left")
            for h in horizons
        )
        streams = [audit.Stream(one, "y", QUANTILES, h, resolution=1) for one, h in zip(rows, horizons, strict=True)]
        (weights, *bets), names = changes.bets_of_audit(streams, features)
        by_runs = None
        if len(horizons) > 1:
            weights, by_runs = (1 - runs.SHARE) * weights, runs.Detector(*audit.run_rows(streams, features), runs.SHARE)
        (first, _, _), *_, (last, cause, began) = expected = changes.alarms(weights, *bets, 60, by_runs)
        assert [row[name] for name in ("alarms", "first_alarm", "last_alarm", "began")] == [
            len(expected),
            *times["t"][[first, last, began]],
        ]
        named = tuple(row[name] for name in ("horizon", "quantile", "feature", "direction"))
        assert named[:2] == (None, None) if cause is None else named == names[cause]


@pytest.mark.parametrize("horizon", [1, 4])
def test_a_confirmation_matches_the_reference(horizon):
    y = np.random.default_rng(0).normal(0.4, size=900)
    ratios = np.exp(np.outer(y, [0.5, -1]) - np.square([0.5, -1]) / 2)
    payoffs = ratios if horizon == 1 else (1 + ratios) / 2
    expected = changes.alarms(np.full(ratios.shape, 0.5), payoffs, np.full(2, horizon), 100)
    found = sb.confirm(long(y=y), **SHIFT, horizon=horizon, run_length=100).changes
    assert found.drop("id").row(0) == (
        len(expected),
        expected[0][0],
        expected[-1][0],
        expected[-1][2],
        "MeanShift(0.5)",
    )


@pytest.mark.parametrize("horizon", [1, 7])
@pytest.mark.parametrize("kind", ["continuous", "counts", "confirmation"])
def test_the_run_length_is_met(kind, horizon):
    rng, shape, run_length = np.random.default_rng(horizon), (200, 5000), 300
    y, options = overlapping(rng, shape, horizon), {"horizon": horizon, "run_length": run_length}
    if kind == "confirmation":
        result = sb.confirm(long(y=y), **SHIFT, **options)
    else:
        law = stats.norm() if kind == "continuous" else stats.poisson(30)
        y = y if kind == "continuous" else np.searchsorted(law.cdf(np.arange(99)), stats.norm.cdf(y))
        frame = long(y=y, q=law.ppf(0.9), promo=rng.random(shape) < 0.2)
        result = sb.audit(frame, quantiles={0.9: "q"}, features=["promo", sb.features.previous_hit()], **options)
    alarms = result.changes["alarms"].sum()
    assert alarms <= np.prod(shape) / run_length
    assert (result.changes["first_alarm"].sum() + shape[1] * (shape[0] - result.changes.height)) / shape[
        0
    ] >= run_length
    assert alarms > np.prod(shape) / run_length / 4 or horizon > 1 or kind == "counts", "it should not be idle either"


@pytest.mark.parametrize(("law", "level"), [(stats.norm(), 0.9), (stats.poisson(0.3), 0.9), (stats.poisson(4), 0.5)])
def test_a_long_healthy_history_does_not_slow_it(law, level):
    rng, delays = np.random.default_rng(0), []
    for healthy in 500, 10_000:
        shape = 200, healthy + 600
        promo, price = rng.random(shape) < 0.3, rng.normal(size=shape)
        y = law.rvs(shape, random_state=rng) + promo * (np.arange(shape[1]) >= healthy) * law.rvs(
            shape, random_state=rng
        ).clip(1)
        frame = long(y=y, q=law.ppf(level), promo=promo, price=price)
        found = sb.audit(frame, quantiles={level: "q"}, horizon=1, features=["promo", "price"], run_length=1e5).changes
        found = found.filter(pl.col("first_alarm") >= healthy)
        assert found.height > 170
        assert found.filter(feature="promo", condition="true", direction="too low").height > 0.9 * found.height
        delays.append(found["first_alarm"].median() - healthy)
    assert delays[1] <= 1.3 * delays[0]


def test_it_estimates_the_start_and_rearms():
    step = np.arange(3000)
    y = np.random.default_rng(0).normal(1.0 * ((step >= 1000) & (step < 1100)) - 1.0 * (step >= 2000), size=(50, 3000))
    options = {"quantiles": {0.5: "q"}, "horizon": 1, "features": [], "run_length": 1e5}
    for end, start, direction in (1070, 1000, "too low"), (2070, 2000, "too high"):
        found = sb.audit(long(y=y[:, :end], q=0), **options).changes.filter(pl.col("last_alarm") >= start)
        assert found.height >= 40
        assert abs(found["began"].median() - start) <= 5
        assert set(found["direction"]) == {direction}


def test_it_leaves_the_audit_alone_and_keeps_its_guarantee_apart(tmp_path):
    frame, options = messy(0, series=20), {**KEYS, "quantiles": QUANTILES, "horizon": 1, "features": COLUMN_FEATURES}
    plain, watched = sb.audit(frame, **options), sb.audit(frame, **options, run_length=50)
    assert_same(plain, watched)
    assert "one in 50 steps. That is its only guarantee: alpha does not apply" in str(watched)
    assert "<h2>Changes</h2>" in watched._repr_html_()
    with pytest.raises(sb.InputError, match="pass run_length="):
        _ = plain.changes
    with pytest.raises(sb.InputError, match="run_length must be 2 to"):
        sb.audit(frame, **options, run_length=0.05)
