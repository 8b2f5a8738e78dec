"""Backtests: many horizons, few runs, and forecasts that overlap."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, long, rejected
from reference import changes, runs
from scipy.stats import norm

LEVELS = 0.1, 0.5, 0.9


def backtest(series, origins, horizons, *, shared=0.0, width=1.0, seed=0, size=None):
    """Forecasts of random walks, which are right if `width` is 1. Each `size` series share part of their steps."""
    rng = np.random.default_rng(seed)
    size = size or series
    days = max(origins) + max(horizons) + 1
    common = rng.normal(size=(series // size, days)).repeat(size, 0)
    walks = (shared**0.5 * common + (1 - shared) ** 0.5 * rng.normal(size=(series, days))).cumsum(1)
    key, origin, ahead = (axis.ravel() for axis in np.meshgrid(range(series), origins, horizons, indexing="ij"))
    forecasts = {f"q{level}": walks[key, origin] + width * norm.ppf(level) * ahead**0.5 for level in LEVELS}
    columns = {"id": key, "zone": key // size, "t": origin + ahead, "cutoff": origin, "y": walks[key, origin + ahead]}
    return pl.DataFrame(columns | forecasts)


SCHEDULES = {
    "weekly": (range(0, 210, 7), range(1, 8)),
    "weekly, two weeks ahead": (range(0, 210, 7), range(1, 15)),
    "daily": (range(100), range(1, 6)),
    "twice a week": ([day for day in range(150) if day % 7 in (0, 3)], range(1, 8)),
    "from three days ahead": (range(0, 200, 4), range(3, 9)),
}


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("shared", [0.2, 1.0])
def test_false_alarms(schedule, shared):
    frame = backtest(1500, *SCHEDULES[schedule], shared=shared, size=3)
    result = sb.audit(frame, **KEYS, origin="cutoff", group="zone")
    assert rejected(result) <= 0.05
    assert result.fleet["rejected_at"].is_not_null().mean() <= 0.05


def assert_quiet(result):
    assert rejected(result) <= 0.05
    assert result.fleet["rejected_at"].is_not_null().mean() <= 0.05


def with_noise(rows, outcomes):
    """Right forecasts of independent outcomes, for each series and each of some rows. Each series is a fleet."""
    frame = pl.DataFrame({"id": range(len(outcomes))}).join(rows, how="cross")
    y = outcomes[frame["id"].to_numpy(), frame["t"].to_numpy()]
    return frame.with_columns(y=y, zone="id", **{f"q{level}": norm.ppf(level) for level in (0.1, 0.9)})


@pytest.mark.parametrize("role", ["features", "exclude"])
def test_no_false_alarm_when_rows_of_later_cutoffs_fall_into_a_run(role):
    # Nights have no outcomes, so hours overstate the steps, and each run takes in rows that know its first outcomes.
    outcomes = np.random.default_rng(0).normal(size=(200, 24 * 200))
    cutoff, ahead = (axis.ravel() for axis in np.meshgrid(np.arange(36, 24 * 198, 8), np.arange(1, 17)))
    rows = pl.DataFrame({"cutoff": cutoff, "t": cutoff + ahead}).filter((pl.col("t") % 24).is_between(9, 16))
    frame = with_noise(rows, outcomes)
    known = np.maximum.accumulate(np.where(np.isin(np.arange(24 * 200) % 24, range(9, 17)), np.arange(24 * 200), 0))
    frame = frame.with_columns(was_high=outcomes[frame["id"].to_numpy(), known[frame["cutoff"].to_numpy()]] > 0)
    options = {"features": ["was_high"]} if role == "features" else {"features": [], "exclude": "was_high"}
    assert_quiet(sb.audit(frame, **KEYS, origin="cutoff", group="zone", **options))


def test_no_false_alarm_when_skipped_outcomes_follow_high_ones():
    outcomes = np.random.default_rng(0).normal(size=(200, 7 * 150 + 1))
    for day in range(1, outcomes.shape[1]):
        outcomes[outcomes[:, day - 1] > norm.ppf(0.9), day : day + 3] = np.nan
    days = np.arange(1, outcomes.shape[1])
    frame = with_noise(pl.DataFrame({"cutoff": (days - 1) // 7 * 7, "t": days}), outcomes)
    assert rejected(sb.audit(frame, **KEYS, origin="cutoff", features=[], missing="skip")) <= 0.05


@pytest.mark.parametrize("stop", ["at a loss", "at a gain"])
def test_the_mean_e_value_is_at_most_one_when_stopped_within_a_run(stop):
    frame = backtest(20_000, [0, 4, 8], range(1, 5))
    last_seen = frame.filter(t=9).select("id", is_inside=pl.col("y").is_between("q0.1", "q0.9"))
    stops = pl.col("is_inside") if stop == "at a loss" else ~pl.col("is_inside")
    frame = frame.join(last_seen, "id").filter(~stops | (pl.col("t") <= 9)).drop("is_inside")
    e_values = sb.audit(frame, **KEYS, origin="cutoff", features=[]).series["log_e"].exp()
    assert e_values.mean() <= 1 + 2 * e_values.std() / len(e_values) ** 0.5


@pytest.mark.parametrize("schedule", ["weekly", "weekly, two weeks ahead", "twice a week"])
def test_narrow_intervals_are_found_within_a_few_runs(schedule):
    origins, horizons = SCHEDULES[schedule]
    runs_needed = 14 if schedule == "twice a week" else 7
    result = sb.audit(backtest(200, origins[:runs_needed], horizons, width=0.4), **KEYS, origin="cutoff")
    assert result.fleet["flagged"].item()
    assert rejected(result) > 0.4
    assert result.findings.select("feature", "direction", "expected").row(0) == ("marginal", "too narrow", 0.8)


def test_a_run_sees_a_feature_across_horizons():
    frame = backtest(100, range(0, 630, 14), range(1, 15))
    promo = pl.Series(np.random.default_rng(1).random(100 * 700) < 0.3).gather(frame["id"] * 700 + frame["t"])
    noise = pl.Series(np.random.default_rng(2).normal(size=frame.height))
    forecasts = {f"q{level}": norm.ppf(level) for level in LEVELS}
    frame = frame.with_columns(promo=promo, y=noise + 1.2 * (promo - 0.3), **forecasts)
    series = sb.audit(frame, **KEYS, origin="cutoff", features=["promo"]).series
    assert (series["driver"] == "promo").mean() > 0.9


def run_rows(frame, horizons):
    """A backtest of 30 series as the reference takes it."""
    shape = 30, len(horizons), frame["t"].n_unique()
    place = frame["id"], frame["t"] - frame["cutoff"] - horizons[0], frame["t"] - horizons[0]

    def spread(column):
        values = np.zeros(shape, bool)
        values[tuple(axis.to_numpy() for axis in place)] = column
        return values

    below = {level: spread(frame["y"] < frame[f"q{level}"]) for level in LEVELS}
    above = {level: spread(frame["y"] > frame[f"q{level}"]) for level in LEVELS}
    live = spread(True)
    return runs.payoffs(below, above, dict.fromkeys(LEVELS, live)), [], live[0, 0], horizons


def test_a_fleet_bets_as_the_reference_does():
    horizons = [1, 2, 3, 4, 5]
    frame = backtest(30, range(0, 60, 3), horizons, width=0.2, shared=0.1)
    path = runs.wealth(*run_rows(frame, horizons))
    # Beside the runs' evidence, that of the other bets is negligible by the end.
    log_e = sb.audit(frame, **KEYS, origin="cutoff", features=[]).fleet["log_e"].item()
    assert log_e == pytest.approx(np.log(runs.SHARE * path[-1]), abs=0.01)


def test_runs_may_be_issued_on_an_excluded_day():
    frame = backtest(200, range(0, 70, 7), range(1, 8), width=0.4).with_columns(closed=pl.col("t") % 7 == 0)
    assert sb.audit(frame, **KEYS, origin="cutoff", exclude="closed").fleet["rejected_at"].item() <= 49


def test_too_few_runs_say_what_they_show():
    summary = str(sb.audit(backtest(3000, [0, 7, 14], range(1, 8), width=0.4), **KEYS, origin="cutoff"))
    assert "No evidence against the fleet" in summary
    assert "With only 3 runs to bet on, that says little. So far the 80% interval covers 39% of outcomes" in summary
    assert "unless the series' errors have a correlation above 0.2" in summary
    assert "a verdict will take about 6 runs" in summary


def test_the_correlation_named_is_rarely_above_the_true_one():
    frame = backtest(200 * 50, [0, 3, 6, 9], [1, 2, 3], shared=0.3, size=50)
    data = sb.audit(frame, **KEYS, origin="cutoff", group="zone", features=[])._data
    rule, ledgers = data.models[0].rule, data.history.fleets.ledgers[None]
    named = np.array([ledger.opened(rule).outlook()["correlation"] or 0 for ledger in ledgers])
    # Hits are less correlated than the errors behind them: at most 2 arcsin(0.3) / pi.
    assert (named >= 0.2).mean() <= 0.05


def test_evidence_grows_under_overlap():
    walk = np.random.default_rng(0).normal(size=(100, 3007)).cumsum(1)
    frame = long(y=walk[:, 7:], q=walk[:, :-7] + norm.ppf(0.8) * 7**0.5)
    series = sb.audit(frame, quantiles={0.9: "q"}, horizon=7, features=[]).series
    assert series["log_e"].median() > 10


def test_a_fault_that_has_passed_stays_flagged_and_right_series_do_not_join_it():
    bias = (np.arange(200)[:, None] < 100) * (np.arange(3000) < 150) * 1.2
    frame = long(y=np.random.default_rng(0).normal(bias), q=0.0)
    series = sb.audit(frame, quantiles={0.5: "q"}, horizon=1, features=[]).series
    assert series["log_e"][:100].median() < np.log(40)
    assert series["flagged"][:100].mean() > 0.95
    assert series["flagged"][100:].sum() <= 5


def test_wealth_beyond_the_range_of_floats_survives_any_split():
    frame = backtest(2, range(0, 2400, 2), [1, 2]).with_columns(y=pl.col("y") + 1e6)
    options = {**KEYS, "origin": "cutoff", "features": []}
    batch = sb.audit(frame, **options)
    assert 1500 < batch.series["log_e"][0] < 4000
    monitor = sb.AuditMonitor(**options)
    for _, rows in frame.group_by(pl.col("t") // 301, maintain_order=True):
        monitor.update(rows)
    assert monitor.result().series.equals(batch.series)
    assert monitor.result().fleet.equals(batch.fleet)


@pytest.mark.parametrize("horizons", [[1, 2, 3, 4, 5], [2, 3, 4]])
def test_a_fleet_detects_changes_as_the_reference_does(horizons):
    frame = backtest(30, range(0, 150, 3), horizons, width=0.6, shared=0.1)
    no_other_bet = np.zeros((frame["t"].n_unique(), 1))
    alarms = changes.alarms(no_other_bet, no_other_bet, np.ones(1), 200, runs.Detector(*run_rows(frame, horizons)))
    found = sb.audit(frame, **KEYS, origin="cutoff", features=[], run_length=200).fleet_changes
    (first, _, _), *_, (last, _, began) = alarms
    times = np.array([first, last, began]) + horizons[0]
    assert found.row(0) == (len(alarms), *times, "marginal", None, "too narrow")


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("shared", [0.2, 1.0])
def test_the_run_length_is_met_by_series_and_fleets(schedule, shared):
    frame = backtest(900, *SCHEDULES[schedule], shared=shared, size=3)
    result = sb.audit(frame, **KEYS, origin="cutoff", group="zone", run_length=30)
    allowed = frame["t"].n_unique() / 30
    assert 0.2 * allowed < result.changes["alarms"].sum() / 900 <= allowed
    assert 0.2 * allowed < result.fleet_changes["alarms"].sum() / 300 <= allowed


def test_a_change_in_a_backtest_is_detected_within_a_few_runs_and_dated():
    schedule = range(0, 7 * 160, 7), range(1, 15)
    frame = pl.concat(
        [
            backtest(100, *schedule).filter(pl.col("cutoff") < 1001),
            backtest(100, *schedule, width=0.3).filter(pl.col("cutoff") >= 1001),
        ]
    )
    result = sb.audit(frame.filter(pl.col("t") <= 1099), **KEYS, origin="cutoff", features=[], run_length=1e5)
    assert result.changes.filter(pl.col("horizon").is_null(), direction="too narrow").height > 70
    assert abs(result.changes["began"].median() - 1002) <= 14
    assert abs(result.fleet_changes["began"].item() - 1002) <= 14
    assert "The fleet has changed: forecasts have been too narrow since about" in str(result)


def test_a_fleet_at_irregular_times_bets_on_runs_without_false_alarms():
    rng = np.random.default_rng(0)
    days = np.arange(150)
    shared = rng.normal(size=(400, 1, 150))
    moments = days * 1000 + rng.integers(0, 1000, (400, 5, 150))
    y = (0.6 * shared + 0.8 * rng.normal(size=moments.shape)).reshape(-1, 150)
    frame = long(y=y, t=moments.reshape(-1, 150), q=norm.ppf(0.9)).with_columns(zone=pl.col("id") // 5)
    options = {**KEYS, "quantiles": {0.9: "q"}, "horizon": 1, "features": [], "group": "zone", "run_length": 1e4}
    assert sb.audit(frame, **options).fleet["rejected_at"].is_not_null().mean() <= 0.05
    assert sb.audit(frame.with_columns(q=0.0), **options).fleet_changes.height > 390
