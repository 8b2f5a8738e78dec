"""How far a monitor's rows have got."""

from typing import NamedTuple

import numpy as np
import polars as pl

from .._update.state import State
from .data import AnyData


class Feed(NamedTuple):
    #: Whether the last update brought any forecast that was new or had changed, and any outcome.
    has_new_forecasts: bool
    has_new_outcomes: bool
    #: The time that the outcomes of most series have reached. It is a column with one value, or with none.
    latest: pl.Series
    #: How many series are expected to report, and how many of those have fallen behind.
    expected: int
    stale: int


def feed_of(state: State, data: AnyData) -> Feed:
    last = np.sort(np.concatenate([model.reports["series"]["last"][model.expected] for model in data.models]))
    stale = sum(int((model.stale & model.expected).sum()) for model in data.models)
    median = last[max(len(last) - 1, 0) // 2 :][:1]
    return Feed(state.has_new_forecasts, state.has_new_outcomes, data.plan.times(median), len(last), stale)
