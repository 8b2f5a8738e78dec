"""Runs until a fault is found in a backtest, for a fleet and for its median series: `python benches/backtests.py`."""

import numpy as np
import polars as pl
import sidebet as sb
from scipy.stats import norm

SERIES = 200
RUNS = 120
#: The width of the 80% interval over the right one, and its shift in standard deviations.
FAULTS = {"covers 39%": (0.4, 0.0), "covers 63%": (0.7, 0.0), "too low": (1.0, -0.5), "covers 96%": (1.6, 0.0)}
#: Horizons, and days between runs.
SCHEDULES = (7, 7), (14, 7), (28, 28), (7, 1)


def backtest(rng, horizons, gap, width, shift):
    """Random walks that share a tenth of their variance."""
    days = RUNS * gap + horizons
    walks = (0.1**0.5 * rng.normal(size=days) + 0.9**0.5 * rng.normal(size=(SERIES, days))).cumsum(1)
    series, run, ahead = np.indices((SERIES, RUNS, horizons)).reshape(3, -1)
    cutoff = run * gap
    ahead = ahead + 1
    columns = {"unique_id": series, "cutoff": cutoff, "ds": cutoff + ahead, "y": walks[series, cutoff + ahead]}
    for level in 0.1, 0.9:
        columns[f"q{level}"] = walks[series, cutoff] + (width * norm.ppf(level) + shift) * ahead**0.5
    return pl.DataFrame(columns)


def runs_until_rejected(table, gap):
    runs = (table["rejected_at"] / gap).ceil().fill_null(np.inf).median()
    return f"{runs:.0f}" if runs <= RUNS else f"over {RUNS}"


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| Fault |", " | ".join(f"{horizons} days, every {gap}" for horizons, gap in SCHEDULES), "|")
    print("|---" * (1 + len(SCHEDULES)) + "|")
    for name, fault in FAULTS.items():
        cells = []
        for horizons, gap in SCHEDULES:
            result = sb.audit(backtest(rng, horizons, gap, *fault))
            cells.append(", ".join(runs_until_rejected(table, gap) for table in (result.fleet, result.series)))
        print(f"| {name} |", " | ".join(cells), "|")
