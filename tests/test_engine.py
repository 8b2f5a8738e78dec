"""Range, accuracy, memory, interrupts and forks."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, long

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def fixed(hits, bet, level=0.5, horizon=1):
    skeptic = sb.skeptics.Fixed(bet)
    return sb.arrays.audit(~hits, {level: np.float32(0.5)}, horizon=horizon, skeptic=skeptic, resolution=0)


def test_wealth_is_accurate_over_a_hundred_million_steps():
    hits = np.tile([True, False], 50_000_000)
    bet = 2.0**-12
    assert fixed(hits, bet).log_e[0] == pytest.approx(50_000_000 * np.log1p(-(bet**2) / 4), abs=1e-6)


@pytest.mark.parametrize("series", [1, 20])
@pytest.mark.parametrize("first", [True, False])
def test_wealth_comes_back_from_beyond_the_range_of_floats(first, series):
    up, down = np.full(40_000, True), np.full(20_000, False)
    hits = np.tile(np.concatenate([up, down] if first else [down, up]), (series, 1))
    result = fixed(hits, 1.0)
    path = np.where(hits[0], np.log(1.5), np.log(0.5)).cumsum()
    np.testing.assert_allclose(result.log_e, path[-1], rtol=1e-10)
    assert set(result.rejected_at) == {np.argmax(path >= np.log(20))}
    assert set(result.p_value) == {0}


def test_overlapping_accounts_rescale_too():
    hits = np.repeat([False, True], [30_000, 90_000])
    # Two steps ahead, each bet risks half the cash and pays back one step later: nothing, or double.
    log_scale, cash, owed = 0.0, 1.0, 0.0
    for hit in hits:
        cash, owed = cash / 2 + owed, cash * hit
        log_scale, cash, owed = log_scale + np.log(cash + owed), cash / (cash + owed), owed / (cash + owed)
    assert fixed(hits, 5.0, horizon=2).log_e[0] == pytest.approx(log_scale + np.log(0.5), rel=1e-10)


def test_the_steepest_growth_allowed_stays_finite():
    result = sb.arrays.audit(np.zeros((3, 5000)), {1e-6: 1.0}, horizon=1, skeptic=sb.skeptics.Fixed(1e9))
    np.testing.assert_allclose(result.log_e, 5000 * np.log1p(0.9 * (1e6 - 1)), rtol=1e-6)


def test_learners_keep_learning_after_tens_of_millions_of_rows():
    rows = 40_000_000
    hits = np.random.default_rng(0).random(rows, np.float32) < 0.6
    growth = sb.arrays.audit(~hits, {0.5: np.float32(0.5)}, horizon=1, resolution=0).log_e[0] / rows
    assert growth == pytest.approx(0.6 * np.log(1.2) + 0.4 * np.log(0.8), rel=0.05)


@pytest.fixture
def interruptible():
    """A shell starts background jobs with SIGINT ignored, and Python then leaves it so."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@linux_only
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_the_work_and_leaves_a_monitor_as_it_was():
    lags = [sb.features.previous_error(lag=lag) for lag in range(1, 200)]
    monitor = sb.AuditMonitor(**KEYS, quantiles={0.5: "q"}, horizon=1, features=lags)
    # Minutes of work if it is not stopped.
    frame = long(y=np.random.default_rng(0).normal(size=10_000_000), q=0.0)
    monitor.update(frame.head(10))
    before = monitor.result().series
    # The timer can fire only if the audit has released the GIL.
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        monitor.update(frame.slice(10))
    assert monitor.result().series.equals(before)


def run(script):
    return subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True, timeout=120
    ).stdout


@linux_only
@pytest.mark.parametrize("flag", ["x", "x > 0"])
def test_memory_beyond_a_sorted_input_is_bounded(flag):
    growth = run(f"""
import re, numpy as np, polars as pl, sidebet as sb
def peak(): return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
x = np.random.default_rng(0).normal(size=30_000_000)
ids = np.repeat(np.arange(3000), 10_000)
frame = pl.DataFrame(dict(id=ids, t=np.arange(len(x)), y=x, q=x[::-1].copy(), **dict.fromkeys("abcdefgh", {flag})))
open("/proc/self/clear_refs", "w").write("5")
before = peak()
sb.audit(frame, outcome="y", series="id", time="t", horizon=1, quantiles={{0.5: "q"}}, features=list("abcdefgh")).series
print(peak() - before)
""")
    # One float column is 229 MB.
    assert float(growth) < 100


@linux_only
def test_a_forked_child_works_or_says_why_not():
    output = run("""
import os, numpy as np, polars as pl, sidebet as sb
def frames():
    frame = pl.DataFrame(dict(s=[1, 2, 1], t=[1, 1, 2], y=[1] * 3, q=[0] * 3))
    return sb.audit(frame, outcome="y", series="s", time="t", horizon=1, quantiles={0.5: "q"}).series.height
def arrays():
    return sb.arrays.audit(np.ones((100, 5000)), {0.5: 0}, horizon=1).flagged.sum()
def in_child(work):
    if not os.fork():
        try: print(work(), flush=True)
        except RuntimeError as error: print(error, flush=True)
        os._exit(0)
    os.wait()
arrays(); in_child(frames); frames(); in_child(arrays); in_child(frames)
""").splitlines()
    assert output[:2] == ["2", "100"]
    assert "get_context('spawn')" in output[2]


def test_very_uneven_series():
    lengths = [1, 2, 63, 64, 65, 128, 129, 5000, *range(3, 40)]
    rng = np.random.default_rng(0)
    parts = [long(y=rng.normal(size=length), q=0.0).with_columns(id=index) for index, length in enumerate(lengths)]
    options = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 2}
    together = sb.audit(pl.concat(parts), **options).series
    assert together["n"].to_list() == lengths
    assert together["log_e"].to_list() == [sb.audit(part, **options).series["log_e"].item() for part in parts]


@linux_only
@pytest.mark.parametrize("work", ["audit(frame, horizon=1)", "load(sys.argv[0])"])
def test_a_forked_child_that_first_imports_sidebet_does_not_hang(work):
    output = run(f"""
import os, sys, polars as pl
frame = pl.DataFrame({{"t": range(100_000), "y": 1, "q0.5": 0}}).sort("y", "t", descending=True)
if not os.fork():
    import sidebet
    try: sidebet.{work}
    except RuntimeError as error: print(error, flush=True)
    os._exit(0)
os.wait()
""")
    assert "get_context('spawn')" in output
