"""A finding says when its fault began or passed, and gives no date to one that was always there."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long

OPTIONS = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1}
STEP = np.arange(700)


def lead(shift, series, seed=0, features=None, **columns):
    y = np.random.default_rng(seed).normal(size=(series, len(STEP))) + shift
    level = columns.pop("q", 0)
    result = sb.audit(long(y=y + level, q=level, **columns), **OPTIONS, features=features)
    return result.findings.row(0, named=True)


@pytest.mark.parametrize("series", [1, 40])
@pytest.mark.parametrize(("since", "until"), [(450, None), (None, 200), (300, 450)])
def test_the_dates_of_a_fault(series, since, until):
    found = lead(1.5 * ((since or 0) <= STEP) * ((until or 700) > STEP), series)
    assert (found["feature"], found["direction"]) == ("marginal", "too low")
    assert (found["since"], found["until"]) == pytest.approx((since, until), abs=25)
    assert found["hit_rate_then"] < 0.15


@pytest.mark.parametrize("series", [1, 40])
@pytest.mark.parametrize("shift", [0.3, 0.6, 3])
def test_a_constant_fault_has_no_date(series, shift):
    for seed in range(10):
        found = lead(shift, series, seed)
        assert (found["since"], found["until"]) == (None, None)


def test_a_fault_that_only_eases_has_not_passed():
    assert lead(0.25 + 1.5 * (STEP < 100), 40)["until"] is None


@pytest.mark.parametrize("series", [1, 40])
def test_a_break_is_not_blamed_on_a_level_that_rose_with_it(series):
    level = np.random.default_rng(9).normal(size=(series, 700)) + 2 * (STEP >= 450)
    found = lead(1.5 * (STEP >= 450), series, q=level)
    assert (found["feature"], found["since"]) == ("marginal", pytest.approx(450, abs=25))


def test_a_fleet_dates_a_fault_under_a_condition():
    promo = np.random.default_rng(9).random((60, 700)) < 0.2
    found = lead(1.0 * promo * (STEP >= 400), 60, features=["promo"], promo=promo)
    assert (found["feature"], found["since"]) == ("promo", pytest.approx(400, abs=15))


@pytest.mark.parametrize("series", [1, 20])
def test_a_monitor_gives_the_same_dates(series):
    frame = long(y=np.random.default_rng(1).normal(1.5 * (STEP >= 450), size=(series, 700)), q=0)
    frame = frame.with_columns(pl.col("t").cast(pl.Date))
    monitor = sb.AuditMonitor(**OPTIONS)
    for rows in frame.sort("t").iter_slices(37 * series):
        monitor.update(rows)
    batch = sb.audit(frame, **OPTIONS)
    assert_same(monitor.result(), batch, ["findings"])
    assert "q is too low since about 1971-0" in str(batch)
