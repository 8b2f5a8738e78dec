"""Origins become horizons in steps, whatever the calendar."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, rejected

OPTIONS = {**KEYS, "quantiles": {0.5: "q"}, "features": [sb.features.previous_hit()]}
DAYS = pl.date_range(date(2024, 1, 1), date(2024, 6, 30), eager=True)
CALENDARS = {
    "integers": pl.Series(range(0, 600, 5)),
    "year and month": pl.Series([100 * year + month for year in range(2015, 2025) for month in range(1, 13)]),
    "days": DAYS,
    "business days and a holiday": DAYS.filter((DAYS.dt.weekday() < 6) & (date(2024, 3, 29) != DAYS)),
    "month ends": pl.date_range(date(2015, 1, 1), date(2024, 12, 1), "1mo", eager=True).dt.month_end(),
    "local midnights": DAYS.cast(pl.Datetime).dt.replace_time_zone("Europe/Berlin"),
    "autumn half hours": pl.datetime_range(
        datetime(2024, 10, 26), datetime(2024, 10, 28), "30m", time_zone="Europe/Berlin", eager=True
    ),
}


def forecasts(calendar, horizons, every=1):
    y = np.random.default_rng(0).normal(0.5, size=len(calendar))
    origins = np.arange(0, len(calendar) - max(horizons), every)
    return pl.concat(
        pl.DataFrame(
            {"id": 0, "cutoff": calendar[origins], "t": calendar[origins + h], "h": h, "y": y[origins + h], "q": 0}
        )
        for h in horizons
    )


@pytest.mark.parametrize(("horizons", "every"), [((1,), 1), ((3,), 1), ((1, 2, 3), 1), ((1, 2, 3), 5), ((1, 7), 1)])
@pytest.mark.parametrize("calendar", CALENDARS)
def test_an_origin_gives_the_horizon_in_steps(calendar, horizons, every):
    frame = forecasts(CALENDARS[calendar], horizons, every)
    assert_same(sb.audit(frame, **OPTIONS, origin="cutoff"), sb.audit(frame, **OPTIONS, horizon="h"))


def test_holes_in_a_regular_table_make_no_new_horizons():
    frame = forecasts(DAYS, [7]).sample(fraction=0.6, seed=0)
    assert_same(sb.audit(frame, **OPTIONS, origin="cutoff"), sb.audit(frame, **OPTIONS, horizon=7))


def test_a_weekly_forecast_seven_days_ahead_does_not_overlap():
    frame = forecasts(DAYS, [7], every=7)
    named = sb.audit(frame, **OPTIONS, origin="cutoff", horizon=7)
    assert named.tests["horizon"].to_list() == [7]
    assert named.series.equals(sb.audit(frame, **OPTIONS, horizon=1).series)


def test_the_origin_overrules_a_horizon_that_claims_too_little():
    frame = forecasts(DAYS, [1, 2, 3])
    from_zero = sb.audit(frame.with_columns(pl.col("h") - 1), **OPTIONS, origin="cutoff", horizon="h")
    assert from_zero.tests["horizon"].to_list() == [0, 1, 2]
    assert from_zero.series.equals(sb.audit(frame, **OPTIONS, horizon="h").series)


def test_a_horizon_with_no_rows_holds_its_starting_wealth():
    monitor = sb.AuditMonitor(**OPTIONS, horizon="h", horizons=[1, 2])
    monitor.update(forecasts(DAYS, [2]))
    result = monitor.result()
    assert result.tests["n"][0] == 0
    # A run is seen at the shortest horizon, so the run bets hold theirs too.
    by_horizon = (1 + np.exp(result.tests["log_e"][1])) / 2
    assert np.exp(result.series["log_e"].item()) == pytest.approx(0.7 + 0.3 * by_horizon)


@pytest.mark.parametrize("horizons", [(1, 2, 3), (3,)])
@pytest.mark.parametrize("calendar", ["days", "business days and a holiday", "month ends"])
def test_origins_in_batches(calendar, horizons):
    frame = forecasts(CALENDARS[calendar], horizons).sort("t")
    monitor, start = sb.AuditMonitor(**OPTIONS, origin="cutoff"), CALENDARS[calendar][30]
    monitor.update(frame.filter(pl.col("t") <= start))
    for batch in frame.filter(pl.col("t") > start).partition_by("t"):
        monitor.update(batch)
    assert_same(monitor.result(), sb.audit(frame, **OPTIONS, origin="cutoff"))


def test_overlap_that_only_a_later_batch_reveals_is_allowed_for():
    frame, monitor = forecasts(DAYS, [7]), sb.AuditMonitor(**OPTIONS, origin="cutoff")
    for rows in frame[0], frame[1], frame[2:]:
        monitor.update(rows)
    assert monitor.result().tests.equals(sb.audit(frame, **OPTIONS, origin="cutoff").tests)


@pytest.mark.parametrize("all_at_once", [False, True])
@pytest.mark.parametrize("calendar", ["days", "business days and a holiday", "month ends"])
def test_forecasts_sent_before_their_outcomes_keep_their_horizons(calendar, all_at_once):
    times = CALENDARS[calendar].head(60)
    frame = forecasts(times, range(1, 8), every=3)
    issued, actuals = frame.drop("y"), frame["id", "t", "y"].unique()
    monitor = sb.AuditMonitor(**OPTIONS, origin="cutoff")
    for today in times:
        news = issued.filter(pl.lit(today == times[0])) if all_at_once else issued.filter(cutoff=today)
        monitor.update(news, actuals.filter(t=today))
    assert_same(monitor.result(), sb.audit(frame, **OPTIONS, origin="cutoff"))


def test_a_later_revision_does_not_move_a_forecast_to_another_test():
    early, late = np.random.default_rng(0).normal(size=(2, 200, 200))
    weeks = long(y=early + late, early=early).with_columns(t=7 * pl.col("t"))
    first = weeks.with_columns(q=0.0, cutoff=pl.col("t") - 7)
    revised = weeks.filter(pl.col("early") > 0.5).with_columns(q="early", cutoff=pl.col("t") - 4)
    result = sb.audit(pl.concat([first, revised]), **OPTIONS, origin="cutoff")
    assert result.tests.filter(horizon=7)["n"].unique().to_list() == [200]
    assert rejected(result) <= 0.05


@pytest.mark.parametrize("missing", ["tie", "zero"])
def test_a_series_with_one_row_adds_no_horizon(missing):
    frame = long(y=np.random.default_rng(0).normal(1, size=(2, 100)), q=0.0).with_columns(cutoff=pl.col("t") - 2)
    frame = frame.filter(pl.col("t") >= 29 * pl.col("id"))
    options = {**KEYS, "quantiles": {0.5: "q"}, "origin": "cutoff", "missing": missing}
    early, later = frame.filter(pl.col("t") < 30), frame.filter(pl.col("t") >= 30)
    assert sb.audit(early, **options).tests["horizon"].to_list() == [2, 2]
    monitor = sb.AuditMonitor(**options)
    monitor.update(early)
    monitor.update(later)
    assert_same(monitor.result(), sb.audit(frame, **options))
