"""Each kind of forecast beside a quantile, through each interface. Only probabilities have outcomes of 0 and 1."""

import subprocess
import sys

import polars as pl
import pytest
import sidebet as sb
from tables import KEYS, LEVEL, reading, table

QUANTILE = {"quantiles": {LEVEL: "q"}}, "--quantiles 0.9=q"
# The options, the flags, and the quantiles that make as many tests.
KINDS = {
    "interval": ({"intervals": {LEVEL: ("zero", "q")}}, "--intervals 0.9=zero:q", QUANTILE),
    "probability": ({"probability": "q", "outcome": "hit"}, "--probability q --outcome hit", QUANTILE),
    "mean": ({"mean": "half"}, "--mean half", QUANTILE),
    "shortfall": (
        {"quantiles": {LEVEL: "q"}, "shortfall": {LEVEL: "tail"}},
        "--quantiles 0.9=q --shortfall 0.9=tail",
        ({"quantiles": {LEVEL: "q", 0.95: "tail"}}, "--quantiles 0.9=q,0.95=tail"),
    ),
}


def in_arrays(data, frame, options):
    def grids(named):
        if isinstance(named, dict):
            return {key: grids(one) for key, one in named.items()}
        return tuple(map(grids, named)) if isinstance(named, tuple) else data.grid(frame[named].to_numpy())

    given = grids({"outcome": "y"} | options)
    outcomes = given.pop("outcome")
    return lambda: sb.arrays.audit(outcomes, horizon=1, features=data.grid(data.x), threads=1, **given)


def in_a_monitor(data, frame, options):
    def work():
        monitor = sb.AuditMonitor(**KEYS | options, horizon=1, features=data.names)
        monitor.update(frame)
        monitor.result()

    return work


@pytest.mark.parametrize("interface", ["frame", "summary", "arrays", "monitor", "command"])
@pytest.mark.parametrize("kind", KINDS)
def test_kinds(race, kind, interface, tmp_path):
    data, (*ours, theirs) = table(), KINDS[kind]
    frame = data.frame.with_columns(
        hit=data.hits, zero=pl.col("q") * 0, half=pl.col("q") - 0.4, tail=pl.col("q") + 0.05
    )
    if interface == "command":
        frame.write_parquet(tmp_path / "table.parquet")

    def work(options, flags):
        if interface == "command":
            words = f"-m sidebet audit --horizon 1 --threads 1 --features {','.join(data.names)} {flags}".split()
            return lambda: subprocess.run([sys.executable, *words, tmp_path / "table.parquet"], capture_output=True)
        if interface in ("arrays", "monitor"):
            return (in_arrays if interface == "arrays" else in_a_monitor)(data, frame, options)
        read = str if interface == "summary" else lambda result: result.series
        return lambda: read(sb.audit(frame, **KEYS | options, horizon=1, features=data.names))

    peer = {"quantiles": work(*theirs)}
    race("Audit, by kind of forecast", f"{kind}, {interface}", data.rows, work(*ours), peer, reading(data.frame))
