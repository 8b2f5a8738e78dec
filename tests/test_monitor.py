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
    in_window = EARLY.with_columns(y=pl.when(pl.col("t") >= 22).then(9.0).otherwise("y"))
    assert_same(monitor.result(), sb.audit(in_window, **OPTIONS), TABLES[1:])
    assert skipped(monitor.result()) == {"restated after it was used": 3 * 22, "replaced by a later version": 3 * 8}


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
        (LATE.cast({"q": pl.Float16}), "Float16 in this batch and Float64"),
        (LATE.with_columns(y=pl.col("t").cast(pl.Date)), "column 'y' .* cannot be matched"),
        (LATE.with_columns(q=pl.concat_list("q")), "cannot be matched"),
    ],
)
def test_waiting_rows_do_not_hide_a_bad_batch(monitor, batch, message):
    monitor.update(LATE.with_columns(y=None))
    with pytest.raises(sb.InputError, match=message):
        monitor.update(batch)


@pytest.mark.parametrize("named", [{}, {"horizon": "h"}])
@pytest.mark.parametrize("horizons", [[3], [1, 3], [1, 12]])
@pytest.mark.parametrize("spacing", ["1d", "1mo"])
def test_forecasts_issued_live_at_horizons_with_gaps(spacing, horizons, named):
    times = pl.date_range(pl.date(2020, 1, 1), pl.date(2024, 1, 1), spacing, eager=True)[:40]
    rows = [(s, times[o], times[o + h], h, 0.0) for s in (0, 1) for o in range(5 * s, 28) for h in horizons]
    forecasts = pl.DataFrame(rows, ["s", "o", "t", "h", "q"], orient="row")
    actuals = pl.DataFrame({"t": times}).join(pl.DataFrame({"s": [0, 1]}), how="cross")
    actuals = actuals.with_columns(y=np.random.default_rng(0).normal(0.5, size=80))
    options = {"outcome": "y", "series": "s", "time": "t", "origin": "o", "quantiles": {0.5: "q"}, **named}
    monitor = sb.AuditMonitor(**options, horizons=horizons)
    for today in times:
        monitor.update(forecasts.filter(o=today), actuals.filter(t=today))
    assert_same(monitor.result(), sb.audit(forecasts, actuals, **options), TABLES)


@pytest.mark.parametrize("outcome", [None, "y"])
@pytest.mark.parametrize("sent", [[1], [1, 2]])
def test_a_payoff_settles_its_own_row_alone(sent, outcome):
    rows = pl.DataFrame({"t": 0, "h": [1, 2], "y": 1.0, "tilt": [0.8, 0.1], "z": [0.32, 0.005]})
    tilt = sb.corrections.Tilt(log_tilt="tilt", log_normaliser="z", normaliser="exact")
    options = {"time": "t", "horizon": "h", "outcome": outcome, "correction": tilt}
    monitor = sb.ConfirmMonitor(**options)
    monitor.update(rows.with_columns(y=None, tilt=None))
    monitor.update(rows.filter(pl.col("h").is_in(sent)))
    expected = rows.with_columns(pl.when(pl.col("h").is_in(sent)).then("tilt"))
    assert_same(monitor.result(), sb.confirm(expected, **options), ["series", "skipped"])


def test_a_payoff_cannot_be_shared_through_actuals():
    tilt = sb.corrections.Tilt(log_tilt="tilt", log_normaliser=0, normaliser="exact")
    tables = pl.DataFrame({"t": 0, "h": [1, 2]}), pl.DataFrame({"t": [0], "tilt": 0.5})
    with pytest.raises(sb.InputError, match="'tilt' differs by horizon"):
        sb.confirm(*tables, time="t", horizon="h", correction=tilt)


def test_a_bad_number_is_refused_before_any_update():
    with pytest.raises(sb.InputError, match="alpha"):
        sb.AuditMonitor(**OPTIONS, alpha=5)
