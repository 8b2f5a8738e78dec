"""The printed summary says what is wrong, and claims no more."""

import numpy as np
import polars as pl
import sidebet as sb
from panels import KEYS, long

RNG = np.random.default_rng(0)


def summary(frame, level, **options):
    return str(sb.audit(frame, **KEYS, quantiles={level: "q"}, horizon=1, **options))


def test_a_lead_gives_place_direction_and_size():
    step = np.arange(500)
    promo = step % 5 == 0
    frame = long(y=np.tile(step % 10 == 0, (3, 1)) + 0.25, q=0.5, promo=promo)
    text = summary(frame, 0.9, features=["promo"])
    assert "3 of 3 series flagged" in text
    assert "q is too low when promo is true: it covers 50% of outcomes there (23 to 77%), not 90%" in text
    assert "across the fleet (3 of 3 series lean that way)" in text


def test_a_forecast_below_every_outcome():
    text = summary(long(y=RNG.poisson(0.2, 200), q=-0.6), 0.1, features=[])
    assert "q is too low: it lies below every outcome seen" in text


def test_no_evidence_is_not_a_pass():
    frame = long(y=RNG.normal(size=(3, 100)), q=0.0).filter((pl.col("id") > 0) | (pl.col("t") >= 95))
    text = summary(frame, 0.5)
    assert "No evidence against 3 series, on a median of 100 rows.\nToo little data to judge 1 of them" in text
    assert not any(word in text.lower() for word in ("calibrated", "passed", "resolution"))


def test_a_crossing_that_has_faded_is_told_apart():
    frame = long(y=np.repeat([1, -1], [9, 40]), q=0)
    text = summary(frame, 0.5, skeptic=sb.skeptics.Fixed(-1))
    assert "0 of 1 series flagged" in text
    assert "1 looked wrong at some time" in text


def test_a_flag_of_zeros_and_ones_is_named_so():
    promo = np.arange(500) % 5 == 0
    frame = long(y=np.arange(500) % 10 == 0, q=0, promo=promo.astype(int))
    assert "q is too low when promo is 1" in summary(frame, 0.9, features=["promo"])


def test_a_condition_that_always_holds_is_not_blamed():
    frame = long(y=RNG.normal(0.4, size=(30, 400)), q=0.0, season="winter")
    result = sb.audit(frame, **KEYS, quantiles={0.5: "q"}, horizon=1, features=["season"])
    assert result.series["driver"].unique().to_list() == ["marginal"]
    assert " when " not in str(result)


def test_a_feature_with_no_values_is_pointed_out():
    frame = long(y=RNG.normal(size=50), q=0.0, price=np.nan)
    assert "The feature price had no usable value" in summary(frame, 0.5, features=["price"])


def test_a_slight_finding_that_chance_explains_does_not_lead():
    rng, shape = np.random.default_rng(0), (30_000, 60)
    promo = rng.random(shape) < 0.3
    frame = long(y=rng.normal(2.0 * promo), q=0.0, promo=promo)
    result = sb.audit(frame, quantiles={0.5: "q"}, horizon=1, features=["promo"])
    assert "too high" in result.features["direction"]
    assert "too high" not in str(result)


def test_a_key_or_a_group_may_have_the_name_of_a_column_of_the_results():
    rows = long(y=np.random.default_rng(0).normal(2, size=(4, 80)), q=0.0).rename({"id": "status"})
    for group in "range", "period", "began", "alarm":
        options = {"series": "status", "time": "t", "horizon": 1, "quantiles": {0.5: "q"}, "run_length": 100}
        monitor = sb.AuditMonitor(**options, group=group)
        monitor.update(rows.with_columns((pl.col("status") % 2).alias(group)))
        result = monitor.result()
        assert f"series with {group} 1" in str(result)
        tables = [*(getattr(result, name) for name in result.TABLES), monitor.alarms()]
        assert any(f"{group}_" in table.columns for table in tables)
        assert set(monitor.alarms()["status_"].drop_nulls()) == {0, 1, 2, 3}


def test_a_rare_probability_keeps_its_digits():
    rows = long(y=(np.arange(5000) % 1000 == 0).astype(int), p=0.0004)
    assert "p averaged 0.04%, and 0.10% came true" in str(sb.audit(rows, **KEYS, probability="p", horizon=1))


def test_a_model_with_no_forecasts_does_not_come_first():
    rows = long(y=np.random.default_rng(0).normal(size=(2, 50)), q=0.0, none=np.nan)
    text = str(sb.audit(rows, **KEYS, horizon=1, models={"absent": {0.5: "none"}, "present": {0.5: "q"}}))
    assert text.index("present:") < text.index("absent:")


def test_a_pair_with_the_previous_hit_is_not_told_as_a_run_of_misses():
    rng = np.random.default_rng(0)
    promo, y = rng.random((10, 400)) < 0.5, rng.normal(size=(10, 400))
    for step in range(1, 400):
        y[:, step] += 1.5 * (promo[:, step] & (y[:, step - 1] <= 0))
    features = [sb.features.previous_hit(), "promo"]
    text = summary(long(y=y, q=0.0, promo=promo), 0.5, features=features, interactions=True)
    assert "and promo is true" in text
    assert "Misses come in runs" not in text
