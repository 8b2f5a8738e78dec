"""Bets on periods won, and the contenders that follow, for one series or a fleet whose series share their times."""

from itertools import combinations

import numpy as np
import polars as pl

from .compare import pinball

STAKES = np.array([0.15, 0.3, 0.5, 0.75])
WEIGHTS = np.array([0.1, 0.15, 0.3, 0.45])


def periods_of(steps, horizons, tail_chance):
    """The last step of each period that has ended. `steps` has the `rows`, `outcomes` and `shows_run` of each."""
    span = max(horizons) - min(horizons) + 1
    ends, runs = [-1], [0]

    def has_enough(last):
        own = steps[ends[-1] + 1 : last + 1]
        return own["rows"].sum() * tail_chance > 1.999 and own["outcomes"].sum() * tail_chance > 0.999

    for step, shows_run in enumerate(steps["shows_run"]):
        gap = runs[-1] - runs[-2] if len(runs) > 1 else 0
        if (shows_run or (gap and (step - runs[-1]) % gap == 0)) and has_enough(step - 1):
            ends.append(step - 1)
        if shows_run:
            gap = step - runs[-1]
            runs.append(step)
        since = step - runs[-1] + 1
        if (since == min(gap or span, span) or since > span) and has_enough(step):
            ends.append(step)
    return ends[1:]


def shares_of(ends, origins, longest):
    """Given the last step of each period, and the earliest origin among its rows."""
    shares = []
    for number, (length, origin) in enumerate(zip(np.diff(ends, prepend=-1), origins, strict=True)):
        still_open = [share for share, end in zip(shares, ends[:number], strict=True) if end > origin]
        shares.append(max(0, min(1 / (1 + len(still_open)), 1 / np.ceil(longest / length), 1 - sum(still_open))))
    return np.array(shares)


def gains(frame, own, rival, levels, censored):
    """By how much each row's loss was lower for one model than for its rival: at worst, and as recorded."""
    y = frame["y"].to_numpy()
    least = np.where(np.isnan(y), -np.inf, y)
    is_in_doubt = np.isnan(y) | (frame[censored].to_numpy() if censored else False)
    worst = recorded = 0
    for level in levels:
        ours, theirs = (frame[f"{name}{level}"].to_numpy() for name in (own, rival))
        gain, *others = (
            pinball(at - theirs, level) - pinball(at - ours, level)
            for at in (y, np.maximum(least, ours), np.maximum(least, theirs))
        )
        worst = worst + np.where(is_in_doubt, np.minimum(*others), gain)
        recorded = recorded + gain
    return np.nan_to_num(worst), np.nan_to_num(recorded)


def contest(frame, models, levels, horizons, censored=None):
    """The number of periods, and by model and rival: the periods won, and the evidence.

    The frame has the columns id, t, h and y, and such as a0.9 for each model and level.
    """
    frame = frame.filter(pl.col("t") <= pl.col("t").filter(pl.col("y").is_not_nan()).max())
    having = sum(pl.sum_horizontal(pl.col(f"{name}{level}").is_nan() for level in levels) == 0 for name in models)
    frame = frame.with_columns(step=pl.col("t").rank("dense").cast(int) - 1, is_contested=having >= 2)
    by_horizon = frame.group_by("step", "h").agg(rows=pl.sum("is_contested"))
    steps = by_horizon.group_by("step").agg(
        pl.sum("rows"), outcomes=pl.max("rows"), shows_run=pl.min("h") == min(horizons)
    )
    is_one_series = frame["id"].n_unique() == 1
    steps = steps.sort("step").with_columns(pl.col("outcomes").clip(0, 1 if is_one_series else None))
    tails = min(levels), 1 - max(levels)
    ends = periods_of(steps, horizons, sum(tails) if max(tails) < 0.5 else min(tails))

    period = np.searchsorted(ends, frame["step"])
    origin = np.where(frame["is_contested"], frame["step"] - frame["h"], np.inf)
    shares = shares_of(ends, [origin[period == number].min() for number in range(len(ends))], max(horizons))
    may_be_open = max(horizons) > 1 or ends[-1] < steps.height - 1
    safe = 1 - np.exp(STAKES - 1) if may_be_open else 1
    wins, evidence = np.zeros((2, len(models), len(models)))
    for own, rival in np.argwhere(~np.eye(len(models), dtype=bool)):
        worst, recorded = gains(frame, models[own], models[rival], levels, censored)
        signs = np.sign(np.bincount(period, worst, len(ends) + 1)[:-1].round(6))
        wealth = np.prod((1 + STAKES[:, None] * signs) ** shares, 1)
        wins[own, rival] = (signs > 0).sum()
        evidence[own, rival] = (WEIGHTS * safe * wealth).sum() * (recorded.sum() > 1e-6)
    return len(ends), wins, evidence


def contenders(evidence, alpha):
    """Closed testing, by trying every set of models."""
    count = len(evidence)
    against = evidence.sum(0) / (count - 1)
    sets = [list(own) for size in range(1, count + 1) for own in combinations(range(count), size)]
    return [any(model in own and against[own].mean() < 1 / alpha for own in sets) for model in range(count)]
