"""Seeded data whose truth is known, for examples and for measuring error rates."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from ._base.arrays import Array
from ._base.checks import level, listed, number, whole
from ._base.fork import refuse_if_forked
from ._core import InputError

__all__ = ["backtest", "markov_hits", "retail"]

_MOST_ROWS = 10**8
_FIRST_DAY = date(2023, 1, 2)
#: The size parameter of the negative binomial: the variance is mean + mean² / size.
_SIZE = 20.0
_PAST_WEEKS = 8
#: The upper decile of a standard normal.
_DECILE = 1.2816


def retail(
    *, series: int = 100, days: int = 730, quantiles: Sequence[float] = (0.1, 0.5, 0.9), seed: int = 0
) -> pl.DataFrame:
    """Negative binomial daily sales, with one-day forecasts by an oracle and by a feature-blind forecaster.

    A promotion (a fifth of days) lifts mean sales by 60% and a Saturday by 40%. The price elasticity is -1.5.
    The columns are `store`, `date`, `sales`, `promo`, `saturday`, `log_price` and, for a level such as 0.9:

    - `oracle_q0.9`, the exact quantile given the day's features;
    - `blind_q0.9`, the exact quantile of the store's sales on a day picked at random. It is right on average.

    >>> retail(series=2, days=3, quantiles=[0.9]).columns
    ['store', 'date', 'sales', 'promo', 'saturday', 'log_price', 'oracle_q0.9', 'blind_q0.9']
    """
    shape, rng = _shape(series, "days", days), _random(seed)
    promo = rng.random(shape) < 0.2
    saturday = np.broadcast_to((_FIRST_DAY.weekday() + np.arange(days)) % 7 == 5, shape)
    discount = rng.normal(0, 0.12, shape)
    mean = rng.uniform(20, 60, (series, 1)) * 1.6**promo * 1.4**saturday * np.exp(-1.5 * discount)
    columns = {
        "sales": rng.negative_binomial(_SIZE, _SIZE / (_SIZE + mean)),
        "promo": promo,
        "saturday": saturday,
        "log_price": np.log(rng.uniform(2, 10, (series, 1))) + discount,
        **_quantiles(mean, [level(quantile) for quantile in listed("quantiles", quantiles)]),
    }
    frame = _frame("store", "date", shape, columns)
    return frame.with_columns(date=(pl.col("date") + (_FIRST_DAY - date(1970, 1, 1)).days).cast(pl.Date))


def backtest(*, series: int = 50, runs: int = 78, seed: int = 0) -> pl.DataFrame:
    """Weekly runs of 14 days on the sales of `retail`, as Nixtla's cross-validation writes them.

    The columns are `unique_id`, `ds`, `cutoff`, `y`, `promo`, and the bounds of an 80% interval, such as `naive-lo-80`
    and `naive-hi-80`, from three models. Each sees the last eight weeks of sales, and none sees promotions.

    - `naive` repeats the same weekday of the last week;
    - `average` takes the mean of all days;
    - `seasonal` takes the mean of the same weekday.

    >>> backtest(series=2, runs=3).shape
    (84, 11)
    """
    weeks = _PAST_WEEKS + whole("runs", runs, 1, 10_000) + 1
    sales = retail(series=series, days=7 * weeks, quantiles=[0.5], seed=seed)
    y, promo = (sales[name].to_numpy().reshape(series, weeks, 7) for name in ("sales", "promo"))
    # These are by series, run, weekday and week.
    past = sliding_window_view(y[:, :-2], _PAST_WEEKS, 1)
    columns = {
        "y": sliding_window_view(y[:, _PAST_WEEKS:], 2, 1),
        "promo": sliding_window_view(promo[:, _PAST_WEEKS:], 2, 1),
    }
    models = {
        "naive": past[..., -1:],
        "average": past.mean((2, 3), keepdims=True),
        "seasonal": past.mean(3, keepdims=True),
    }
    for name, centre in models.items():
        margin = _DECILE * np.sqrt(((past - centre) ** 2).mean((2, 3), keepdims=True))
        columns |= {f"{name}-lo-80": (centre - margin).round(1), f"{name}-hi-80": (centre + margin).round(1)}

    store, run, weekday, week = np.indices((series, runs, 7, 2))
    cutoff = np.datetime64(_FIRST_DAY) + (7 * (_PAST_WEEKS + run) - 1).astype("m8[D]")
    keys = {"unique_id": store, "ds": cutoff + (7 * week + weekday + 1).astype("m8[D]"), "cutoff": cutoff}
    frame = pl.DataFrame(
        {name: np.broadcast_to(values, store.shape).ravel() for name, values in (keys | columns).items()}
    )
    return frame.sort("unique_id", "cutoff", "ds")


def markov_hits(
    *, series: int = 100, steps: int = 1000, quantile: float = 0.5, persistence: float = -0.3, seed: int = 0
) -> pl.DataFrame:
    """Hits that are right on average but depend on the hit before.

    The chance of a hit is `quantile + persistence * (previous hit - quantile)`, so hits alternate if
    `persistence` is negative and cluster if it is positive. The columns are `series`, `step`, `outcome`
    (-1 for a hit, else 1) and `forecast` (always 0).
    """
    shape, rng = _shape(series, "steps", steps), _random(seed)
    quantile, persistence = level(quantile), number("persistence", persistence)
    least = -min(quantile / (1 - quantile), (1 - quantile) / quantile)
    if not least <= persistence <= 1:
        raise InputError(f"at quantile {quantile}, persistence must be from {least:.3g} to 1, got {persistence}")
    draws = rng.random(shape)
    hits = draws < quantile
    for step in range(1, steps):
        hits[:, step] = draws[:, step] < quantile + persistence * (hits[:, step - 1] - quantile)
    return _frame("series", "step", shape, {"outcome": np.where(hits, -1.0, 1.0), "forecast": np.zeros(shape)})


def _random(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole("seed", seed, 0, 2**64 - 1))


def _shape(series: int, name: str, steps: int) -> tuple[int, int]:
    series = whole("series", series, 1, _MOST_ROWS)
    return series, whole(name, steps, 1, _MOST_ROWS // series)


def _frame(series: str, time: str, shape: tuple[int, int], columns: dict[str, Array]) -> pl.DataFrame:
    refuse_if_forked()
    keys = dict(zip((series, time), np.indices(shape), strict=True))
    return pl.DataFrame({name: values.reshape(-1) for name, values in (keys | columns).items()})


def _quantiles(mean: Array, levels: list[float]) -> dict[str, Array]:
    """Walk up the distribution function, counting the outcomes at which it is still below each level."""
    failure = mean / (_SIZE + mean)
    mass = (1 - failure) ** _SIZE
    cumulative, count = mass.copy(), 0
    oracle, blind = np.zeros((2, len(levels), *mean.shape), np.int64)
    while cumulative.min() < max(levels, default=0):
        for index, quantile in enumerate(levels):
            oracle[index] += cumulative < quantile
            blind[index] += cumulative.mean(1, keepdims=True) < quantile
        mass *= failure * (count + _SIZE) / (count + 1)
        cumulative += mass
        count += 1
    forecasts = {"oracle": oracle, "blind": blind}
    return {f"{name}_q{q}": values[index] for name, values in forecasts.items() for index, q in enumerate(levels)}
