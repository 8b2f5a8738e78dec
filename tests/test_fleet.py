"""The verdict on a whole fleet, and pooled learning."""

import json

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import COLUMN_FEATURES, KEYS, OWN_FEATURES, QUANTILES, assert_same, long, messy, rejected, run
from reference import bettors, fleet, ledger, scores
from scipy import stats

t = pl.col("t")
SHELF = sb.features.category("shelf", levels=4)


def faulty(series=40, dates=120):
    rng, shape = np.random.default_rng(0), (series, dates)
    promo, price, shelf = 1.0 * (rng.random(shape) < 0.3), rng.normal(size=shape), rng.integers(3, size=shape)
    y = np.where(rng.random(shape) < 0.03, np.nan, rng.poisson(20 + 4 * promo + price + 2 * (shelf == 1)))
    y[:, -1] = 20
    return {"y": y, "promo": promo, "price": price, "shelf": shelf}


def correlated(rng, fleets, size, dates, correlation, horizon):
    """Standard normal errors of perfect forecasts, with a shock that each fleet shares."""
    shocks = correlation**0.5 * rng.normal(size=(fleets, 1, dates + horizon))
    walk = (shocks + (1 - correlation) ** 0.5 * rng.normal(size=(fleets, size, dates + horizon))).cumsum(2)
    return ((walk[..., horizon:] - walk[..., :-horizon]) / horizon**0.5).reshape(-1, dates)


@pytest.mark.parametrize("horizon", [1, 4])
def test_the_reference(horizon):
    data = faulty()
    options = {"quantiles": {0.7: "q"}, "horizon": horizon, "features": ["promo", "price", SHELF]}
    alone, pooled = (sb.audit(long(**data, q=23), **options, pool=pool) for pool in (False, True))
    arguments = data["y"], 23, 0.7, horizon, [data["promo"], data["price"]], data["shelf"]
    path = fleet.log_e(*arguments, 4)
    expected = 40, 40 * 120, path[-1], np.exp(-path.max()), np.argmax(path >= np.log(20)), True
    assert alone.fleet.row(0) == pytest.approx(expected, rel=1e-9)
    assert pooled.fleet.equals(alone.fleet)
    for series, bets in enumerate(fleet.pooled_bets(*arguments)[:5]):
        score = scores.of_quantile(data["y"][series], np.full(120, 23.0), 0.7, 0, None)
        allowed = ledger.allowance(score.live, horizon)
        wealth = ledger.wealth(bets * bettors.damping(score, allowed, horizon), score, allowed, horizon)
        expected = np.log(0.6 * wealth + 0.4 * alone.paths([series])["log_e"].exp())
        np.testing.assert_allclose(pooled.paths([series])["log_e"], expected, atol=1e-4)


@pytest.mark.parametrize("horizon", [1, 7])
@pytest.mark.parametrize("correlation", [0, 0.3, 0.9])
def test_false_alarms(correlation, horizon):
    rng, fleets, size, dates = np.random.default_rng(horizon), 1000, 4, 400
    promo = (rng.random((fleets, dates)) < 0.3).repeat(size, 0)
    frame = long(
        y=correlated(rng, fleets, size, dates, correlation, horizon),
        promo=promo,
        **{"q0.5": 0, "q0.9": stats.norm.ppf(0.9)},
    )
    features = ["promo", sb.features.previous_hit()]
    result = sb.audit(
        frame.with_columns(zone=pl.col("id") // size), horizon=horizon, features=features, group="zone", pool=True
    )
    assert result.fleet["rejected_at"].is_not_null().mean() <= 0.05
    assert rejected(result) <= 0.05


@pytest.mark.parametrize("in_a_monitor", [False, True])
def test_days_with_no_sales_in_the_actuals_raise_no_alarm(in_a_monitor):
    frame = long(y=np.random.default_rng(0).poisson(0.5, (300, 60)), **{"q0.5": 0})
    sales = frame.filter(pl.col("y") > 0)["id", "t", "y"]
    monitor = sb.AuditMonitor(horizon=1, pool=True)
    for days in [[day] for day in range(60)] if in_a_monitor else [range(60)]:
        monitor.update(frame.drop("y").filter(t.is_in(days)), sales.filter(t.is_in(days)))
    assert monitor.result().fleet["p_value", "n"].row(0) == pytest.approx((1, 300 * 60))


def test_a_series_on_a_slower_calendar_takes_no_advice_from_after_its_origin():
    rng = np.random.default_rng(0)
    shock = rng.choice([-3.0, 3.0], 200).repeat(7)
    frame = long(
        y=shock + rng.normal(size=(60, 1400)),
        q=np.where(np.arange(1400) % 7, shock, 0) * (np.arange(60) < 30)[:, None],
        x=shock,
    )
    # The weekly series forecast a week ahead, and so know nothing of the shock that the daily ones have seen.
    frame = frame.filter((pl.col("id") < 30) | (t % 7 == 6))
    result = sb.audit(frame, quantiles={0.5: "q"}, horizon=1, features=[], pool=True)
    alone = sb.audit(frame, quantiles={0.5: "q"}, horizon=1, features=[])
    np.testing.assert_allclose(result.series["log_e"][30:].exp(), 0.6 + 0.4 * alone.series["log_e"][30:].exp())


@pytest.mark.parametrize("horizon", [1, 3])
def test_no_look_ahead(horizon):
    data, options = (
        faulty(),
        {"quantiles": {0.7: "q"}, "horizon": horizon, "features": ["promo", *OWN_FEATURES], "pool": True},
    )
    data["y"] += np.random.default_rng(0).normal(size=data["y"].shape)
    other = data["y"].copy()
    other[1:, 80 - horizon + 1 :] = 0
    first, second = (sb.audit(long(**data | {"y": y}, q=23), **options).paths([0])["log_e"] for y in (data["y"], other))
    assert first[:81].equals(second[:81])
    assert not first[81:83].equals(second[81:83])


@pytest.mark.parametrize(("opposite", "most"), [(False, 0.6), (True, 1.25)])
def test_pooling_pays_for_a_shared_fault_and_costs_little_otherwise(opposite, most):
    rng, shape = np.random.default_rng(0), (400, 900)
    promo, others = rng.random(shape) < 0.3, {f"x{number}": rng.normal(size=shape) for number in range(7)}
    sign = np.where(opposite & (np.arange(400) % 2 == 1), -1, 1)[:, None]
    frame = long(y=rng.normal(0.6 * sign * (promo - 0.3)), q=0, promo=promo, **others)
    results = (
        sb.audit(frame, quantiles={0.5: "q"}, horizon=1, features=["promo", *others], pool=pool)
        for pool in (False, True)
    )
    alone, pooled = (result.series["rejected_at"].fill_null(900).median() for result in results)
    assert pooled <= most * alone


@pytest.mark.parametrize("pool", [False, True])
def test_threads_lanes_order_and_whole_dates_change_nothing(pool, monkeypatch, tmp_path):
    frame = messy(0, series=300, steps=50, horizons=(1, 3), density=0.97).with_columns(zone=pl.col("id") % 2)
    frame = frame.with_columns(t + pl.col("id") % 4, y=pl.col("y").fill_nan(5))
    options = {
        **KEYS,
        "quantiles": QUANTILES,
        "horizon": "h",
        "features": COLUMN_FEATURES + OWN_FEATURES,
        "group": "zone",
        "pool": pool,
    }
    expected, tables = sb.audit(frame, **options), ("series", "tests", "fleet", "findings")
    sb.AuditMonitor(**options).save(tmp_path)
    for _, days in frame.sort("t").group_by(t // 9, maintain_order=True):
        (monitor := sb.load(tmp_path)).update(days)
        monitor.save(tmp_path)
    assert_same(monitor.result(), expected, tables)
    monkeypatch.setenv("SIDEBET_INSTRUCTIONS", "scalar")
    assert_same(sb.audit(frame.sample(fraction=1, shuffle=True, seed=0), **options, threads=1), expected, tables)


def test_counts_beyond_a_basket():
    frame = long(y=np.random.default_rng(0).normal(size=(9000, 3)), q=0)
    assert sb.audit(frame, quantiles={0.5: "q"}, horizon=1, threads=1).fleet["n"].item() == 27_000


def test_with_wait_a_date_stays_open_for_the_rest_of_the_fleet():
    frame, options = (
        long(**faulty(), q=23).with_columns(pl.col("y").fill_nan(20)),
        {"quantiles": {0.7: "q"}, "horizon": 1, "features": ["promo"]},
    )
    monitor = sb.AuditMonitor(**options, wait=1)
    monitor.update(frame.with_columns(y=pl.when(t < 100).then("y")))
    for day in range(100, 120):
        for half in 0, 1:
            monitor.update(actuals=frame.filter(t == day, pl.col("id") % 2 == half)["id", "t", "y"])
    assert monitor.result().fleet.equals(sb.audit(frame, **options).fleet)


def test_a_fault_that_no_series_shows_is_found_in_its_group_and_leads_the_summary():
    rng, shape = np.random.default_rng(0), (900, 60)
    promo, zone = rng.random(shape) < 0.3, np.array(["east", "north", "west"]).repeat(300)[:, None]
    frame = long(y=rng.normal(0.3 * promo * (zone == "north")), q=0, promo=promo)
    zones = pl.DataFrame({"id": range(900), "zone": zone.ravel()})
    result = sb.audit(frame, context=zones, quantiles={0.5: "q"}, horizon=1, features=["promo"], group="zone")
    assert not result.series["flagged"].any()
    assert result.fleet["zone", "series", "flagged"].rows() == [
        ("east", 300, False),
        ("north", 300, True),
        ("west", 300, False),
    ]
    first = result.findings.row(0, named=True)
    assert [first[name] for name in ("zone", "feature", "condition", "direction", "scope")] == [
        "north",
        "promo",
        "true",
        "too low",
        "fleet",
    ]
    assert first["low"] < stats.norm.cdf(-0.3) < first["high"]
    assert first["hit_rate"] == pytest.approx(stats.norm.cdf(-0.3), abs=0.02)
    assert "q is too low when promo is true" in str(result).splitlines()[3]
    assert "wrong in 1 of 3 groups: north" in str(result)
    assert "wrong across the fleet" in result._repr_html_()


def test_weights_rank_the_findings():
    rng, shape = np.random.default_rng(0), (40, 600)
    a, b, first = rng.random(shape) < 0.3, rng.random(shape) < 0.3, np.arange(40)[:, None]
    frame = long(
        y=rng.normal(1.5 * a * (first < 6) - 1.5 * b * (first > 36)), q=0, a=a, b=b, cost=np.where(first > 36, 10, 1)
    )
    options = {"quantiles": {0.5: "q"}, "horizon": 1, "features": ["a", "b"]}
    plain, weighed = (sb.audit(frame, **options, weight=weight).findings for weight in (None, "cost"))
    assert (plain["feature"][0], weighed["feature"][0]) == ("a", "b")
    assert plain["feature", "condition"].rows() == [("a", "true"), ("b", "true")]
    assert weighed["size"][0] == pytest.approx(10 * plain.filter(feature="b")["size"][0])


def test_groups_that_change_and_fleets_too_large(monkeypatch):
    frame, options = long(y=np.ones((2, 9)), q=0), {"quantiles": {0.5: "q"}, "horizon": 1}
    with pytest.raises(sb.InputError, match="'late' changes for id 0 at t 5"):
        sb.audit(frame.with_columns(late=t > 4), **options, group="late")
    (monitor := sb.AuditMonitor(**options, group="zone")).update(frame.filter(t < 5).with_columns(zone=1))
    with pytest.raises(sb.InputError, match="was in another before"):
        monitor.update(frame.with_columns(zone=2))
    with pytest.raises(sb.InputError, match="look-ahead"):
        sb.audit(frame, **options, group="y")
    monkeypatch.setattr(sb._update.fleet.calendar, "_MOST_WORDS", 50)
    result = sb.audit(frame, **options)
    assert "There is no fleet verdict" in str(result)
    for attempt in lambda: result.fleet, lambda: sb.audit(frame, **options, pool=True):
        with pytest.raises(sb.InputError, match="too many"):
            attempt()


def test_json_leaves_out_a_fleet_that_is_too_large(monkeypatch, tmp_path):
    long(y=np.zeros((2, 9)), **{"q0.5": 0}).write_parquet(tmp_path / "table.parquet")
    command = f"audit {tmp_path} --horizon 1 --format json"
    assert "fleet" in json.loads(run(command).stdout)
    monkeypatch.setattr(sb._update.fleet.calendar, "_MOST_WORDS", 50)
    output = json.loads(run(command).stdout)
    assert (len(output["series"]), "fleet" in output) == (2, False)
    assert "too many" in run(f"{command} --table fleet").stderr


def test_restarting_every_series_restarts_the_fleet_and_can_undo_a_mistyped_date():
    frame, options = long(y=np.full((3, 30), 1.5), q=0), {"quantiles": {0.5: "q"}, "horizon": 1}
    (monitor := sb.AuditMonitor(**options)).update(frame.with_columns(t=pl.when(t == 29).then(290).otherwise(t)))
    monitor.restart([0])
    assert monitor.result().fleet["flagged"].item()
    monitor.restart(forget=True)
    monitor.update(frame)
    assert_same(monitor.result(), sb.audit(frame, **options), ["series", "fleet"])


@pytest.mark.parametrize("ahead", [False, True])
def test_high_outcomes_that_come_late_raise_no_alarm(ahead):
    frame = long(y=np.random.default_rng(0).normal(size=(50, 70)), q=0.0)
    monitor, y = sb.AuditMonitor(quantiles={0.5: "q"}, horizon=1, features=[]), pl.col("y")
    if ahead:
        monitor.update(frame.with_columns(y=pl.lit(None, pl.Float64)))
    for _, day in frame.group_by("t", maintain_order=True):
        monitor.update(day.filter(y <= 1))
        monitor.update(day.filter(y > 1))
    assert monitor.result().fleet["rejected_at"].to_list() == [None]
    assert monitor.result().fleet.equals(sb.audit(frame, quantiles={0.5: "q"}, horizon=1, features=[]).fleet)


def test_the_summary_says_when_few_rows_count_towards_the_fleet():
    frame = long(y=np.random.default_rng(0).normal(size=(100, 40)), q=0.0)
    # Most series begin after the others have, so the origins of their only rows are not known.
    frame = frame.filter((pl.col("id") < 1) | (t == 39))
    assert "Only 39 of 139 rows count" in str(sb.audit(frame, quantiles={0.5: "q"}, horizon=1, features=[]))


def on_calendar(frame, calendar):
    """Times in seconds, from days."""
    series, seconds = pl.col("id"), t * 86_400
    if calendar == "some open on Sundays":
        return frame.filter((t % 7 < 6) | (series % 20 == 0)).with_columns(t=seconds)
    if calendar == "some at noon":
        return frame.with_columns(t=seconds + 43_200 * (series % 20 == 0))
    return frame.with_columns(t=seconds + pl.Series(np.random.default_rng(1).integers(86_400, size=frame.height)))


CALENDARS = ["some open on Sundays", "some at noon", "irregular"]


@pytest.mark.parametrize("calendar", CALENDARS)
def test_no_calendar_shuts_out_the_others_and_updates_agree(calendar):
    frame = on_calendar(long(y=np.random.default_rng(0).normal(0.3, size=(60, 100)), q=0.0), calendar)
    options = {"quantiles": {0.5: "q"}, "horizon": 1}
    batch = sb.audit(frame, **options).fleet
    assert batch["flagged"].item()
    assert batch["n"].item() > 0.95 * frame.height
    monitor = sb.AuditMonitor(**options)
    for _, rows in frame.sort("t").group_by(t // 1_000_000, maintain_order=True):
        monitor.update(rows)
    assert monitor.result().fleet.equals(batch)


@pytest.mark.parametrize("calendar", CALENDARS)
def test_false_alarms_on_mixed_calendars(calendar):
    # The series of a fleet move as one from day to day, whatever the hour at which each is stamped.
    y = correlated(np.random.default_rng(2), 200, 20, 100, 1, 1)
    frame = on_calendar(long(y=y, q=0.0), calendar).with_columns(zone=pl.col("id") // 20)
    result = sb.audit(frame, quantiles={0.5: "q"}, horizon=1, group="zone")
    assert result.fleet["rejected_at"].is_not_null().mean() <= 0.05


@pytest.mark.parametrize("horizon", [1, 3])
def test_intervals_match_the_reference_and_narrow_when_dates_agree(horizon):
    y = np.random.default_rng(0).normal(0.2, size=(1000, 100 * horizon))
    found = sb.audit(long(y=y, q=0.0), quantiles={0.5: "q"}, horizon=horizon, features=[]).findings.row(0, named=True)
    assert found["scope"] == "fleet"
    assert (found["low"], found["high"]) == pytest.approx(fleet.interval((y < 0).mean(0), horizon, 2))
    assert found["high"] - found["low"] < 0.18


@pytest.mark.parametrize("horizon", [1, 4])
def test_intervals_cover_the_rate(horizon):
    y = correlated(np.random.default_rng(3), 150, 5, 600, 0.8, horizon) + 1
    frame = long(y=y, q=0.0).with_columns(zone=pl.col("id") // 5)
    found = sb.audit(frame, quantiles={0.5: "q"}, horizon=horizon, features=[], group="zone", alpha=0.5).findings
    found = found.filter(scope="fleet")
    assert found.height > 140
    assert (found["low"] < stats.norm.cdf(-1)).all()
    assert (found["high"] > stats.norm.cdf(-1)).all()


def test_forecasts_that_await_their_outcomes_have_no_weight():
    is_past = np.arange(110) < 100
    y = np.where(is_past, np.random.default_rng(0).normal(1, size=(2, 110)), np.nan)
    frame = long(y=y, q=0.0, w=np.where(is_past, 1.0, 50.0))
    options = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1, "features": [], "weight": "w"}
    sizes = [sb.audit(rows, **options).findings["size"].item() for rows in (frame, frame.filter(pl.col("t") < 100))]
    assert sizes[0] == sizes[1] > 0
