"""What a monitor does with rows that its window cannot put right, and with series and models that come and go."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, skipped
from scipy.stats import norm
from sidebet._update import part
from test_feeds import FRAME, MEDIAN, TABLES, fed

t, y = pl.col("t"), pl.col("y")
RIGHT = long(y=np.random.default_rng(1).normal(size=(50, 150)), q=0.0)


def days(frame):
    return frame.partition_by("t", maintain_order=True)


@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize("first", ["forecasts", "actuals"])
def test_either_table_may_come_first_with_no_column_named(first, as_files, tmp_path):
    table = FRAME.select(unique_id=pl.format("00{}", "id"), ds=t.cast(pl.Date), sales=y, **{"q0.5": "q"})
    deliveries = {"forecasts": (table.drop("sales"),), "actuals": (None, table.drop("q0.5"))}
    sb.AuditMonitor(horizon=1).save(tmp_path / "state")
    for name in sorted(deliveries, key=lambda name: name != first):
        *nothing, rows = deliveries[name]
        if as_files:
            rows.write_csv(rows := tmp_path / f"{name}.csv")
        (monitor := sb.load(tmp_path / "state")).update(*nothing, rows)
        monitor.save(tmp_path / "state")
    assert_same(monitor.result(), sb.audit(table, outcome="sales", horizon=1))


@pytest.mark.parametrize(("options", "message"), [({}, "pass outcome="), ({"outcome": "unit"}, "did you mean 'units'")])
def test_an_outcome_that_is_not_recognised_is_not_waited_for(options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.AuditMonitor(quantiles={0.5: "q"}, horizon=1, **options).update(FRAME.rename({"y": "units"}))


def test_outcomes_wait_for_their_forecasts_and_are_counted_if_none_comes():
    monitor = fed(FRAME.filter(t < 10), (None, FRAME.drop("q")))
    assert skipped(monitor.result()) == {"outcome waiting for its forecast": 40}
    monitor.update(FRAME.filter(t > 10).drop("y"))
    assert_same(monitor.result(), sb.audit(FRAME.filter(t != 10), **MEDIAN), TABLES)
    assert skipped(monitor.result()) == {"outcome with no forecast": 2}


def test_a_model_that_comes_later_gets_the_outcomes_of_the_others(monkeypatch):
    monkeypatch.setattr(part, "MOST_SERIES", 7)
    first, second = (RIGHT.filter(t < 20).with_columns(model=pl.lit(name)) for name in "ab")
    second = second.filter(t >= 15)
    monitor = fed(first, second.drop("y"), model="model")
    assert_same(monitor.result(), sb.audit(pl.concat([first, second]), **MEDIAN, model="model"), [*TABLES, "fleet"])


def test_alarms_follow_their_series_when_a_new_model_joins_an_earlier_part(monkeypatch):
    monkeypatch.setattr(part, "MOST_SERIES", 2)
    frame = long(y=np.ones((5, 40)), q=0.0).with_columns(model=pl.lit("a"))
    monitor = fed(frame, model="model")
    monitor.announce()
    monitor.acknowledge([4])
    monitor.update(frame.filter(id=0).with_columns(model=pl.lit("b")))
    found = monitor.announce().drop_nulls("id").filter(pl.col("status") != "open")
    assert found["id", "model", "status"].rows() == [(0, "b", "new"), (4, "a", "acknowledged")]


@pytest.mark.parametrize("fault", ["late", "restated"])
def test_evidence_that_late_outcomes_could_explain_is_void(fault):
    monitor = fed()
    for start in range(0, 150, 30):
        month = RIGHT.filter(t.is_between(start, start + 29))
        monitor.update(month.filter(y < 0.5) if fault == "late" else month.with_columns(y - 1))
        monitor.update(RIGHT.filter(t < start))
    result = monitor.result()
    assert result.flagged_count == result.fleet["flagged"].sum() == monitor.announce().height == 0
    assert result.unjudged.filter(status="void").height > 40
    assert "The evidence about the fleet is void" in str(result)
    assert "Pass a longer window=" in str(result)
    late = (RIGHT.filter(t < 120)["y"] >= 0.5).sum()
    assert fault != "late" or 0.9 * late < skipped(result)["late"] <= late


def test_a_few_late_outcomes_do_not_hide_a_glaring_fault():
    frame = RIGHT.with_columns(y + 1)
    result = fed(frame.filter(t % 50 != 9), frame).result()
    assert skipped(result)["late"] == 150
    assert result.series["flagged"].all()
    assert result.fleet["flagged"].item()


@pytest.mark.parametrize("spacing", ["1d", "1w", "1mo", "business days"])
def test_a_history_that_is_fed_again_is_never_taken_for_late(spacing):
    times = pl.date_range(date(1970, 1, 1), date(2030, 1, 1), "1d" if " " in spacing else spacing, eager=True)
    times = times.filter(times.dt.weekday() < 6) if " " in spacing else times
    frame = long(y=np.random.default_rng(0).normal(size=(3, 600)), q=0.0)
    frame = frame.with_columns(t=times[frame["t"]]).sample(fraction=0.7, seed=0).sort("t")
    monitor = fed(*(rows for _, rows in frame.group_by(t.dt.year(), maintain_order=True)), frame)
    assert set(skipped(monitor.result())) == {"already seen", "already seen or late"}
    assert sum(skipped(monitor.result()).values()) == frame.height


def test_alarms_wait_as_long_as_revisions_have_taken():
    monitor, announced = fed(), set()
    for day in range(60):
        monitor.update(pl.concat([RIGHT.filter(t=day - 5), RIGHT.filter(t=day).with_columns(y - 3)]))
        announced |= set(monitor.announce()["id"]) if day >= 5 else set()
    assert len(announced) <= 3
    monitor.update(RIGHT.filter(t >= 55).with_columns(y + 3))
    assert monitor.announce().height == 51


@pytest.mark.parametrize("missing", ["tie", "zero"])
@pytest.mark.parametrize(("series", "far"), [(1, 400), (50, 7000)])
def test_a_mistyped_date_moves_no_clock(missing, series, far):
    ahead = RIGHT.filter(t < 60).drop("y")
    typo = RIGHT.filter(pl.col("id") < series, t=20).with_columns(t + far)
    monitor = fed(RIGHT.filter(t < 20), ahead, typo, *days(RIGHT.filter(t.is_between(20, 39))), missing=missing)
    assert_same(monitor.result(), sb.audit(RIGHT.filter(t < 40), **MEDIAN), [*TABLES, "fleet", "unjudged"])
    assert skipped(monitor.result())["dated far beyond all others, set aside"] == series
    assert monitor.feed.latest.item() == 39


def test_a_feed_that_takes_up_again_after_a_long_pause_is_not_set_aside():
    frame = RIGHT.filter(t < 21).with_columns(t + 200 * (t == 20))
    assert_same(fed(*days(frame)).result(), sb.audit(frame, **MEDIAN))


def test_state_stays_bounded_when_outcomes_stop_or_most_series_fall_silent():
    frame = long(y=np.zeros((5, 900)), q=0.5).with_columns(y=pl.when((pl.col("id") == 0) | (t < 10)).then("y"))
    monitor = fed(*(rows for _, rows in frame.group_by(t // 100, maintain_order=True)))
    assert monitor._state.parts[0].window().height <= 64 + 4 * (64 + 256)
    counts = skipped(monitor.result())
    assert counts["expired without an outcome"] + counts["pending"] == 4 * 890


def test_zeros_of_a_day_whose_sales_come_in_several_files():
    sales = long(y=np.random.default_rng(0).poisson(0.5, (20, 40)), q=0.0)
    monitor = fed(sales.drop("y"), missing="zero")
    for day in days(sales.filter(y > 0).sort("t")):
        for _, region in day.group_by(pl.col("id") % 2):
            monitor.update(actuals=region.drop("q"))
    batch = sb.audit(sales.drop("y"), sales.filter(y > 0).drop("q"), **MEDIAN, missing="zero")
    assert_same(monitor.result(), batch, [*TABLES, "fleet", "skipped"])


@pytest.mark.parametrize("keys", [{"horizon": "h"}, {"origin": "cutoff"}])
def test_a_restart_keeps_the_forecasts_that_were_issued_since_the_last_outcome(keys):
    frame = pl.concat(FRAME.with_columns(h=h, cutoff=t - h) for h in (1, 2, 3))
    options = {**KEYS, "quantiles": {0.5: "q"}, **keys}
    monitor = sb.AuditMonitor(**options)
    monitor.update(frame.filter(pl.col("cutoff") <= 19).drop("y"), FRAME.filter(t <= 19).drop("q"))
    monitor.restart()
    assert skipped(monitor.result())["pending"] == 6
    monitor.update(frame.filter(pl.col("cutoff") > 19).drop("y"), FRAME.drop("q"))
    assert_same(monitor.result(), sb.audit(frame.filter(pl.col("cutoff") >= 19), **options), TABLES)


def test_a_retired_series_keeps_its_verdict_and_takes_no_more():
    frame = long(y=np.ones((2, 60)), q=0.0)
    monitor = fed(frame.filter(t < 33).with_columns(y=pl.when(t < 30).then("y")))
    assert monitor.retire([1]) == 1
    monitor.update(frame.filter(t >= 30))
    kept = frame.filter((pl.col("id") == 0) | (t < 30))
    assert_same(monitor.result(), sb.audit(kept, **MEDIAN), [*TABLES, "fleet"])
    assert skipped(monitor.result()) == {"of a retired series": 33}
    assert (monitor.result().unjudged.height, monitor.feed.expected) == (0, 1)
    monitor.restart([1])
    monitor.update(frame)
    assert monitor.result().series["n"].to_list() == [60, 30]


def test_a_model_with_columns_of_its_own_may_join_at_any_time(tmp_path):
    frame = RIGHT.drop("q").with_columns(**{"a_q0.5": 0.0, "b_q0.5": 1.0})
    monitor = sb.AuditMonitor(horizon=1)
    monitor.update(frame.filter(t < 50).drop("b_q0.5"))
    for rows in frame.filter(t.is_between(50, 51)), frame.filter(t > 51):
        monitor.update(rows)
        monitor.save(tmp_path)
        monitor = sb.load(tmp_path)
    batch = sb.audit(frame.with_columns(pl.when(t >= 50).then("b_q0.5")), horizon=1)
    assert_same(monitor.result(), batch, TABLES)
    assert monitor.result().fleet["model", "n", "flagged"].rows() == [("a", 7500, False), ("b", 5000, True)]


def test_horizons_and_levels_that_appear_within_the_first_window_are_as_in_a_batch():
    frame = pl.concat([FRAME.with_columns(h=1), FRAME.filter(t > 3).with_columns(h=2)]).rename({"q": "q0.5"})
    frame = frame.with_columns(pl.when(t > 5).then(1.3).alias("q0.9")).sort("t")
    monitor = sb.AuditMonitor(horizon="h")
    for day in days(frame):
        monitor.update(day if day["t"][0] > 5 else day.drop("q0.9"))
    assert_same(monitor.result(), sb.audit(frame, horizon="h"), [*TABLES, "fleet"])


def test_a_comparison_sets_a_new_horizon_aside_until_it_is_restarted():
    frame = pl.concat([FRAME.with_columns(h=1), FRAME.filter(t >= 20).with_columns(h=2)]).with_columns(new=0.5)
    options = {**KEYS, "champion": "q", "challenger": "new", "quantile": 0.5, "horizon": "h"}
    monitor = sb.CompareMonitor(**options)
    for rows in frame.filter(t < 20), frame.filter(t.is_between(20, 24)):
        monitor.update(rows)
    assert_same(monitor.result(), sb.compare(frame.filter(t < 25, h=1), **options), ["series"])
    assert skipped(monitor.result()) == {"at a horizon that is new since the test began": 10}
    assert "restart every series" in str(monitor.result())
    monitor.restart()
    monitor.update(frame.filter(t >= 25))
    assert monitor.result().losses["horizon", "n"].rows() == [(1, 5), (2, 5)] * 2


def test_a_hub_replayed_vintage_by_vintage_gives_the_batch_on_its_final_data():
    rng, levels = np.random.default_rng(0), np.array([0.1, 0.5, 0.9])
    walks = rng.normal(size=(10, 50)).cumsum(1)
    saturdays = np.datetime64("2024-01-06") + np.timedelta64(7, "D") * np.arange(50)
    place, week, ahead, level = (axis.ravel() for axis in np.meshgrid(range(10), range(1, 46), range(4), levels))
    value = walks[place, week - 1] + 0.5 * norm.ppf(level) * (ahead + 1) ** 0.5
    forecasts = pl.DataFrame(
        {"reference_date": saturdays[week], "horizon": ahead, "target_end_date": saturdays[week + ahead]}
    )
    forecasts = forecasts.with_columns(
        location=place, output_type=pl.lit("quantile"), output_type_id=level, value=value
    )
    final = long(oracle_value=walks).select(
        "oracle_value", location="id", target_end_date=pl.Series(np.tile(saturdays, 10))
    )
    monitor = sb.AuditMonitor()
    for today in [*saturdays[1:].tolist(), saturdays[-1].item() + timedelta(weeks=3)]:
        age = (today - pl.col("target_end_date")).dt.total_days() // 7
        vintage = final.filter(age > 0).with_columns(pl.col("oracle_value") - (3 - age).clip(0))
        monitor.update(forecasts.filter(reference_date=today), vintage)
    assert_same(monitor.result(), sb.audit(forecasts, final), [*TABLES, "fleet", "findings"])


def test_actuals_that_came_first_fill_the_blanks_of_forecasts_that_bring_later_outcomes():
    monitor = sb.AuditMonitor(**MEDIAN)
    monitor.update(actuals=RIGHT.filter(t < 145).select("id", "t", y=y + 5))
    monitor.update(actuals=RIGHT.filter(t < 140).drop("q"))
    monitor.update(RIGHT.with_columns(y=pl.when(t >= 140).then(y)))
    assert_same(monitor.result(), sb.audit(RIGHT, **MEDIAN))


class Stream:
    """It can be read once, as an Arrow reader can."""

    def __init__(self, frame):
        self.frame = frame

    def __arrow_c_stream__(self, requested_schema=None):
        frame, self.frame = self.frame, self.frame.clear()
        return frame.__arrow_c_stream__()


def test_a_stream_is_read_once_while_the_outcome_has_no_name_yet():
    options = {name: value for name, value in MEDIAN.items() if name != "outcome"}
    monitor = sb.AuditMonitor(**options)
    monitor.update(RIGHT.filter(t < 5).drop("y"))
    monitor.update(Stream(RIGHT))
    assert_same(monitor.result(), sb.audit(RIGHT, **MEDIAN), ["series"])


def test_later_actuals_leave_a_retired_series_as_it_was():
    monitor = sb.AuditMonitor(**MEDIAN)
    monitor.update(RIGHT)
    monitor.retire(0)
    before = monitor.result()
    monitor.update(actuals=RIGHT.filter(t > 145, id=0).select("id", "t", y=9.0))
    assert_same(monitor.result(), before, ["series"])
    assert skipped(monitor.result()) == {"of a retired series": 4}


def test_actuals_sent_again_do_not_wait_for_forecasts_because_another_group_is_young():
    rows = RIGHT.with_columns(is_young=pl.col("id") == 0).filter(~pl.col("is_young") | (t > 146))
    monitor = sb.AuditMonitor(**MEDIAN, group="is_young")
    monitor.update(rows)
    monitor.update(actuals=rows["id", "t", "y"])
    assert skipped(monitor.result()) == {}


def test_the_series_to_keep_may_come_from_a_generator_but_not_from_a_frame():
    monitor = sb.AuditMonitor(**MEDIAN, keep_paths=(key for key in (0, 1)))
    for half in RIGHT.filter(t < 75), RIGHT.filter(t >= 75):
        monitor.update(half)
    assert monitor.result().paths([0, 1]).height == 300
    with pytest.raises(sb.InputError, match="keep_paths takes a list of keys"):
        sb.AuditMonitor(**MEDIAN, keep_paths=RIGHT[["id"]])


def test_an_observed_weight_that_is_text_is_refused_at_once():
    monitor = sb.AuditMonitor(**MEDIAN, weight="w")
    for time in range(3):
        monitor.observe(id=0, t=time, y=0.5, q=0.0, w=1.0)
    with pytest.raises(sb.InputError, match="'w'"):
        monitor.observe(id=0, t=3, y=0.5, q=0.0, w="2")
    assert monitor.result().series["n"].item() == 3


def test_weights_count_no_row_twice_and_none_from_before_a_restart():
    rows = RIGHT.with_columns(y=y + 2, w=pl.when(t < 75).then(100.0).otherwise(1.0))
    options = {**MEDIAN, "weight": "w"}
    repeated = pl.concat([rows, rows.filter(t < 75)])
    assert_same(sb.audit(repeated, **options), sb.audit(rows, **options), ["findings"])
    monitor = sb.AuditMonitor(**options)
    monitor.update(rows.filter(t < 75))
    monitor.restart()
    monitor.update(rows.filter(t >= 75))
    sizes = [result.findings["size"][0] for result in (monitor.result(), sb.audit(rows.filter(t >= 75), **options))]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)
