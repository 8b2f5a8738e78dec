"""The verdict on periods won: it follows its formula, keeps its error rate, and decides clear differences."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, long, shifted_models
from reference import periods
from scipy import stats

LEVELS = 0.1, 0.9
RIVALS = {
    role: {level: f"{name}{level}" for level in LEVELS} for role, name in (("champion", "a"), ("challenger", "b"))
}


SCHEDULES = [([1], 1), ([3], 1), ([1, 2, 3], 1), (range(1, 15), 7), (range(2, 6), 4)]


@pytest.mark.parametrize(("horizons", "gap"), SCHEDULES)
@pytest.mark.parametrize("spoilt", [0, 0.03])
def test_it_matches_the_reference(horizons, gap, spoilt):
    frame = shifted_models(np.random.default_rng(gap), 5, horizons, gap, 300, {"a": 0.8, "b": 0}, spoilt)
    options = {**KEYS, "horizon": "h", "censored": "sold_out"}
    result = sb.compare(frame, **options, **RIVALS)
    reports = result._data.models[0].reports["usually_challenger"]
    for series in range(5):
        count, wins, evidence = periods.contest(frame.filter(id=series), "ab", LEVELS, horizons, "sold_out")
        assert result.series["periods", "periods_won"].row(series) == (count, wins[1, 0])
        assert np.exp(reports["log_e"][series]) == pytest.approx(evidence[1, 0], rel=1e-9)
    count, wins, evidence = periods.contest(frame, "ab", LEVELS, horizons, "sold_out")
    assert result.fleet["periods", "periods_won"].row(0) == (count, wins[1, 0])
    assert (result.fleet["usually"].item() == "challenger") == (evidence[1, 0] >= 1 / 0.05)
    ranked = sb.rank(frame, **options, models=RIVALS).pairs.filter(model="challenger")
    assert ranked["log_e"].item() == pytest.approx(np.log(evidence[1, 0]), rel=1e-9)


def mirror_images(rng, kind, horizon, series=1500, steps=400):
    """Two forecasters whose losses differ by something with a symmetric law, given what both knew."""
    shocks = rng.normal(size=(series, steps + horizon))
    errors = sum(shocks[:, back : back + steps] for back in range(horizon))
    y = {"skewed": np.sign(errors) * np.exp(np.abs(errors)), "ties": np.round(errors / 2)}.get(kind, errors)
    if kind == "missing":
        # Only the outcomes that favour the champion go missing.
        y = np.where((y < 0) & (rng.random(y.shape) < 0.2), np.nan, y)
    return long(y=y, old=-0.7, new=0.7)


@pytest.mark.parametrize("kind", ["plain", "skewed", "ties", "missing"])
@pytest.mark.parametrize("horizon", [1, 12])
def test_the_error_rate_of_series_and_fleets(kind, horizon):
    frame = mirror_images(np.random.default_rng(horizon), kind, horizon).with_columns(zone=pl.col("id") // 3)
    result = sb.compare(
        frame, **KEYS, quantile=0.5, champion="old", challenger="new", horizon=horizon, group="zone", alpha=0.2
    )
    model = result._data.models[0]
    for part in "usually_challenger", "usually_champion":
        assert (model.reports[part]["p_value"] <= 0.2).mean() <= 0.2
    assert result.fleet["usually_at"].is_not_null().mean() <= 0.4
    assert result.series["usually"].is_null().all()


def test_winning_most_days_with_a_higher_loss_is_no_verdict():
    y = np.random.default_rng(0).normal(size=(200, 3000))
    frame = long(y=y, right=stats.norm.ppf(0.99), timid=stats.norm.ppf(0.93))
    result = sb.compare(frame, **KEYS, quantile=0.99, champion="right", challenger="timid", horizon=1)
    assert "challenger" not in result.series["usually"]
    assert result.fleet["usually"].item() == "champion"


def test_a_backtest_is_decided_and_the_summary_says_why_expected_loss_is_not():
    result = sb.compare(sb.simulate.backtest(series=20, runs=40), champion="naive", challenger="seasonal")
    lines = str(result).splitlines()
    assert lines[1].endswith("% lower, and was lower in 40 of 40 weeks, which is beyond chance.")
    assert lines[1].startswith("seasonal's loss is ")
    assert result.fleet["preferred", "usually"].row(0) == (None, "challenger")
    assert "A verdict on expected loss is out of reach" in str(result)


def test_a_wild_row_costs_one_period_and_is_named():
    y = np.random.default_rng(0).normal(size=(4, 300))
    frame = long(y=y, old=2.0, new=0.0).with_columns(old=pl.when(id=2, t=280).then(1e6).otherwise("old"))
    result = sb.compare(frame, **KEYS, quantile=0.5, champion="old", challenger="new", horizon=1)
    assert result.fleet["preferred", "usually"].row(0) == (None, "challenger")
    assert "held up by id 2 at 280" in str(result)


def test_one_outcome_cannot_be_the_worst_for_both_ends_of_an_interval():
    frame = long(y=np.zeros((1, 10)), **{"a0.1": -2, "a0.9": 2, "b0.1": -1, "b0.9": 1})
    series = sb.compare(frame, **KEYS, **RIVALS, horizon=1)._data.models[0].reports["series"]
    assert (series["risked_by_challenger"][0], series["risked_by_champion"][0]) == pytest.approx((8, 2))


def test_arrays_agree_with_frames():
    y = np.random.default_rng(0).normal([[0.0], [1.0]], size=(2, 400))
    found = sb.arrays.compare(y, champion={0.5: 0.0}, challenger={0.5: 1.0}, horizon=1)
    expected = sb.compare(long(y=y, a=0.0, b=1.0), **KEYS, quantile=0.5, champion="a", challenger="b", horizon=1).series
    assert found.usually.tolist() == expected["usually"].to_list() == ["champion", "challenger"]
    assert found.periods_won.tolist() == expected["periods_won"].to_list()
