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


def reading(frame):
    """The limit for a frame: one pass over each column."""
    return lambda: [column.to_physical().max() for column in frame]
