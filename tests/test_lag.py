"""Outcomes that come late or are revised, and hubs, whose outcomes always are."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, rejected, run, skipped
from scipy.stats import norm

ALPHA = 0.05
OPTIONS = {**KEYS, "quantiles": {0.5: "q"}}
START = date(2020, 1, 4)
WEEK = pl.duration(weeks=1)


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def stale_walk(rng, lag, shape=(400, 300)):
    """Exact medians of a random walk, from a forecaster whose latest outcomes had not come."""
    walk = rng.normal(size=(shape[0], shape[1] + lag + 1)).cumsum(1)
    return long(y=walk[:, lag + 1 :], q=walk[:, : -lag - 1])


@pytest.mark.parametrize("lag", [1, 3])
def test_a_lag_clears_a_forecaster_who_saw_outcomes_late(rng, lag):
    frame = stale_walk(rng, lag)
    unaware = sb.audit(frame, **OPTIONS, horizon=1)
    assert rejected(unaware) > 0.9
    assert "horizon 1, no lag" in unaware.summary()
    assert all(cause in unaware.summary() for cause in ("understated", "gap before each run", "revised", "lag="))

    result = sb.audit(frame, **OPTIONS, horizon=1, lag=lag)
    assert rejected(result) <= ALPHA
    assert not result.fleet["flagged"].any()
    assert f"horizon 1, lag {lag}" in result.summary()
    assert set(result.tests["horizon"]) == {1}


def test_a_plain_bias_gets_no_talk_of_revisions(rng):
    summary = sb.audit(long(y=rng.normal(0.5, size=(50, 200)), q=0.0), **OPTIONS, horizon=1).summary()
    assert "too low" in summary
    assert "revised" not in summary


def test_a_lag_is_a_longer_horizon_in_every_test(rng, tmp_path):
    frame = stale_walk(rng, 2, (5, 80)).with_columns(other=pl.col("q") + 1)
    rivals = {**KEYS, "quantile": 0.5, "champion": "other", "challenger": "q"}
    test = {**KEYS, "source": sb.sources.Normal("q", 2), "correction": sb.corrections.MeanShift(0.5)}
    for job, options in (sb.audit, OPTIONS), (sb.compare, rivals), (sb.confirm, test):
        lagged = job(frame, **options, horizon=1, lag=2)
        assert_same(lagged, job(frame, **options, horizon=3), ["series"])
        assert "horizon 1, lag 2" in lagged.summary()

    expected = sb.audit(frame, **OPTIONS, horizon=3).series["log_e"]
    for number, half in enumerate([frame.filter(pl.col("t") < 40), frame.filter(pl.col("t") >= 40)]):
        half.rename({"q": "q0.5"}).write_parquet(tmp_path / "half.parquet")
        flags = "--horizon 1 --lag 2" if number == 0 else ""
        run(f"update --state {tmp_path}/state {tmp_path}/half.parquet {flags}")
    assert sb.load(tmp_path / "state").result().series["log_e"].equals(expected)


@pytest.mark.parametrize("lag", [-1, 0.5, 1000, "1"])
def test_a_lag_is_a_number_of_steps(rng, lag):
    with pytest.raises(sb.InputError, match="lag"):
        sb.audit(stale_walk(rng, 1, (1, 9)), **OPTIONS, horizon=1, lag=lag)


def hub(rng, folder, shape=(50, 150), outcomes="oracle-output.csv"):
    """A hub whose forecasts are exact, given first releases that are later revised. Return its two tables."""
    final = rng.normal(size=(shape[0], shape[1] + 2)).cumsum(1)
    revision = rng.normal(0, 0.6, final.shape)
    # A step is the first release's part and the revision, so the release is the final value's expectation.
    final = final + revision.cumsum(1)
    released = (final - revision)[:, :-2]
    rows = long(y=final[:, 1:-1], q=released).select(
        location=pl.col("id").cast(pl.String), target_end_date=START + WEEK * pl.col("t"), y="y", q="q"
    )
    forecasts = pl.concat(
        rows.select(
            "location",
            "target_end_date",
            reference_date="target_end_date",
            horizon=0,
            output_type=pl.lit("quantile"),
            output_type_id=level,
            value=pl.col("q") + norm.ppf(level) * np.sqrt(1 + 2 * 0.36),
        )
        for level in (0.1, 0.5, 0.9)
    )
    truth = rows.select("location", "target_end_date", oracle_value="y")
    (folder / "model-output" / "team").mkdir(parents=True)
    (folder / "target-data").mkdir()
    forecasts.write_parquet(folder / "model-output" / "team" / "all.parquet")
    truth.write_csv(folder / "target-data" / outcomes)
    return forecasts, truth


def test_a_hub_is_safe_against_revisions_by_default(rng, tmp_path):
    hub(rng, tmp_path)
    result = sb.audit(tmp_path)
    assert result.mapping.lag == 1
    assert rejected(result) <= 0.1
    assert not result.fleet["flagged"].any()
    assert sb.audit(tmp_path, lag=0).fleet["flagged"].all()


@pytest.mark.parametrize(("weeks_to_settle", "lag"), [(0, 1), (3, 3)])
def test_versions_of_outcomes_show_the_lag(rng, tmp_path, weeks_to_settle, lag):
    forecasts, truth = hub(rng, tmp_path, (5, 40))
    versions = pl.concat(
        truth.with_columns(
            as_of=pl.col("target_end_date") + timedelta(weeks=age, days=4),
            oracle_value=pl.col("oracle_value") - 5 * (age < weeks_to_settle),
        )
        for age in range(5)
    )
    result = sb.audit(forecasts, versions)
    assert result.mapping.lag == lag
    assert_same(result, sb.audit(forecasts, truth, lag=lag), ["series"])


def test_each_target_of_a_hub_is_a_fleet(rng, tmp_path):
    forecasts, truth = hub(rng, tmp_path, (20, 60))
    cases = forecasts.with_columns(target=pl.lit("cases"))
    deaths = forecasts.with_columns(pl.col("value") + 3, target=pl.lit("deaths"))
    truth = truth.join(pl.DataFrame({"target": ["cases", "deaths"]}), how="cross")
    result = sb.audit(pl.concat([cases, deaths]), truth)
    assert result.fleet.filter("flagged")["target"].to_list() == ["deaths"]
    assert "wrong in 1 of 2 groups: deaths" in str(result)


def test_a_hub_with_no_target_date_is_refused(rng, tmp_path):
    forecasts, truth = hub(rng, tmp_path, (3, 20))
    with pytest.raises(sb.InputError, match="'reference_date' looks like the date on which it was made"):
        sb.audit(forecasts.drop("target_end_date"), truth)


def test_a_hub_with_a_cutoff_counts_from_it(rng, tmp_path):
    forecasts, truth = hub(rng, tmp_path, (3, 60))
    result = sb.audit(forecasts.with_columns(cutoff=pl.col("target_end_date") - 3 * WEEK), truth)
    assert result.mapping.origin == "cutoff"
    assert_same(result, sb.audit(forecasts, truth, lag=3), ["series"])


def test_a_hub_that_repeats_a_horizon_is_tested_on_the_first(rng, tmp_path):
    forecasts, truth = hub(rng, tmp_path, (3, 20))
    again = forecasts.filter(target_end_date=START).with_columns(pl.col("reference_date") + WEEK, pl.col("value") + 100)
    result = sb.audit(pl.concat([again, forecasts]), truth)
    assert_same(result, sb.audit(forecasts, truth), ["series", "tests"])
    assert skipped(result) == {"issued again before a new outcome": again.height}


@pytest.mark.parametrize("name", ["target-hospital-admissions.csv", "truth.csv", "time-series.csv"])
def test_a_hub_may_name_its_outcomes_as_it_likes(rng, tmp_path, name):
    forecasts, truth = hub(rng, tmp_path, (3, 20), name)
    (tmp_path / "target-data" / "README.txt").write_text("About these data")
    (tmp_path / "target-data" / "archive").mkdir()
    result = sb.audit(tmp_path)
    assert result.series["log_e"].equals(sb.audit(forecasts, truth).series["log_e"])
    assert name in result.summary()


def test_two_files_of_outcomes_are_not_chosen_between(rng, tmp_path):
    hub(rng, tmp_path, (3, 20), "cases.csv")[1].write_csv(tmp_path / "target-data" / "deaths.csv")
    with pytest.raises(sb.InputError, match=r"cases.csv.*deaths.csv.*pass actuals="):
        sb.audit(tmp_path)
