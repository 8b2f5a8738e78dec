"""Many long horizons, whose rows wait in short queues."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from fixtures import LONG_OPTIONS, STATES, long_horizons
from panels import COLUMN_FEATURES, KEYS, OWN_FEATURES, QUANTILES, assert_same, messy, rejected
from reference import audit
from test_runs import backtest
from test_state import FORMAT_2

#: With this many horizons, those over 35 have queues.
HORIZONS = range(1, 61)
OPTIONS = {**KEYS, "quantiles": QUANTILES, "horizon": "h"}


@pytest.mark.parametrize("features", [COLUMN_FEATURES, OWN_FEATURES])
@pytest.mark.parametrize("density", [1.0, 0.15])
def test_a_queued_horizon_matches_the_reference(features, density):
    frame = messy(0, series=1, steps=500, horizons=HORIZONS, density=density)
    found = sb.audit(frame, **OPTIONS, features=features).tests.filter(horizon=50)
    times = frame.select("t").unique().sort("t").filter(pl.col("t") <= frame.drop_nans("y")["t"].max())
    rows = times.join(frame.filter(h=50).with_columns(is_present=True), "t", "left", maintain_order="left")
    stream = audit.Stream(rows, "y", QUANTILES, 50, is_damped=True, is_queued=True)
    expected = [stream.test(level, features, sb.skeptics.Portfolio())[0][-1] for level in QUANTILES]
    assert found["log_e"].to_list() == pytest.approx(np.log(expected), abs=2e-3)
    assert found["n"].to_list() == [score.live.sum() for score in stream.scores.values()]


def test_results_depend_on_neither_lanes_nor_batches(monkeypatch):
    frame = messy(1, series=20, steps=260, horizons=HORIZONS, density=0.2)
    options = OPTIONS | {"features": [*COLUMN_FEATURES, *OWN_FEATURES]}
    batch = sb.audit(frame, **options)
    monitor = sb.AuditMonitor(**options)
    for _, rows in frame.sort("t").group_by(pl.col("t") // 37, maintain_order=True):
        monitor.update(rows)
    assert_same(monitor.result(), batch)
    monkeypatch.setenv("SIDEBET_INSTRUCTIONS", "scalar")
    assert_same(sb.audit(frame, **options), batch)


def test_false_alarms_at_the_queued_horizons():
    frame = backtest(60, range(0, 1500, 2), HORIZONS)
    tests = sb.audit(frame, **KEYS, origin="cutoff").tests.filter(pl.col("horizon") > 35)
    assert tests["rejected_at"].is_not_null().mean() <= 0.05


def test_a_fault_at_the_queued_horizons_alone_is_found():
    frame = backtest(20, range(0, 2000, 2), HORIZONS)
    is_far = pl.col("t") - pl.col("cutoff") > 40
    assert rejected(sb.audit(frame.with_columns(pl.col("q0.9") - 14 * is_far), **KEYS, origin="cutoff")) > 0.9


def saved_bytes(horizons, folder):
    frame = backtest(3, range(0, 24 * 40, 24), range(1, horizons + 1))
    monitor = sb.AuditMonitor(**KEYS, origin="cutoff")
    monitor.update(frame.with_columns(pl.col("t", "cutoff").mul(3_600_000).cast(pl.Datetime("ms"))))
    monitor.save(folder)
    return sum(file.stat().st_size for file in folder.iterdir())


def test_state_grows_no_faster_than_the_horizons(tmp_path):
    sizes = {horizons: saved_bytes(horizons, tmp_path / str(horizons)) for horizons in (84, 336)}
    assert sizes[336] < min(10e6, 4 * sizes[84])


def test_format_2_keeps_the_stakes_of_its_open_bets():
    monitor = sb.load(STATES / "version-2" / "long", **LONG_OPTIONS)
    before = FORMAT_2["log_e"]["long"]
    for table, log_e in before.items():
        assert getattr(monitor.result(), table)["log_e"].to_list() == pytest.approx(log_e, rel=1e-12)
    for end in 1501, 2300, 9000:
        monitor.update(long_horizons(end))
        change = monitor.result().tests["log_e"][1:] - pl.Series(before["tests"][1:])
        assert change.abs().max() < 0.01 if end == 1501 else change.min() > -1
    assert change.min() > 1
