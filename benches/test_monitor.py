"""A day in the life of a large monitor, and single observations."""

import os
import shutil
import subprocess
import sys
from datetime import date, timedelta
from itertools import count

import numpy as np
import peers
import polars as pl
import pytest
import sidebet as sb
import ville
from tables import KEYS, LEVEL, reading, table

SERIES, STEPS = 1_000_000, 20_000
FEATURES = [f"x{number}" for number in range(8)]
ALL_THREADS = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
DAY = """
import sys, sidebet
monitor = sidebet.load(sys.argv[1])
monitor.update(sys.argv[2])
monitor.save(sys.argv[1])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


class Fleet:
    def __init__(self, folder):
        self.state, self.file, self.days = folder / "state", folder / "day.parquet", 0
        self.ids = pl.select(pl.format("sku-{}", pl.int_range(SERIES))).to_series()
        monitor = sb.AuditMonitor(horizon=1, features=FEATURES)
        # These fill the window.
        for _ in range(9):
            self.next_day()
            monitor.update(self.file)
        monitor.save(self.state)

    def next_day(self):
        rng, self.days = np.random.default_rng(self.days), self.days + 1
        columns = {name: rng.normal(size=SERIES) for name in ("y", *FEATURES)} | {
            "q0.1": -1.28,
            "q0.5": 0.0,
            "q0.9": 1.28,
        }
        pl.DataFrame({"unique_id": self.ids, "ds": date(2024, 1, 1) + timedelta(self.days), **columns}).write_parquet(
            self.file
        )
        os.sync()

    def rewrite(self):
        for path in list(self.state.iterdir()):
            with open(draft := path.with_name("draft"), "wb") as file:
                file.write(path.read_bytes())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    yield Fleet(folder := tmp_path_factory.mktemp("fleet"))
    shutil.rmtree(folder)


def test_an_update_in_memory(race):
    data, days = table(100_000, 1), count()
    monitor = sb.AuditMonitor(**KEYS, quantiles={LEVEL: "q"}, horizon=1, features=data.names)
    day = data.frame.with_columns(id=pl.format("sku-{}", "id"))
    known = day.select("id").with_row_index()
    state = np.zeros((data.rows, 9)), np.tile(np.eye(9), (data.rows, 1, 1)), np.ones(data.rows)

    def peer():
        places = day.select("id").join(known, "id", maintain_order="left")["index"].to_numpy()
        peers.ons_day(data.x, data.hits, places, LEVEL, *state)

    def work():
        monitor.update(day.with_columns(t=next(days)))

    for _ in range(9):
        work()

    race("Monitor", "a day of 100,000 series", data.rows, work, {"Polars, Numba ONS": peer}, reading(day))


@pytest.mark.parametrize("name", ["load, update and save a million", "the same by the command"])
def test_a_day_on_disk(race, remark, fleet, name):
    command = ["-m", "sidebet", "update", "--state"] if "command" in name else ["-c", DAY]
    outputs = []

    def work():
        outputs.append(subprocess.check_output([sys.executable, *command, fleet.state, fleet.file], env=ALL_THREADS))

    race("Monitor", name, SERIES, work, {}, fleet.rewrite, before=fleet.next_day)
    if "command" not in name:
        size, peak = sum(path.stat().st_size for path in fleet.state.iterdir()), max(map(int, outputs))
        remark(f"The saved state has {size / SERIES:,.0f} bytes a series. Updating it peaked at {peak / 2**20:.2f} GB.")


@pytest.mark.parametrize("name", ["observe, no features", "observe, 8 features", "observe, confirmation"])
def test_one_observation(race, name):
    outcomes = np.random.default_rng(0).normal(size=STEPS).tolist()

    def peer():
        test = ville.BettingTest(0.5)
        for y in outcomes:
            test.update(y <= 0)

    def work():
        if "confirmation" in name:
            monitor = sb.ConfirmMonitor(source=sb.sources.Normal("q", 1), correction=sb.corrections.MeanShift(0.3))
        else:
            monitor = sb.AuditMonitor(quantiles={0.5: "q"}, horizon=1, features=list(row))
        for t, y in enumerate(outcomes):
            monitor.observe(t=t, y=y, q=0.0, **row)
        monitor.result()

    row = dict.fromkeys(FEATURES * ("8" in name), 0.5)
    race("Monitor", name, STEPS, work, {"ville": peer}, lambda: [dict(t=t, y=y, **row) for t, y in enumerate(outcomes)])
