"""What ten times the rows, or the series, costs in time and in peak memory beyond the table. Linux only."""

import subprocess
import sys
import time
from pathlib import Path

import sidebet as sb
from tables import KEYS, LEVEL, table

SHIFT = {"source": sb.sources.Normal("q", 1), "correction": sb.corrections.MeanShift(0.1, along="x0")}
AUDIT = {"quantiles": {LEVEL: "q"}, "horizon": 1, "features": [f"x{index}" for index in range(8)]}
JOBS = {
    "audit and summary": lambda frame: sb.audit(frame, **KEYS, **AUDIT).summary(),
    "audit, shuffled": lambda frame: sb.audit(frame, **KEYS, **AUDIT).series,
    "confirm": lambda frame: sb.confirm(frame, **KEYS, **SHIFT).series,
    "compare": lambda frame: sb.compare(frame, **KEYS, horizon=1, quantile=LEVEL, champion="q", challenger="x0").series,
}


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024


def measure(name, series, steps):
    """In a process of its own. Memory is that of the first run, and time the least of three."""
    frame, times = table(int(series), int(steps)).frame, []
    frame = frame.sample(fraction=1, shuffle=True, seed=0) if "shuffled" in name else frame
    JOBS[name](frame.head(1000))
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS:")
    for _ in range(3):
        start = time.perf_counter()
        JOBS[name](frame)
        times.append((time.perf_counter() - start, megabytes("VmHWM:") - before))
    print(min(times)[0], times[0][1])


if __name__ == "__main__" and sys.argv[1:]:
    measure(*sys.argv[1:])
elif __name__ == "__main__":
    print("| Job | 20,000 series of 100 | Ten times the series | Ten times the rows |\n|---|---|---|---|")
    for name in JOBS:
        shapes = ["20000", "100"], ["200000", "100"], ["20000", "1000"]
        runs = (subprocess.check_output([sys.executable, __file__, name, *shape]).split() for shape in shapes)
        print(f"| {name} |", *(f"{float(seconds):.3f} s, {float(peak):.0f} MB |" for seconds, peak in runs))
