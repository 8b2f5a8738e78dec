"""What a monitor does beyond equalling a batch, which test_invariance.py checks."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, skipped

FRAME = long(y=np.random.default_rng(0).normal(0.5, size=(3, 60)), q=0.0, h=1)
OPTIONS = {**KEYS, "quantiles": {0.5: "q"}, "horizon": "h"}
EARLY, LATE = FRAME.filter(pl.col("t") < 30), FRAME.filter(pl.col("t") >= 30)
TABLES = "series", "tests", "features"


@pytest.fixture
def monitor():
    monitor = sb.AuditMonitor(**OPTIONS)
    monitor.update(EARLY)
    return monitor


def test_a_result_does_not_change_with_later_updates(monitor):
    result = monitor.result()
    monitor.update(LATE)
    assert_same(result, sb.audit(EARLY, **OPTIONS))


def test_a_replayed_or_restated_row_is_never_a_second_bet(monitor):
    monitor.update(EARLY.with_columns(y=9.0))
    assert_same(monitor.result(), sb.audit(EARLY, **OPTIONS), TABLES)
    assert skipped(monitor.result()) == {"already seen or late": EARLY.height}


@pytest.mark.parametrize("apart", [False, True])
def test_forecasts_wait_for_their_outcomes(monitor, apart):
    monitor.update(LATE.with_columns(y=None))
    assert skipped(monitor.result()) == {"pending": LATE.height}
    monitor.update(*([LATE.drop("y").clear(), LATE] if apart else [LATE]))
    assert_same(monitor.result(), sb.audit(FRAME, **OPTIONS))


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (pl.concat([LATE, LATE.tail(1).with_columns(q=1.0)]), "two different values"),
        (LATE.with_columns(h=2), "fixed the horizons as"),
        (LATE.cast({"t": pl.Date}), "cannot be matched"),
        (LATE.with_columns(pl.col("id") + 0.5), "do not fit Int64"),
    ],
)
def test_a_bad_batch_changes_nothing(monitor, batch, message):
    with pytest.raises(sb.InputError, match=message):
        monitor.update(batch)
    monitor.update(LATE.cast({"id": pl.Int8, "t": pl.Int32}))
    assert_same(monitor.result(), sb.audit(FRAME, **OPTIONS))


def test_one_series_needs_no_key():
    options, frame = OPTIONS | {"series": None}, FRAME.filter(id=0)
    monitor = sb.AuditMonitor(**options)
    for batch in frame.iter_slices(7):
        monitor.update(batch)
    assert_same(monitor.result(), sb.audit(frame, **options))


def test_what_a_monitor_cannot_tell(monitor):
    with pytest.raises(sb.InputError, match="no history"):
        monitor.result().paths([0])
    with pytest.raises(sb.InputError, match="no rows yet"):
        sb.AuditMonitor(**OPTIONS).result()


def test_an_outcome_on_another_horizons_row_settles_those_waiting():
    far, monitor = FRAME.with_columns(pl.col("h") + 1), sb.AuditMonitor(**OPTIONS, horizons=[1, 2])
    monitor.update(far.with_columns(y=None))
    monitor.update(FRAME)
    assert_same(monitor.result(), sb.audit(pl.concat([FRAME, far]), **OPTIONS))


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (LATE.with_columns(q=1.0), "two different values of 'q'"),
        (LATE.cast({"q": pl.Float16}), "Float16 in this batch and Float64"),
        (LATE.cast({"q": pl.Float32}), "Float32 in this batch and Float64"),
        (LATE.with_columns(y=pl.col("t").cast(pl.Date)), "must hold numbers"),
        (LATE.with_columns(q=pl.concat_list("q")), "cannot be matched"),
    ],
)
def test_waiting_rows_do_not_hide_a_bad_batch(monitor, batch, message):
    monitor.update(LATE.with_columns(y=None))
    with pytest.raises(sb.InputError, match=message):
        monitor.update(batch)
