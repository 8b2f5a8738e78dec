"""Audit, propose a repair, and test it on later rows."""

import json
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
    assert (repair.last_time, set(repair.features)) == ("2023-12-31", {"promo", "log_price", "weekday"})
    assert any(term.size > 0.2 for term in repair.terms if (term.feature, term.condition) == ("promo", "true"))
    assert "% when promo is true" in str(repair)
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
    assert found.equals(repair.apply(later.to_pandas()).cast({"date": pl.Date}))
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
    day = pl.col("date").dt.weekday()
    repair = sb.audit(
        EARLY.with_columns(day=day), **OPTIONS | {"features": ["promo", sb.features.category("day")]}
    ).propose()
    expected = repair.apply(LATE.with_columns(day=day))[FORECASTS]
    assert repair.apply(LATE.with_columns(day=day.cast(pl.Float64).cast(pl.String)))[FORECASTS].equals(expected)
    for later, message in [
        (LATE.with_columns(day=pl.col("date").dt.strftime("%A")), "has none of them"),
        (LATE.with_columns(day=day, promo=2 * pl.col("promo")), "as true or false"),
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
    whole = json.loads(repair.to_json())
    for text in "", "[]", "{}", json.dumps(whole | {"terms": [whole["terms"][0] | {"feature": "other"}]}):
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
    np.testing.assert_allclose(moved, bias + 0 * moved, atol=0.1)


def test_groups_horizons_and_excluded_rows():
    y = np.random.default_rng(0).normal(size=(40, 400))
    frame = pl.concat(long(y=y, q=norm.ppf(0.9) - (h == 3) * (np.arange(40) < 20)[:, None], h=h) for h in (1, 3))
    frame = frame.with_columns(zone=pl.col("id") // 20, shut=pl.col("t") % 9 == 0, cutoff=pl.col("t") - pl.col("h"))
    for timing in {"horizon": "h"}, {"horizon": None, "origin": "cutoff"}:
        repair = proposed(frame, **timing, group="zone", exclude="shut")
        assert "at horizon 3 where zone is 0" in str(repair)
        expected = np.where(frame["shut"], frame["q"], norm.ppf(0.9))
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
