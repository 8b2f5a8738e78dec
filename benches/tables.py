"""Perfect forecasts of uniform outcomes, as a frame for sidebet and as bare arrays for its peers."""

from functools import lru_cache

import numpy as np
import polars as pl

LEVEL = 0.9
SHAPE = 12_000, 400
KEYS = {"outcome": "y", "series": "id", "time": "t", "threads": 1}


class Table:
    def __init__(self, lengths, features):
        rng, self.rows = np.random.default_rng(0), int(np.sum(lengths))
        self.offsets, self.names = np.cumsum([0, *lengths]), [f"x{index}" for index in range(features)]
        self.x, self.y = rng.standard_normal((self.rows, features)), rng.random(self.rows)
        self.hits, ids = (self.y <= LEVEL).astype(float), np.repeat(np.arange(len(lengths)), lengths)
        columns = {
            "id": ids,
            "t": np.arange(self.rows) - self.offsets[ids],
            "y": self.y,
            "q": np.full(self.rows, LEVEL),
        }
        self.frame = pl.DataFrame(columns | {name: self.x[:, index].copy() for index, name in enumerate(self.names)})

    def grid(self, values):
        """One row per series, if all are equally long."""
        return values.reshape(len(self.offsets) - 1, -1, *values.shape[1:])


@lru_cache(1)
def table(series=SHAPE[0], steps=SHAPE[1], features=8):
    """With `steps=None`, lengths are log-normal around 100, from a few rows to tens of thousands."""
    uneven = np.exp(np.random.default_rng(0).normal(4.6, 1.6, series)).astype(int) + 1
    return Table(uneven if steps is None else [steps] * series, features)


@lru_cache(1)
def backtest(series, runs, horizons, gap):
    """As Nixtla writes it, with two models' 80% intervals for normal outcomes around each series' own level."""
    rng = np.random.default_rng(0)
    run, owner, ahead = (index.ravel() for index in np.indices((runs, series, horizons)))
    day = run * gap + ahead + 1
    centre = rng.uniform(50, 100, series)[owner] + rng.normal(0, 0.05, len(day))
    outcomes = centre.reshape(runs, series, horizons).mean((0, 2))[:, None] + rng.normal(size=(series, day.max() + 1))
    columns = {"unique_id": owner, "ds": date_of(day), "cutoff": date_of(run * gap), "y": outcomes[owner, day]}
    for model, reach in ("narrow", 0.7), ("right", 1.2816):
        columns |= {model: centre, f"{model}-lo-80": centre - reach, f"{model}-hi-80": centre + reach}
    return pl.DataFrame(columns)


def reading(frame):
    """The limit for a frame: one pass over each column."""
    return lambda: [column.to_physical().max() for column in frame]


def date_of(days):
    """Day 0 is a Monday."""
    return np.datetime64("2024-01-01") + days.astype("m8[D]")
