"""Audit, propose a repair, and test it on later rows."""

import json
import re
from datetime import date

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, run
from scipy.stats import norm

SALES = sb.simulate.retail(series=30).select(pl.exclude("^oracle.*$")).rename(lambda name: name.removeprefix("blind_"))
CUT = date(2023, 12, 31)
EARLY, LATE = SALES.filter(pl.col("date") <= CUT), SALES.filter(pl.col("date") > CUT)
OPTIONS = {"outcome": "sales", "horizon": 1, "features": ["promo", "log_price", sb.features.weekday()]}
FORECASTS = ["q0.1", "q0.5", "q0.9"]


@pytest.fixture(scope="module")
def repair():
    return sb.audit(EARLY, **OPTIONS).propose()


def proposed(frame, **options):
    return sb.audit(frame, **{**KEYS, "quantiles": {0.9: "q"}, "horizon": 1, "features": [], **options}).propose()


def test_the_repair_wins_on_later_rows(repair):
    assert repair.last_time == "2023-12-31"
    assert set(repair.features) >= {"promo", "log_price", "weekday"}
    assert len(str(repair).splitlines()) <= 13
    assert re.search(r"when promo is true \(saves [\d.]+\)", str(repair))
    result = sb.compare(LATE, challenger=repair)
    assert result.series["flagged"].sum() >= 27
    assert result.fleet["preferred"].item() == "challenger"
    oracle = sb.compare(
        sb.simulate.retail(series=30), outcome="sales", horizon=1, champion="blind", challenger="oracle"
    )
    assert result.fleet["loss_difference"].item() > 0.9 * oracle.fleet["loss_difference"].item()


def test_applying_it(repair):
    later = LATE.drop("sales").sample(fraction=1, shuffle=True, seed=0).with_columns(note=1)
    found = repair.apply(later)
    assert found.drop(FORECASTS).equals(later.drop(FORECASTS))
    assert found.columns == later.columns
    assert found.head(5).equals(repair.apply(later.head(5)))
    assert repair.apply(later.drop("promo"), later["store", "date", "promo"]).equals(found.drop("promo"))
    assert (found[FORECASTS].to_numpy() % 1 == 0).all()
    new = {level: f"q{level}_right" for level in (0.1, 0.5, 0.9)}
    both = LATE.join(found, ["store", "date"])
    by_hand = sb.compare(both, outcome="sales", horizon=1, champion=repair.forecasts, challenger=new)
    assert_same(by_hand, sb.compare(LATE, challenger=repair), ["series", "losses"])


def test_quantiles_stay_in_order_and_missing_ones_stay_missing(repair):
    odd = LATE.head(4).with_columns(
        pl.Series("q0.1", [50, 50, None, 50]), pl.Series("q0.5", [50, None, 60, 9]), pl.Series("q0.9", [50, 50, 10, 1])
    )
    found = repair.apply(odd.with_columns(store=999, log_price=pl.Series([None, np.inf, 1e300, 0])))[FORECASTS]
    assert found.select(pl.all().is_null()).equals(odd.select(pl.col(FORECASTS).is_null()))
    for row in found.rows():
        assert (known := [value for value in row if value is not None]) == sorted(known)


def test_levels_that_were_not_audited_stay_in_order():
    found = sb.audit(EARLY, **OPTIONS, quantiles=[0.5]).propose().apply(LATE)
    assert (np.diff(found[FORECASTS].to_numpy()) >= 0).all()
    assert 0 < (found["q0.9"] != LATE["q0.9"]).mean() < 0.3


def test_labels_in_another_spelling():
    day = pl.col("promo") + 7
    repair = sb.audit(
        EARLY.with_columns(day=day), **OPTIONS | {"features": [sb.features.category("day"), "saturday"]}
    ).propose()
    expected = repair.apply(LATE.with_columns(day=day))[FORECASTS]
    assert repair.apply(LATE.with_columns(day=day.cast(pl.Float64).cast(pl.String)))[FORECASTS].equals(expected)
    for later, message in [
        (LATE.with_columns(day=pl.col("date").dt.strftime("%A")), "has none of them"),
        (LATE.with_columns(day=day, saturday=2 * pl.col("saturday")), "as true or false"),
    ]:
        with pytest.raises(sb.InputError, match=message):
            repair.apply(later)


def test_it_is_not_tested_on_rows_that_it_saw(repair):
    overlapping = SALES.filter(pl.col("date") >= CUT)
    for use in (
        lambda: sb.compare(overlapping, challenger=repair),
        lambda: sb.compare(overlapping.cast({"date": pl.Datetime("ns")}), challenger=repair),
        lambda: sb.CompareMonitor(challenger=repair).update(overlapping),
        lambda: repair.apply(overlapping),
    ):
        with pytest.raises(sb.InputError, match=r"saw outcomes up to 2023-12-31.*leave out the 30 rows"):
            use()
    assert repair.apply(EARLY, seen=True).height == EARLY.height


def test_json_and_saved_state(repair, tmp_path):
    assert sb.Repair.from_json(repair.to_json()) == repair
    sb.CompareMonitor(challenger=repair).save(tmp_path)
    for _, month in LATE.group_by(pl.col("date").dt.quarter(), maintain_order=True):
        (monitor := sb.load(tmp_path, challenger=repair)).update(month)
        monitor.save(tmp_path)
    assert_same(monitor.result(), sb.compare(LATE, challenger=repair), ["series", "losses", "fleet"])
    wrong = repair.to_json().replace('"feature": "promo"', '"feature": "other"')
    for text in "", "[]", "{}", wrong, json.dumps(json.loads(repair.to_json()) | {"repair": 1}):
        with pytest.raises(sb.InputError):
            sb.Repair.from_json(text)


def test_a_monitor_needs_rows_to_fit_on_and_remembers_all_it_saw(repair):
    (monitor := sb.AuditMonitor(**OPTIONS)).update(EARLY)
    with pytest.raises(sb.InputError, match="kept no rows"):
        monitor.result().propose()
    assert monitor.result().propose(EARLY) == repair
    assert monitor.result().propose(EARLY.filter(pl.col("date") < date(2023, 7, 1))).last_time == "2023-12-31"
    assert monitor.result().propose(SALES).last_time == "2024-12-31"


def test_only_the_series_at_fault_are_changed_each_its_own_way():
    bias = np.select([np.arange(60) < 5, np.arange(60) < 9], [1.0, -1.0])[:, None]
    frame = long(y=np.random.default_rng(0).normal(bias, size=(60, 1000)) - 20, q=norm.ppf(0.9) - 20)
    moved = proposed(frame).apply(frame, seen=True)["q"].to_numpy().reshape(60, -1) - frame["q"][0]
    # Each size is a 0.9 quantile of 1,000 rows, with a standard error of 0.054.
    np.testing.assert_allclose(moved[:9], bias[:9] + 0 * moved[:9], atol=0.16)
    assert not moved[9:].any()


def test_groups_horizons_and_excluded_rows():
    y, level = np.random.default_rng(0).normal(size=(2, 40, 400))
    level = 100 + 5 * level
    frame = pl.concat(
        long(y=y + level, q=level + norm.ppf(0.9) - (h == 3) * (np.arange(40) < 20)[:, None], h=h, level=level)
        for h in (1, 3)
    )
    frame = frame.with_columns(zone=pl.col("id") // 20, shut=pl.col("t") % 9 == 0, cutoff=pl.col("t") - pl.col("h"))
    for timing in {"horizon": "h"}, {"horizon": None, "origin": "cutoff"}:
        repair = proposed(frame, **timing, group="zone", exclude="shut")
        assert "at horizon 3 in 1 group of zone" in str(repair)
        expected = np.where(frame["shut"], frame["q"], frame["level"] + norm.ppf(0.9))
        np.testing.assert_allclose(repair.apply(frame, seen=True)["q"], expected, atol=0.1)


def test_one_model_of_a_long_table():
    table = sb.simulate.retail(series=10).unpivot(index=["store", "date", "sales", "promo", "saturday", "log_price"])
    parts = pl.col("variable").str.split("_q").list
    table = table.with_columns(model=parts.first(), quantile=parts.last().cast(pl.Float64)).drop("variable")
    repair = sb.audit(table.filter(pl.col("date") <= CUT), **OPTIONS).propose()
    later = table.filter(pl.col("date") > CUT)
    assert (repair.model, repair.apply(later).height) == ("blind", later.height // 6)
    assert sb.compare(later, challenger=repair).series["flagged"].all()


def test_what_cannot_be_repaired():
    with pytest.raises(sb.InputError, match="nothing to repair"):
        proposed(long(y=np.random.default_rng(0).normal(size=200), q=norm.ppf(0.9)))
    hits = sb.simulate.markov_hits(series=1, steps=2000)
    with pytest.raises(sb.InputError, match=r"previous_hit.*past outcomes"):
        sb.audit(hits, time="step", horizon=1, quantiles={0.5: "forecast"}).propose()


def test_each_kind_of_table_comes_back_as_it_came(repair):
    later = LATE.drop("sales").with_columns(note=pl.lit("x").cast(pl.Categorical))
    expected = repair.apply(later)
    assert repair.apply(later.lazy()).collect().equals(expected)
    assert pl.from_arrow(repair.apply(later.to_arrow())).equals(expected)
    given = later.to_pandas().set_index(["store", "date"]).assign(odd=object())
    found = repair.apply(given)
    assert found.drop(columns=FORECASTS).equals(given.drop(columns=FORECASTS))
    np.testing.assert_array_equal(found[FORECASTS], expected[FORECASTS])
    np.testing.assert_array_equal(given[FORECASTS], later[FORECASTS])


def weekly_runs(first_cutoff, fault):
    """Runs of 14 days whose forecasts lack `fault`, which is given the weekday and the horizon."""
    rng = np.random.default_rng(first_cutoff)
    horizon, cutoff = np.tile(np.arange(1, 15), 50), np.repeat(first_cutoff + 7 * np.arange(50), 14)
    day = np.datetime64("2024-01-01") + (cutoff + horizon).astype("m8[D]")
    y = rng.normal(size=(20, 800))[:, cutoff + horizon]
    q = norm.ppf(0.9) - fault((cutoff + horizon) % 7, horizon)
    origin = day - horizon.astype("m8[D]")
    return long(y=y + 50, q=q + 50 + rng.normal(0, 0.05, y.shape), ds=day, cutoff=origin).drop("t")


RUNS = {"time": "ds", "horizon": None, "origin": "cutoff"}


def test_a_weekday_is_preferred_to_the_horizons_that_stand_for_it():
    def on_mondays(weekday, horizon):
        return 1.0 * (weekday == 0)

    repair = proposed(weekly_runs(6, on_mondays), **RUNS)
    assert "on Mondays" in str(repair)
    assert abs(repair.apply(weekly_runs(373, on_mondays))["q"] - 50 - norm.ppf(0.9)).mean() < 0.1


def test_a_single_run_needs_no_cutoff():
    def in_the_second_week(weekday, horizon):
        return 1.0 * (horizon > 7) + 0 * weekday

    frame = weekly_runs(6, in_the_second_week).with_columns(
        pl.col("q") + pl.col("ds").dt.day(), pl.col("y") + pl.col("ds").dt.day()
    )
    repair = proposed(frame, **RUNS)
    assert "at horizons 8 to 14" in str(repair)
    last = frame.filter(pl.col("cutoff") == pl.max("cutoff")).drop("y")
    assert repair.apply(last.drop("cutoff"), seen=True).equals(repair.apply(last, seen=True).drop("cutoff"))
    with pytest.raises(sb.InputError, match="knows 14 horizons"):
        repair.apply(frame.drop("cutoff"), seen=True)


def test_two_conditions_and_a_band_of_the_forecast():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 20, 600)) < 0.4
    level = 100 + 20 * rng.normal(size=a.shape)
    right = level + 10 * (a & b) + 10 * (level > 125) + norm.ppf(0.9)
    frame = long(y=right - norm.ppf(0.9) + rng.normal(size=a.shape), q=level + norm.ppf(0.9), a=a, b=b)
    repair = proposed(frame, features=["a", "b"])
    assert "when a is true and b is true" in str(repair)
    assert re.search(r"when it is above 1\d\d% of usual", str(repair))
    assert np.median(abs(repair.apply(frame, seen=True)["q"] - right.ravel())) < 0.5


def test_savings_in_money():
    y = np.random.default_rng(0).normal(100, 10, size=(10, 1000))
    frame = long(y=y, q=100.5, low=100 + 10 * norm.ppf(0.1))
    repair = sb.audit(frame, **KEYS, quantiles={0.1: "low", 0.9: "q"}, horizon=1, features=[]).propose(cost=(9, 1))
    late = y[:, 700:]
    before = np.maximum(9 * (late - 100.5), 100.5 - late).sum()
    assert (repair.validation.rows, repair.validation.before) == (3000, pytest.approx(before, rel=1e-3))
    assert repair.terms[0].saving == pytest.approx(before - repair.validation.after, rel=0.01)
    assert "the cost of ordering q there" in str(repair)
    with pytest.raises(sb.InputError, match="cost must be"):
        sb.audit(frame, **KEYS, quantiles={0.9: "q"}, horizon=1).propose(cost=(9, 0))


def test_a_mean():
    rng = np.random.default_rng(0)
    promo = rng.random((20, 600)) < 0.2
    frame = long(y=rng.poisson(20 * 1.5**promo), m=20.0, promo=promo)
    early, later = frame.filter(pl.col("t") < 300), frame.filter(pl.col("t") >= 300)
    repair = sb.audit(early, **KEYS, mean="m", horizon=1, features=["promo"]).propose()
    np.testing.assert_allclose(repair.apply(later)["m"], 20 * 1.5 ** later["promo"].to_numpy(), atol=0.5)
    result = sb.compare(later, challenger=repair)
    assert "squared error" in str(result)
    assert result.fleet["usually"].item() == "challenger"


def test_a_fault_that_has_passed_and_right_forecasts_get_no_repair():
    rng = np.random.default_rng(0)
    with pytest.raises(sb.InputError, match="no fixed change to the forecasts helps"):
        proposed(long(y=rng.normal(1.0 * (np.arange(600) < 350), size=(20, 600)), q=norm.ppf(0.9)))
    for _ in range(20):
        level, x, noise = rng.normal(size=(3, 10, 200))
        with pytest.raises(sb.InputError, match=r"repair|helps"):
            proposed(long(y=level + noise, q=level + norm.ppf(0.9), x=x), features=["x"])


def test_a_new_series_is_not_drawn_to_the_level_of_the_others():
    rng = np.random.default_rng(0)
    frame = long(y=rng.normal(1000, 10, (10, 400)), q=rng.normal(1013, 50, (10, 400)))
    repair = proposed(frame)
    assert "of the way to its usual level" in str(repair)
    assert repair.apply(long(y=0, q=[5.0]).with_columns(id=99, t=500))["q"].item() == pytest.approx(5, abs=1)


def test_terms_of_release_0_3_0_for_a_horizon_a_group_and_some_series():
    term = {
        "quantile": 0.9,
        "unit": "amount",
        "feature": None,
        "condition": None,
        "horizon": None,
        "group": None,
        "cohort": None,
    }
    terms = [term | {"size": 1, "horizon": 2}, term | {"size": 10, "group": "a"}, term | {"size": 100, "cohort": 0}]
    columns = {**KEYS, "is_named": True, "horizon": "h", "group": "zone"}
    old = {"format": "sidebet repair", "version": 1, "terms": terms, "last_time": -1, "forecasts": {"0.9": "q"}}
    old |= {"columns": columns, "features": {}, "scales": {}, "cohorts": [["1"]], "leads": {"1": 1, "2": 2, "3": 3}}
    frame = long(q=0.0, h=[1, 2, 3], zone=[["a"], ["b"]])
    assert sb.Repair.from_json(json.dumps(old)).apply(frame)["q"].to_list() == [10, 11, 10, 100, 101, 100]


def test_the_commands(repair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EARLY.write_csv("early.csv")
    LATE.write_csv("late.csv")
    done = run("audit early.csv --outcome sales --horizon 1 --features 'promo,log_price,weekday()' --propose fix.json")
    assert str(repair) in done.stdout
    assert run("compare late.csv --repair fix.json --report page.html").exit_code == 3
    assert run("update late.csv --repair fix.json --state state").exit_code == 3
    assert "saw outcomes up to" in run("compare early.csv --repair fix.json").stderr
    assert repair.apply("late.csv")[FORECASTS].equals(repair.apply(LATE)[FORECASTS])
