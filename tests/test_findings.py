"""Findings give the place, direction and size of a fault, with intervals that hold whatever was picked."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, long
from reference.intervals import interval
from scipy import stats
from sidebet._jobs.audit.findings.of_series import hits_by_condition

RNG = np.random.default_rng(0)


def every_condition(result, series):
    return hits_by_condition(result._data.models[0], np.asarray(series), 0, 0)


def test_a_finding_pools_the_series_at_fault():
    promo, region = RNG.random((8, 900)) < 0.3, RNG.choice(["north", "south"], (8, 900))
    y = RNG.poisson(np.where(promo & (np.arange(8)[:, None] < 3), 9, 4))
    frame = long(y=y, q=4, low=2, promo=promo, region=region)
    result = sb.audit(frame, **KEYS, quantiles={0.2: "low", 0.5: "q"}, horizon=2, features=["promo", "region"])
    first = result.findings.row(0, named=True)
    assert list(first.values())[:6] == ["q", 2, 0.5, "promo", "true", "too low"]
    hits = y[:3][promo[:3]]
    assert (first["series"], first["n"], first["hit_rate"]) == (3, len(hits), (hits <= 4).mean())
    # Eight series, two quantiles, two tracks, three directions and six sides and bands, blank among them, were scanned.
    expected = interval(len(hits), (hits < 4).sum(), (hits <= 4).sum(), 3 * 2, 8 * 2 * 2 * 3 * 6, 0.05)
    assert (first["low"], first["high"]) == pytest.approx(expected, abs=1e-4)
    assert first["low"] < stats.poisson(9).cdf(4) < first["high"] < 0.5


def test_two_faults_are_both_found_and_a_bias_is_not_blamed_on_features():
    a, b = RNG.random((2, 10, 1500)) < 0.2
    options = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1, "features": ["a", "b"]}
    both = sb.audit(long(y=RNG.normal(a * 1.0 - b * 0.8), q=0, a=a, b=b), **options).findings.head(2)
    assert both["feature", "condition", "direction", "series"].rows() == [
        ("a", "true", "too low", 10),
        ("b", "true", "too high", 10),
    ]
    assert sb.audit(long(y=RNG.normal(0.5, size=a.shape), q=0, a=a, b=b), **options).findings["feature"].to_list() == [
        "marginal"
    ]


def test_no_finding_without_a_flag():
    result = sb.audit(long(y=RNG.normal(size=(5, 50)), q=0), **KEYS, quantiles={0.5: "q"}, horizon=1)
    assert result.findings.shape == (0, 21)


@pytest.mark.parametrize("horizon", [1, 7])
def test_intervals_cover_at_every_look_with_a_common_shock_and_the_worst_series_picked(horizon):
    rng, missed, runs, alpha = np.random.default_rng(horizon), 0, 60, 0.5
    for _ in range(runs):
        shocks = 0.9**0.5 * rng.normal(size=400 + horizon) + 0.1**0.5 * rng.normal(size=(6, 400 + horizon))
        y = np.lib.stride_tricks.sliding_window_view(shocks, horizon, 1)[:, :400].sum(2) / horizon**0.5
        frame = long(y=y, q=stats.norm.ppf(0.8), day=np.arange(400) % 3)
        options = {"quantiles": {0.8: "q"}, "horizon": horizon, "features": [sb.features.category("day", levels=3)]}
        monitor, outside = sb.AuditMonitor(**KEYS, **options, alpha=alpha), False
        for look in range(4):
            monitor.update(frame.filter(pl.col("t") // 100 == look))
            result = monitor.result()
            for series in range(6), [result.tests["hit_rate"].arg_min()]:
                found = every_condition(result, series)
                outside |= ((found["low"] > 0.8) | (found["high"] < 0.8)).any()
        missed += outside
    assert missed <= 0.05 * runs, "the bound is loose enough that even alpha = 0.5 should rarely miss"


def test_every_condition_is_counted_alike_by_replay_and_from_state():
    frame = long(
        y=RNG.poisson(3, (20, 90)), q=3, flag=RNG.random((20, 90)) < 0.5, shelf=RNG.choice(list("abc"), (20, 90))
    )
    options = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1, "features": ["flag", "shelf"]}
    (monitor := sb.AuditMonitor(**options)).update(frame)
    found = every_condition(sb.audit(frame, **options), range(20))
    assert found.equals(every_condition(monitor.result(), range(20)))
    parts = [
        frame,
        *(frame.filter(flag=flag) for flag in (False, True)),
        *(frame.filter(shelf=shelf) for shelf in "abc"),
    ]
    assert found["condition"].to_list() == [None, "false", "true", "a", "b", "c"]
    assert found["n", "below", "at_most"].rows() == [
        (len(one), (one["y"] < 3).sum(), (one["y"] <= 3).sum()) for one in parts
    ]


def test_a_fault_that_the_average_hides():
    step = np.arange(2000)
    promo = step % 5 == 0
    frame = long(y=np.where(promo & (RNG.random((1, 2000)) < 0.5), 1, -1), q=0, promo=promo)
    options = {**KEYS, "quantiles": {0.9: "q"}, "horizon": 1}
    assert sb.audit(frame, **options, features=[]).series["rejected_at"].item() is None
    found = sb.audit(frame, **options, features=["promo"]).findings
    assert found["feature", "condition", "direction"].row(0) == ("promo", "true", "too low")


def test_a_late_start_and_a_stop():
    frame = long(y=RNG.normal(size=(4, 80)), q=0)
    uneven = frame.filter(((pl.col("id") != 1) | (pl.col("t") >= 60)) & ((pl.col("id") != 2) | (pl.col("t") < 50)))
    options = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1}
    result = sb.audit(uneven.reverse(), **options)
    assert result.unjudged.rows() == [(1, "too little data", 20, 79), (2, "stale", 50, 49)]
    assert "Too little data to judge 1" in str(result)
    assert "1 series went stale" in str(result)
    assert result.series[[0, 3]].equals(sb.audit(frame, **options).series[[0, 3]])
