"""The whole command on a large file, beside the work that any tool would have to do for it."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import sidebet as sb

SERIES, DAYS = 25_000, 400
FEATURES = [f"x{number}" for number in range(8)]
LEVELS = {0.1: -1.2816, 0.5: 0.0, 0.9: 1.2816}


@pytest.fixture(scope="module", params=["in order", "shuffled"])
def table(request, tmp_path_factory):
    rng, rows = np.random.default_rng(0), np.arange(SERIES * DAYS)
    centre = rng.normal(size=len(rows))
    frame = pl.DataFrame(
        {"y": centre + rng.normal(size=len(rows))} | {f"q{level}": centre + z for level, z in LEVELS.items()}
    )
    frame = frame.with_columns(
        unique_id=pl.format("store-{}", pl.Series(rows // DAYS)),
        ds=pl.Series(19_000 + rows % DAYS).cast(pl.Date),
        **{name: rng.normal(size=len(rows)) for name in FEATURES},
    )
    frame[rng.permutation(rows) if request.param == "shuffled" else rows].write_parquet(
        path := tmp_path_factory.mktemp("bench") / "table.parquet"
    )
    return f"10 million rows of Parquet, {request.param}", path


def test_polars_and_arrays(measure, table):
    def work():
        frame = pl.read_parquet(table[1]).sort("unique_id", "ds")
        grid = {name: frame[name].to_numpy().reshape(SERIES, DAYS) for name in frame.drop("unique_id", "ds").columns}
        quantiles = {level: grid[f"q{level}"] for level in LEVELS}
        sb.arrays.audit(grid["y"], quantiles, horizon=1, features={name: grid[name] for name in FEATURES})

    measure(table[0], "read, sort and array audit", SERIES * DAYS, work)


def test_command(measure, table):
    command = [sys.executable, "-m", "sidebet", "audit", table[1], "--horizon", "1", "--features", ",".join(FEATURES)]
    measure(table[0], "sidebet audit", SERIES * DAYS, lambda: subprocess.run(command, capture_output=True, check=True))


@pytest.mark.parametrize("then", ["pass", "import sidebet", "from sidebet import audit"])
def test_import(measure, then):
    command = [sys.executable, "-c", f"import numpy, polars; {then}"]
    measure("a process that imports NumPy and Polars", then, None, lambda: subprocess.run(command, check=True))
