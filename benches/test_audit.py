"""Audits on one thread. sidebet starts from a frame and builds the `series` table; peers get bare arrays."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import peers
import polars as pl
import pytest
import sidebet as sb
import ville
from tables import KEYS, LEVEL, reading, table

t = pl.col("t")


def audit(data, frame, table="series", **changes):
    options = KEYS | {"quantiles": {LEVEL: "q"}, "horizon": 1, "features": data.names} | changes
    return lambda: getattr(sb.audit(frame, **options), table)


def ons(data):
    return peers.ons(data.x, data.hits, data.offsets, LEVEL)


def ons_of(frame, names, keys=("id",)):
    """The same from a frame whose rows are in order."""
    offsets = np.cumsum([0, *frame.select(pl.struct(keys).rle().struct.field("len")).to_series()])
    return peers.ons(frame[names].to_numpy(order="c"), (frame["y"] <= frame["q"]).to_numpy(), offsets, LEVEL)


@pytest.mark.parametrize("name", ["Portfolio", "ONS", "OGD", "FTRL", "Fixed"])
def test_skeptics(race, name):
    data, skeptic = table(), getattr(sb.skeptics, name)()
    peer = {"Numba ONS": lambda: ons(data)}
    if name in ("OGD", "FTRL"):
        peer = {f"Numba {name}": lambda: peers.first_order(data.x, data.hits, data.offsets, LEVEL, name == "FTRL")}
    elif name == "Fixed":
        skeptic = sb.skeptics.Fixed(coefficients=dict.fromkeys(data.names, 0.1))
        peer = {"NumPy": lambda: peers.fixed(data.grid(data.x), data.grid(data.hits), LEVEL, np.full(8, 0.1))}
    race("Audit, by skeptic", name, data.rows, audit(data, data.frame, skeptic=skeptic), peer, reading(data.frame))


EXTRAS = {
    "with the fleet's verdict": (
        {"table": "fleet"},
        "NumPy",
        lambda data: peers.fleet(data.grid(data.x), data.grid(data.hits), LEVEL),
    ),
    "with the findings": (
        {"table": "findings"},
        "NumPy",
        lambda data: peers.fleet(data.grid(data.x), data.grid(data.hits), LEVEL),
    ),
    "with pooling": (
        {"pool": True},
        "NumPy",
        lambda data: peers.pooled(data.grid(data.x), data.grid(data.hits), LEVEL),
    ),
    "with the change detector": (
        {"run_length": 1000},
        "Numba",
        lambda data: peers.detector(data.x, data.hits, data.offsets, LEVEL, 1000),
    ),
}


@pytest.mark.parametrize("name", EXTRAS)
def test_extras(race, name):
    data, (options, language, extra) = table(), EXTRAS[name]
    peer = {f"Numba ONS, and it in {language}": lambda: (ons(data), extra(data))}
    race("Audit, by skeptic", name, data.rows, audit(data, data.frame, **options), peer, reading(data.frame))


def by_stream(frame):
    return frame.sort("id", "h", "t")


#: The change to the frame, the options that it needs, and what a peer must do first, if anything.
FORMS = {
    "text ids": (lambda frame: frame.with_columns(id=pl.format("store {}", "id")), {}, None),
    "composite keys": (
        lambda frame: frame.with_columns(store=pl.format("store {}", pl.col("id") // 100), id=pl.col("id") % 100),
        {"series": ["store", "id"]},
        None,
    ),
    "float32": (lambda frame: frame.cast({pl.Float64: pl.Float32}), {}, None),
    "nulls": (
        lambda frame: frame.with_columns(pl.when(pl.int_range(pl.len()) % 97 > 0).then(pl.col("^(y|x.*)$"))),
        {},
        lambda frame: frame.fill_null(0),
    ),
    "sorted by time": (lambda frame: frame.sort("t", "id"), {}, lambda frame: frame.sort("id", "t")),
    "shuffled": (lambda frame: frame.sample(fraction=1, shuffle=True, seed=0), {}, lambda frame: frame.sort("id", "t")),
    "horizon 28": (lambda frame: frame, {"horizon": 28}, None),
    "horizon from an origin": (lambda frame: frame.with_columns(o=t - 1), {"horizon": None, "origin": "o"}, None),
    "horizons 1 to 28 in turn": (lambda frame: frame.with_columns(h=t % 28 + 1), {"horizon": "h"}, by_stream),
    "horizons 1 to 28 at each time": (
        lambda frame: frame.with_columns(id=pl.col("id") // 28, h=pl.col("id") % 28 + 1).sort("id", "t", "h"),
        {"horizon": "h"},
        by_stream,
    ),
    "interactions": (lambda frame: frame, {"interactions": True}, None),
    "lag 2": (lambda frame: frame, {"lag": 2}, None),
    "censored": (lambda frame: frame.with_columns(out=t % 50 == 0), {"censored": "out"}, None),
    "two threads": (lambda frame: frame, {"threads": 2}, None),
}


@pytest.mark.parametrize("name", FORMS)
def test_forms(race, name):
    data, (change, options, first) = table(), FORMS[name]
    frame = change(data.frame).rechunk()
    keys = ("id", "h") if "h" in frame else ("id",)
    peer = {"Numba ONS": lambda: ons(data)}
    if first:
        peer = {"Polars, Numba ONS": lambda: ons_of(first(frame), data.names, keys)}
    race("Audit, by form", name, data.rows, audit(data, frame, **options), peer, reading(frame))


@pytest.mark.parametrize("count", [9, 23])
def test_quantiles(race, count):
    data, levels = table(), {(index + 1) / (count + 1): f"q{index}" for index in range(count)}
    frame = data.frame.with_columns(**{name: np.full(data.rows, level) for level, name in levels.items()})
    peer = {"Numba ONS": lambda: [peers.ons(data.x, data.y <= level, data.offsets, level) for level in levels]}
    race("Audit, by form", f"{count} quantiles", data.rows, audit(data, frame, quantiles=levels), peer, reading(frame))


@pytest.mark.parametrize("name", ["arrays", "pandas", "Parquet", "CSV", "command, Parquet"])
def test_interfaces(race, tmp_path, name):
    data, path = table(), tmp_path / ("table.csv" if name == "CSV" else "table.parquet")
    work, peer, limit = audit(data, path), {"Numba ONS": lambda: ons(data)}, reading(data.frame)
    if name == "arrays":
        y, x, q = data.grid(data.y), data.grid(data.x), {LEVEL: data.grid(data.frame["q"].to_numpy())}
        work = lambda: sb.arrays.audit(y, q, horizon=1, features=x, threads=1)  # noqa: E731
    elif name == "pandas":
        work = audit(data, data.frame.to_pandas())
    else:
        write, read = (
            (data.frame.write_csv, pl.read_csv) if name == "CSV" else (data.frame.write_parquet, pl.read_parquet)
        )
        write(path)
        peer, limit = {"Polars, Numba ONS": lambda: ons_of(read(path), data.names)}, lambda: read(path)
    if name.startswith("command"):
        flags = f"--series id --time t --quantile {LEVEL}=q --horizon 1 --threads 1 --features {','.join(data.names)}"
        script = f"import polars as pl; frame = pl.read_parquet({str(path)!r})"
        work, limit = process("-m", "sidebet", "audit", path, *flags.split()), process("-c", script)
        script += f"""; import numpy as np, peers
x, hits = frame[{data.names}].to_numpy(order="c"), (frame["y"] <= frame["q"]).to_numpy()
peers.ons(x, hits, np.cumsum([0, *frame["id"].rle().struct["len"]]), {LEVEL})
peers.fleet(x.reshape{data.grid(data.x).shape}, hits.reshape{data.grid(data.y).shape}, {LEVEL})"""
        peer = {"a script with the fleet": process("-c", script)}
    race("Audit, by interface", name, data.rows, work, peer, limit)


def process(*arguments):
    return lambda: subprocess.run(
        [sys.executable, *arguments], cwd=Path(__file__).parent, capture_output=True, check=True
    )


SHAPES = {
    "no features": (12_000, 400, 0),
    "64 features": (2_000, 400, 64),
    "a million series of 30": (1_000_000, 30, 8),
    "very uneven lengths": (12_000, None, 8),
    "one series of 10⁷": (1, 10**7, 8),
    "one series of 10⁷, no features": (1, 10**7, 0),
    "one series of 100": (1, 100, 8),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(race, name):
    data = table(*SHAPES[name])
    peer = {"Numba ONS": lambda: ons(data)}
    if not data.names:
        peer["ville"] = lambda: [ville.BettingTest(LEVEL).fit(hits) for hits in data.grid(data.hits)]
    race("Audit, by shape", name, data.rows, audit(data, data.frame), peer, reading(data.frame))
