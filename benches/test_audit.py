"""Throughput of audits. The first case of each group is its baseline."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
import ville
from peers import numba_ons

SERIES, STEPS, LEVEL = 12_000, 400, 0.9
ROWS = SERIES * STEPS
FEATURES = [f"x{index}" for index in range(8)]
OPTIONS = {"outcome": "y", "quantiles": {LEVEL: "q"}, "series": "id", "time": "t", "horizon": 1, "threads": 1}
t = pl.col("t")


class Data:
    def __init__(self):
        rng = np.random.default_rng(0)
        self.x, self.y = rng.normal(size=(SERIES, STEPS, len(FEATURES))), rng.random((SERIES, STEPS))
        self.q = np.full(self.y.shape, LEVEL)
        self.hits = (self.y <= LEVEL).astype(float)
        ids, times = np.indices(self.y.shape).reshape(2, -1)
        columns = {name: self.x[..., index].ravel() for index, name in enumerate(FEATURES)}
        self.frame = pl.DataFrame({"id": ids, "t": times, "y": self.y.ravel(), "q": self.q.ravel(), **columns})

    def cut(self, steps):
        """The same rows as series of another length."""
        row = np.arange(ROWS)
        return self.frame.with_columns(id=row // steps, t=row % steps)


@pytest.fixture(scope="module")
def data():
    return Data()


def audit(frame, **changes):
    return lambda: sb.audit(frame, **{**OPTIONS, "features": FEATURES, **changes}).series


def all_horizons(data, count):
    frame = data.frame.head(ROWS // count)
    return pl.concat(frame.with_columns(h=h) for h in range(1, count + 1)).sort("id", "t", "h")


CASES = {
    "panel, 8 features": {
        "Numba ONS": lambda data: lambda: numba_ons(data.x, data.hits, LEVEL),
        "Portfolio": lambda data: audit(data.frame),
        "ONS": lambda data: audit(data.frame, skeptic=sb.skeptics.ONS()),
        "OGD": lambda data: audit(data.frame, skeptic=sb.skeptics.OGD()),
        "FTRL": lambda data: audit(data.frame, skeptic=sb.skeptics.FTRL()),
        "Portfolio, arrays": lambda data: (
            lambda: sb.arrays.audit(data.y, {LEVEL: data.q}, horizon=1, features=data.x, threads=1)
        ),
    },
    "panel, marginal": {
        "ville": lambda data: lambda: [ville.BettingTest(LEVEL).fit(hits) for hits in data.hits],
        "Portfolio": lambda data: audit(data.frame, features=[]),
    },
    "one series, marginal": {
        "ville": lambda data: lambda: ville.BettingTest(LEVEL).fit(data.hits.ravel()),
        "Portfolio": lambda data: audit(data.cut(ROWS), features=[]),
    },
    "one series, 8 features": {
        "Numba ONS": lambda data: lambda: numba_ons(data.x.reshape(1, ROWS, -1), data.hits.reshape(1, -1), LEVEL),
        "Portfolio": lambda data: audit(data.cut(ROWS)),
    },
    "Portfolio on other shapes": {
        "panel, 8 features": lambda data: audit(data.frame),
        "two threads": lambda data: audit(data.frame, threads=2),
        "30 rows per series": lambda data: audit(data.cut(30)),
        "9 quantiles": lambda data: audit(data.frame, quantiles={level / 10: "q" for level in range(1, 10)}),
        "horizon 28": lambda data: audit(data.frame, horizon=28),
        "horizons 1 to 8 at every time": lambda data: audit(all_horizons(data, 8), horizon="h"),
        "horizons 1 to 28 in turn": lambda data: audit(data.frame.with_columns(h=t % 28 + 1), horizon="h"),
        "horizon from an origin": lambda data: audit(data.frame.with_columns(o=t - 1), horizon=None, origin="o"),
        "text ids": lambda data: audit(data.frame.with_columns(id=pl.format("store {}", "id"))),
        "float32": lambda data: audit(data.frame.cast({pl.Float64: pl.Float32})),
        "sorted by time": lambda data: audit(data.frame.sort("t", "id")),
        "shuffled": lambda data: audit(data.frame.sample(fraction=1, shuffle=True, seed=0)),
    },
}


@pytest.mark.parametrize(("group", "name"), [(group, name) for group, cases in CASES.items() for name in cases])
def test_throughput(measure, data, group, name):
    measure(group, name, ROWS, CASES[group][name](data))


def test_a_hundred_rows(measure, data):
    measure("small", "100 rows, 8 features", 100, audit(data.frame.head(100)))
