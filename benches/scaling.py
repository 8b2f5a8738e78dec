"""What ten times any dimension of a job costs, in time and in peak memory beyond its input. Linux only."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import sidebet as sb
from tables import KEYS, LEVEL, backtest, date_of, table

AUDIT = {**KEYS, "quantiles": {LEVEL: "q"}, "horizon": 1}


def audit(series=20_000, rows=100, features=8, *, is_shuffled=False):
    data = table(series, rows, features)
    frame = data.frame.sample(fraction=1, shuffle=True, seed=0) if is_shuffled else data.frame
    return lambda: sb.audit(frame, **AUDIT, features=data.names).summary()


def quantiles(count):
    levels = {(index + 1) / (count + 1): f"q{index}" for index in range(count)}
    frame = table(5000, 100, 1).frame.with_columns(**{name: pl.col("q") * 0 + level for level, name in levels.items()})
    return lambda: sb.audit(frame, **AUDIT | {"quantiles": levels}, features=["x0"]).summary()


def horizons(count):
    frame = backtest(300, 50, count, 1)
    return lambda: sb.audit(frame, threads=1).summary()


def groups(count, *, proposes=False):
    frame = table(2 * count, 200, 1).frame.with_columns(zone=pl.col("id") // 2, y=pl.col("y") + (pl.col("x0") > 0) / 5)

    def run():
        return sb.audit(frame, **AUDIT, features=["x0"], group="zone")

    return run().propose if proposes else lambda: run().summary()


def compare(series=20_000, rows=100):
    frame = table(series, rows, 1).frame
    return lambda: sb.compare(frame, **KEYS, horizon=1, quantile=LEVEL, champion="q", challenger="x0").summary()


def rank(series=2000, models=10):
    data = table(series, 100, models)
    return lambda: sb.rank(data.frame, **KEYS, horizon=1, quantile=LEVEL, models=data.names).summary()


def confirm(series=20_000, rows=100):
    frame = table(series, rows, 1).frame
    shift = {"source": sb.sources.Normal("q", 1), "correction": sb.corrections.MeanShift(0.1, along="x0")}
    return lambda: sb.confirm(frame, **KEYS, **shift).summary()


def classes(count):
    frame = pl.DataFrame({f"p{label}": np.full(100_000, 1 / count) for label in range(count)})
    source = sb.sources.Categorical({label: f"p{label}" for label in range(count)})
    return lambda: sb.correct(frame, source=source, correction=sb.corrections.LabelShift({0: 2}))


def hub(models, folder):
    """Each model has 20 MB of CSV."""
    weeks, places, ahead, levels = (index.ravel() for index in np.indices((60, 50, 4, 23)))
    level = (levels + 1) / 24
    keys = {"target": "hospital admissions", "location": places, "target_end_date": date_of(5 + 7 * (weeks + ahead))}
    rows = pl.DataFrame(keys).with_columns(
        reference_date=date_of(5 + 7 * weeks),
        horizon=ahead,
        output_type=pl.lit("quantile"),
        output_type_id=level,
        value=level,
    )
    for model in range(models):
        (own := folder / "model-output" / f"team{model}").mkdir(parents=True)
        rows.write_csv(own / "forecasts.csv", float_precision=4)
    actuals = rows.select("location", "target_end_date").unique(maintain_order=True)
    actuals = actuals.with_columns(y=np.random.default_rng(0).random(actuals.height))
    return lambda: sb.audit(folder, actuals, threads=1).summary()


#: By job and dimension: the smaller size, and what makes the job for a size and a folder.
CASES = {
    ("audit", "series"): (20_000, lambda size, _: audit(series=size)),
    ("audit", "rows"): (100, lambda size, _: audit(rows=size)),
    ("audit, shuffled", "series"): (20_000, lambda size, _: audit(series=size, is_shuffled=True)),
    ("audit", "features"): (6, lambda size, _: audit(series=5000, features=size)),
    ("audit", "quantiles"): (5, lambda size, _: quantiles(size)),
    ("audit", "horizons"): (7, lambda size, _: horizons(size)),
    ("audit", "groups"): (100, lambda size, _: groups(size)),
    ("audit of a hub", "models"): (2, hub),
    ("propose", "groups"): (100, lambda size, _: groups(size, proposes=True)),
    ("compare", "series"): (20_000, lambda size, _: compare(series=size)),
    ("compare", "rows"): (100, lambda size, _: compare(rows=size)),
    ("rank", "series"): (2000, lambda size, _: rank(series=size)),
    ("rank", "models"): (10, lambda size, _: rank(models=size)),
    ("confirm", "series"): (20_000, lambda size, _: confirm(series=size)),
    ("confirm", "rows"): (100, lambda size, _: confirm(rows=size)),
    ("correct", "classes"): (6, lambda size, _: classes(size)),
}


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024


def measure(job, dimension, size):
    """In a process of its own. Memory is that of the first run, and time the least of three."""
    with tempfile.TemporaryDirectory() as folder:
        work, times = CASES[job, dimension][1](int(size), Path(folder)), []
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS:")
        for _ in range(3):
            start = time.perf_counter()
            work()
            times.append((time.perf_counter() - start, megabytes("VmHWM:") - before))
    print(min(times)[0], times[0][1])


if __name__ == "__main__" and sys.argv[1:]:
    measure(*sys.argv[1:])
elif __name__ == "__main__":
    print("| Job | From | Seconds | MB | Times the time | Times the memory |\n|---|---|---|---|---|---|")
    for (job, dimension), (size, _) in CASES.items():
        commands = ([sys.executable, __file__, job, dimension, str(own)] for own in (size, 10 * size))
        small, large = (np.array(subprocess.check_output(command).split(), float) for command in commands)
        ratios = " | ".join(f"{ratio:.1f}" for ratio in large / small)
        print(f"| {job} | {size:,} {dimension} | {small[0]:.3f} | {small[1]:.0f} | {ratios} |", flush=True)
