"""However a table is fed to a monitor, the result is that of one batch."""

import tempfile
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import COLUMN_FEATURES, KEYS, OWN_FEATURES, QUANTILES, assert_same, long, messy, skipped
from sidebet._base.engine import Rule
from sidebet._update import part, records

TABLES = "series", "tests", "features"
MEDIAN = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1}
FRAME = long(y=np.random.default_rng(0).normal(0.5, size=(2, 30)), q=0.0)
t = pl.col("t")
KINDS = {
    "audit": (
        sb.audit,
        sb.AuditMonitor,
        {"quantiles": QUANTILES, "features": COLUMN_FEATURES + OWN_FEATURES[:1], "exclude": "closed", "run_length": 30},
        (*TABLES, "changes", "fleet", "fleet_changes"),
    ),
    "pooled": (
        sb.audit,
        sb.AuditMonitor,
        {"quantiles": QUANTILES, "features": ["price", "promo"], "pool": True, "group": "zone", "weight": "shelf"},
        (*TABLES, "fleet", "findings"),
    ),
    "compare": (
        sb.compare,
        sb.CompareMonitor,
        {"champion": "q0.1", "challenger": "q0.5", "quantile": 0.5},
        ("series", "fleet"),
    ),
    "confirm": (
        sb.confirm,
        sb.ConfirmMonitor,
        {
            "source": sb.sources.Normal("q0.5", 3),
            "run_length": 30,
            "correction": sb.corrections.Mixture(
                [sb.corrections.MeanShift(2), sb.corrections.LearnedShift(along="promo")]
            ),
        },
        ("series", "components", "crossings", "changes"),
    ),
}


def deliveries(rng, frame, lateness):
    """Deal a table into forecasts and actuals that come early, late, split, repeated and restated, as they arrive."""
    forecasts = frame.drop("y").with_columns(due=t + rng.integers(-6, lateness + 1, frame.height))
    actuals = frame["id", "t", "y"].unique(maintain_order=True)
    actuals = actuals.with_columns(due=t + rng.integers(0, lateness + 1, actuals.height))
    drafts = [
        forecasts.sample(fraction=0.2, seed=1).with_columns(pl.col("q0.5") + 1, pl.col("due") - 0.5),
        actuals.sample(fraction=0.3, seed=2).with_columns(pl.col("y") - 2, pl.col("due") - 0.5),
    ]
    found = []
    for rows in *drafts, forecasts, actuals:
        rows = rows.with_columns(region_file=rng.integers(0, 2, rows.height))
        for (due, _), own in rows.group_by("due", "region_file", maintain_order=True):
            own = own.drop("due", "region_file").sample(fraction=1, shuffle=True, seed=3)
            delivery = (None, own) if "y" in own else (own,)
            found += [(due, rng.random(), delivery)] * (1 + (rng.random() < 0.1))
    return [delivery for *_, delivery in sorted(found, key=lambda one: one[:2])]


@settings(max_examples=10)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(list(KINDS)),
    horizons=st.sampled_from([(1,), (3,), (1, 2, 5)]),
    lateness=st.integers(0, 3),
    on_disk=st.booleans(),
)
def test_any_deliveries_within_the_window_end_at_the_batch(seed, kind, horizons, lateness, on_disk):
    rng, (whole, make, options, tables) = np.random.default_rng(seed), KINDS[kind]
    frame = messy(seed, series=20, steps=20, horizons=horizons)
    frame = frame.with_columns(t + pl.col("id") % 3, zone=pl.col("id") % 2, region=pl.col("region").fill_null("none"))
    options = {**KEYS, **options, "horizon": "h"}
    monitor = make(**options, horizons=horizons, window=lateness + 2)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        if on_disk:
            patch.setattr(records, "_BUCKET_BYTES", 1)
            patch.setattr(records, "MOST_IN_MEMORY", 0)
            patch.setattr(part, "MOST_SERIES", 17)
        for delivery in deliveries(rng, frame, lateness):
            monitor.update(*delivery)
            if rng.random() < 0.1:
                monitor.save(folder)
                monitor = sb.load(folder)
        assert monitor._state.is_fixed
        assert_same(monitor.result(), whole(frame, **options), tables)
        assert not {"late", "restated after it was used"} & set(skipped(monitor.result()))


def fed(*batches, **options):
    monitor = sb.AuditMonitor(**MEDIAN, **options)
    for batch in batches:
        monitor.update(*batch if isinstance(batch, tuple) else [batch])
    return monitor


def test_yesterdays_file_fed_twice():
    result = fed(FRAME, FRAME.filter(t=29)).result()
    assert_same(result, sb.audit(FRAME, **MEDIAN), TABLES)
    assert skipped(result) == {"already seen": 2}


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("time", [21, 22])
def test_an_outcome_may_be_restated_until_it_leaves_the_window(apart, time):
    restated = FRAME.with_columns(y=pl.when(t == time).then(9.0).otherwise("y"))
    again = (None, restated.drop("q")) if apart else restated.filter(t=time)
    result = fed(FRAME, again, again).result()
    assert_same(result, sb.audit(restated if time == 22 else FRAME, **MEDIAN), TABLES)
    reasons = {"restated after it was used": 2} if time == 21 else {} if apart else {"replaced by a later version": 2}
    assert skipped(result) == reasons | ({} if apart else {"already seen": 2})
    assert ("Pass a longer window=" in str(result)) == (time == 21)


@pytest.mark.parametrize("announced", [False, True])
@pytest.mark.parametrize(
    ("options", "is_in_time"), [({"window": 0}, False), ({"window": 0, "wait": 2}, True), ({}, True)]
)
def test_tuesday_after_wednesday_and_thursday(announced, options, is_in_time):
    early = [FRAME.with_columns(y=None)] * announced + [FRAME.filter(t < 20), FRAME.filter(t=21), FRAME.filter(t=22)]
    monitor = fed(*early, FRAME.filter(t=20), FRAME.filter(t > 22), **options)
    holed = FRAME.with_columns(y=pl.when(t != 20).then("y")) if announced else FRAME.filter(t != 20)
    assert_same(monitor.result(), sb.audit(FRAME if is_in_time else holed, **MEDIAN), TABLES)
    assert skipped(monitor.result()).get("late") == (None if is_in_time else 2)


def test_the_default_window_covers_a_long_weekend_of_hours():
    frame = long(y=np.random.default_rng(0).normal(size=(2, 300)), q=0.0)
    frame = frame.with_columns(t=datetime(2024, 1, 1) + pl.duration(hours="t"))
    is_friday = t.is_between(datetime(2024, 1, 9, 12), datetime(2024, 1, 9, 23))
    assert_same(fed(frame.filter(~is_friday), frame.filter(is_friday)).result(), sb.audit(frame, **MEDIAN))


def test_a_held_outcome_that_could_never_be_played_is_refused_at_once():
    monitor = sb.ConfirmMonitor(source=sb.sources.Poisson(1), correction=sb.corrections.MeanShift(1), wait=5)
    with pytest.raises(sb.InputError, match="'y'"):
        monitor.update(long(y=[1, np.inf]))


def test_series_appear_and_go_stale():
    monitor = fed(FRAME.filter(t < 10, id=1), FRAME.filter(id=0))
    assert monitor.result().unjudged.rows() == [(1, "stale", 10, 9)]


def test_ctrl_c_changes_nothing(monkeypatch):
    monkeypatch.setattr(records, "_BUCKET_BYTES", 1)
    frame = long(y=np.random.default_rng(0).normal(size=(40, 20)), q=0.0)
    monitor, update, calls = fed(frame.filter(t < 10)), Rule.update_and_survey, iter([None, KeyboardInterrupt])

    def interrupted(*arguments):
        if next(calls, None):
            raise KeyboardInterrupt
        return update(*arguments)

    monkeypatch.setattr(Rule, "update_and_survey", interrupted)
    with pytest.raises(KeyboardInterrupt):
        monitor.update(frame.filter(t >= 10))
    assert_same(monitor.result(), sb.audit(frame.filter(t < 10), **MEDIAN))
    monitor.update(frame.filter(t >= 10))
    assert_same(monitor.result(), sb.audit(frame, **MEDIAN))


def test_paths_are_kept_for_the_series_named(tmp_path):
    fed(FRAME.filter(t < 9), keep_paths=[1]).save(tmp_path)
    (monitor := sb.load(tmp_path)).update(FRAME)
    assert monitor.result().paths([1], of="tests").equals(sb.audit(FRAME, **MEDIAN).paths([1], of="tests"))
    with pytest.raises(sb.InputError, match="keep_paths="):
        monitor.result().paths([0])


@pytest.mark.parametrize("start", [0, date(2024, 1, 1), datetime(2024, 1, 1, 6)])
@pytest.mark.parametrize("kind", ["audit", "confirm"])
@pytest.mark.parametrize("horizon", [1, 3])
def test_one_row_at_a_time(start, kind, horizon, monkeypatch):
    whole, make, options, tables = KINDS[kind]
    frame = messy(3, series=2, steps=330, density=1).sort("t", "id")
    if start:
        frame = frame.with_columns(t=pl.Series([start + timedelta(day) for day in frame["t"]]))
        options = options | ({"features": [*options["features"], sb.features.weekday()]} if kind == "audit" else {})
    frame = frame.with_columns(pl.col("region").fill_null("none"))
    options = {**KEYS, **options, "horizon": horizon}
    monitor, expected, slow = make(**options), whole(frame, **options), []
    monkeypatch.setattr(monitor, "update", lambda row, update=monitor.update: slow.append(update(row)))
    found = pl.Series([monitor.observe(**row) for row in frame.iter_rows(named=True)])
    assert_same(monitor.result(), expected, (*tables, "skipped"))
    known = frame.with_columns(found=found).drop_nans("y").join(expected.paths([0, 1]), ["id", "t"])
    assert known["found"].equals(known["log_e"])
    assert len(slow) < 0.15 * frame.height
    monitor.update(frame.drop_nans("y").filter(id=0).tail(1))
    assert skipped(monitor.result())["already seen"] == 1


def test_a_bad_or_old_row_among_single_ones_changes_nothing():
    options = {"source": sb.sources.Normal(0, "sd"), "correction": sb.corrections.MeanShift(0.5)}
    frame, monitor = long(y=np.random.default_rng(0).normal(size=600), sd=1.0).drop("id"), sb.ConfirmMonitor(**options)
    for row in frame.iter_rows(named=True):
        if row["t"] in (3, 500):
            with pytest.raises(sb.InputError, match="column 'sd'"):
                monitor.observe(**row | {"sd": -1.0})
            with pytest.raises(sb.InputError, match="one plain value"):
                monitor.observe(**row | {"y": 10**40})
            monitor.observe(**frame.row(row["t"] - 1, named=True))
        monitor.observe(**row)
    assert_same(monitor.result(), sb.confirm(frame, **options), ["series"])
    assert skipped(monitor.result()) == {"already seen": 2}


def test_a_single_float32_still_ties():
    monitor = sb.AuditMonitor(quantiles={0.5: "q"}, horizon=1)
    for step in range(3):
        monitor.observe(t=step, y=0.7, q=np.float32(0.7))
    assert monitor.result().tests["tie_rate"].item() == 1


def test_alarms_are_new_once_and_can_be_acknowledged():
    frame = long(y=np.array([[1], [1], [0]]) * np.ones(90), q=0)
    monitor = fed(frame.filter(t < 50), run_length=1e4)

    def statuses():
        return monitor.announce().drop_nulls("id")["id", "alarm", "status"].rows()

    assert statuses() == [(id, alarm, "new") for alarm in ("flagged", "change") for id in (0, 1)]
    assert monitor.acknowledge([1]) == 2
    assert statuses() == [
        (0, "flagged", "open"),
        (0, "change", "open"),
        (1, "flagged", "acknowledged"),
        (1, "change", "acknowledged"),
    ]
    monitor.update(frame)
    assert statuses() == [
        (1, "change", "new"),
        (0, "flagged", "open"),
        (0, "change", "open"),
        (1, "flagged", "acknowledged"),
    ]
    with pytest.raises(sb.InputError, match="no series has"):
        monitor.acknowledge([7])


def test_a_restart_begins_a_new_test_on_later_rows_alone():
    frame = long(y=np.random.default_rng(0).normal(2, size=(2, 60)), q=0.0)
    monitor = fed(frame.filter(t < 33).with_columns(y=pl.when(t < 30).then("y")), keep_paths=True)
    assert monitor.announce()["id"].to_list() == [None, 0, 1]
    assert monitor.restart([1]) == 1
    assert skipped(monitor.result()) == {"pending": 6, "dropped by a restart": 8}
    assert monitor.announce()["id"].to_list() == [None, 0]
    monitor.update(frame)
    expected = sb.audit(frame.filter((pl.col("id") == 0) | (t >= 30)), **MEDIAN)
    assert_same(monitor.result(), expected, TABLES)
    assert monitor.result().paths([1]).equals(expected.paths([1]))
    assert monitor.announce()["id", "status"].rows() == [(1, "new"), (None, "open"), (0, "open")]


@pytest.mark.parametrize("in_rows", [False, True])
def test_one_model_can_be_restarted(in_rows):
    frame = FRAME.with_columns(**{"a_q0.5": 0, "b_q0.5": 1}).drop("q")
    if in_rows:
        frame = pl.concat(FRAME.rename({"q": "q0.5"}).with_columns(model=pl.lit(name)) for name in "ab")
    (monitor := sb.AuditMonitor(horizon=1)).update(frame.filter(t < 20))
    monitor.restart(model="b")
    monitor.update(frame)
    assert monitor.result().series["model", "n"].rows() == [("a", 30), ("a", 30), ("b", 10), ("b", 10)]


def test_later_forecasts_need_no_outcome_column():
    (monitor := sb.AuditMonitor(**MEDIAN)).update(FRAME.filter(t < 10))
    monitor.update(FRAME.filter(t >= 10).drop("y"))
    monitor.update(actuals=FRAME.filter(t >= 10).drop("q"))
    assert_same(monitor.result(), sb.audit(FRAME, **MEDIAN), TABLES)


def test_a_day_whose_file_has_only_a_header(tmp_path):
    monitor = sb.AuditMonitor(**MEDIAN)
    for day in FRAME.filter(t < 10), FRAME.clear(), FRAME.filter(t >= 10):
        day.write_csv(tmp_path / "day.csv")
        monitor.update(tmp_path / "day.csv")
    assert monitor.result().series["log_e"].equals(sb.audit(FRAME, **MEDIAN).series["log_e"])


def test_one_declared_horizon_with_an_origin():
    options, frame = {**KEYS, "quantiles": {0.5: "q"}, "origin": "cutoff"}, FRAME.with_columns(cutoff=t - 3)
    monitor = sb.AuditMonitor(**options, horizons=[3])
    for _, day in frame.group_by("t", maintain_order=True):
        monitor.update(day)
    assert_same(monitor.result(), sb.audit(frame, **options), TABLES)
