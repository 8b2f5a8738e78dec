"""A day in the life of a large monitor, and single observations."""

import os
import shutil
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import sidebet as sb
import ville

SERIES, STEPS = 1_000_000, 20_000
FEATURES = [f"x{number}" for number in range(8)]
DAY = """
import resource, sys, sidebet
monitor = sidebet.load(sys.argv[1])
monitor.update(sys.argv[2])
monitor.save(sys.argv[1])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


class Fleet:
    def __init__(self, folder):
        self.state, self.file, self.days = folder / "state", folder / "day.parquet", 0
        self.ids = pl.select(pl.format("sku-{}", pl.int_range(SERIES))).to_series()
        monitor = sb.AuditMonitor(horizon=1, features=FEATURES)
        for _ in range(2):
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

    def rewrite(self, *, durably):
        for path in list(self.state.iterdir()):
            with open(draft := path.with_name("draft"), "wb") as file:
                file.write(path.read_bytes())
                if durably:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    yield Fleet(folder := tmp_path_factory.mktemp("fleet"))
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    "who", ["rewrite the files", "rewrite them with no fsync", "load, update and save", "sidebet update"]
)
def test_a_day(measure, remark, fleet, who):
    def in_python():
        peaks.append(int(subprocess.check_output([sys.executable, "-c", DAY, fleet.state, fleet.file])))

    command, peaks = [sys.executable, "-m", "sidebet", "update", "--state", fleet.state, fleet.file], []
    work = {
        "rewrite the files": lambda: fleet.rewrite(durably=True),
        "rewrite them with no fsync": lambda: fleet.rewrite(durably=False),
        "load, update and save": in_python,
        "sidebet update": lambda: subprocess.check_output(command),
    }
    measure("a day of a million series", who, None, work[who], setup=fleet.next_day, rounds=3)
    if peaks:
        size = sum(path.stat().st_size for path in fleet.state.iterdir())
        remark(f"That state has {size / SERIES:,.0f} bytes a series. Peak memory was {max(peaks) / 2**20:.2f} GB.")


@pytest.mark.parametrize("who", ["ville", "audit", "audit, 8 features", "confirmation"])
def test_one_observation(measure, who):
    outcomes = np.random.default_rng(0).normal(size=STEPS).tolist()

    def work():
        if who == "ville":
            test = ville.BettingTest(0.5)
            for y in outcomes:
                test.update(y <= 0)
        elif who == "audit, 8 features":
            monitor = sb.AuditMonitor(quantiles={0.5: "q"}, horizon=1, features=FEATURES)
            for t, y in enumerate(outcomes):
                x = outcomes[t - 1]
                monitor.observe(t=t, y=y, q=0.0, x0=x, x1=x, x2=x, x3=x, x4=x, x5=x, x6=x, x7=x)
        else:
            shift = {"source": sb.sources.Normal("q", 1), "correction": sb.corrections.MeanShift(0.3)}
            monitor = (
                sb.AuditMonitor(quantiles={0.5: "q"}, horizon=1, features=[])
                if who == "audit"
                else sb.ConfirmMonitor(**shift)
            )
            for t, y in enumerate(outcomes):
                monitor.observe(t=t, y=y, q=0.0)

    measure("one observation at a time", who, STEPS, work)
