"""Whole jobs on backtests in cutoff order, from the table to the printed summary, through each interface."""

import subprocess
import sys

import polars as pl
import pytest
import sidebet as sb
from tables import backtest, reading
from utilsforecast.evaluation import evaluate
from utilsforecast.losses import calibration, coverage, quantile_loss

#: The series, the runs, their horizons, and the days between runs.
SHAPES = {
    "13 runs of 28 days": (5000, 13, 28, 28),
    "weekly runs of 14 days": (1500, 78, 14, 7),
    "daily runs of 14 days": (700, 180, 14, 1),
    "10 series, 8 runs": (10, 8, 14, 7),
}
JOBS = {
    "audit": (sb.audit, sb.AuditMonitor, {}),
    "compare": (sb.compare, sb.CompareMonitor, {"champion": "narrow", "challenger": "right"}),
    "rank": (sb.rank, sb.RankMonitor, {}),
}


def evaluated(frame):
    """Nixtla's scores. They are only averages, with no test and no feature."""
    metrics = [coverage, calibration, quantile_loss]
    return lambda: evaluate(frame.drop("cutoff"), metrics, models=["narrow", "right"], level=[80])


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(race, job, shape):
    frame, (run, _, options) = backtest(*SHAPES[shape]), JOBS[job]

    def work():
        return run(frame, threads=1, **options).summary()

    race(
        "Backtests, to the summary",
        f"{job}, {shape}",
        frame.height,
        work,
        {"evaluate": evaluated(frame)},
        reading(frame),
    )


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("interface", ["monitor", "command"])
def test_interfaces(race, job, interface, tmp_path):
    frame, (_, new_monitor, options) = backtest(*SHAPES["weekly runs of 14 days"]), JOBS[job]
    frame.write_parquet(path := tmp_path / "table.parquet")

    def in_a_monitor():
        monitor = new_monitor(threads=1, **options)
        monitor.update(frame)
        return monitor.result().summary()

    def by_the_command():
        flags = [f"--{name}={value}" for name, value in options.items()]
        done = subprocess.run([sys.executable, "-m", "sidebet", job, path, "--threads=1", *flags], capture_output=True)
        assert done.returncode in (0, 3), done.stderr

    work = in_a_monitor if interface == "monitor" else by_the_command
    name = f"{job}, weekly runs, by {interface}"
    race("Backtests, to the summary", name, frame.height, work, {"evaluate": evaluated(frame)}, reading(frame))


@pytest.mark.parametrize("shape", ["weekly runs of 14 days", "10 series, 8 runs"])
@pytest.mark.parametrize("step", ["propose", "apply"])
def test_repairs(race, shape, step):
    frame = backtest(*SHAPES[shape])
    audit = sb.audit(frame, models=["narrow"])
    repair = audit.propose()
    levels = {"narrow-lo-80": 0.1, "narrow-hi-80": 0.9}

    def offsets():
        """A table of them by series, which is the plainest repair."""
        errors = ((pl.col("y") - pl.col(name)).quantile(level).alias(name) for name, level in levels.items())
        return frame.group_by("unique_id").agg(errors)

    table = offsets()

    def add_offsets():
        joined = frame.join(table, "unique_id", suffix="+", maintain_order="left")
        return joined.with_columns(pl.col(name) + pl.col(f"{name}+") for name in levels)

    work, peer = (
        (audit.propose, offsets) if step == "propose" else (lambda: repair.apply(frame, seen=True), add_offsets)
    )
    race("Repairs", f"{step}, {shape}", frame.height, work, {"offsets in Polars": peer}, reading(frame))
