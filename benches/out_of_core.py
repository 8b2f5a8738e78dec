"""An audit of Parquet files larger than memory, beside Polars' scan of them plus the array audit.

Usage: python out_of_core.py [SERIES ...]. A million series need 18 GB for the files, and as much again by date.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import sidebet as sb

DAYS, ROWS_PER_FILE = 365, 3_650_000
FEATURES = [f"x{number}" for number in range(8)]
LEVELS = {0.1: -1.2816, 0.5: 0.0, 0.9: 1.2816}
AUDIT = f"""
import resource, sys, sidebet
print(sidebet.audit(sys.argv[1], horizon=1, features={FEATURES}).series.height)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def write(folder, series, layout):
    rng = np.random.default_rng(0)
    ids = pl.select(pl.format("sku-{}", pl.int_range(series))).to_series()
    for start in range(0, series * DAYS, ROWS_PER_FILE):
        rows = np.arange(start, min(start + ROWS_PER_FILE, series * DAYS))
        owners, days = np.divmod(rows, DAYS) if layout == "series" else np.divmod(rows, series)[::-1]
        centre, noise, *features = rng.standard_normal((10, len(rows)), "f4")
        columns = {"y": centre + noise} | {f"q{level}": centre + np.float32(z) for level, z in LEVELS.items()}
        frame = pl.DataFrame({"unique_id": ids[owners], "ds": pl.Series(19_000 + days).cast(pl.Date)} | columns)
        frame.with_columns(map(pl.Series, FEATURES, features, strict=True)).write_parquet(
            folder / f"{start:012}.parquet", compression="lz4"
        )


def baseline(folder):
    """Seconds to read each file, and to audit its columns as arrays. No row is put in order."""
    scan = audit = 0
    for path in sorted(folder.iterdir()):
        start = time.perf_counter()
        frame = pl.read_parquet(path)
        scan += time.perf_counter() - start
        grid = {one.name: one.to_numpy().reshape(-1, DAYS) for one in frame.drop("unique_id", "ds")}
        quantiles, features = {level: grid[f"q{level}"] for level in LEVELS}, {name: grid[name] for name in FEATURES}
        start = time.perf_counter()
        sb.arrays.audit(grid["y"], quantiles, horizon=1, features=features)
        audit += time.perf_counter() - start
    return scan, audit


if __name__ == "__main__":
    for series in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        for layout in "series", "date":
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), series, layout)
                scan, audit = baseline(Path(folder))
                start = time.perf_counter()
                found, peak = map(int, subprocess.check_output([sys.executable, "-c", AUDIT, folder]).split())
                seconds = time.perf_counter() - start
            assert found == series
            print(
                f"{series:,} series by {layout}: {seconds:.1f} s and {peak / 2**20:.1f} GB, which is "
                f"{seconds / (scan + audit):.2f}x a scan ({scan:.1f} s) plus the array audit ({audit:.1f} s)",
                flush=True,
            )
