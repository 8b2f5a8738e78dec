"""A comparison of two forecasters, for one series or for a fleet's sums by date."""

import numpy as np
import polars as pl

WEIGHTS = np.array([1, 1, 1, 1, 1, 2, 3, 5, 7, 10, 15, 18, 17, 10, 5, 3]) / 100


def pinball(errors, level):
    return np.maximum(level * errors, (level - 1) * errors)


def margins(frame, levels, missing, censored=None):
    """For each row with a pair of forecasts: how much each side could have lost by, and how much it won by.

    The frame has the columns y, and old0.9 and new0.9 for each level.
    """
    y, sums, live = frame["y"].to_numpy(), np.zeros((4, frame.height)), False
    corners = frame[[f"{name}{level}" for name in ("old", "new") for level in levels]].to_numpy().T
    at_corners = np.zeros(corners.shape)
    for level in levels:
        old, new = (frame[f"{name}{level}"].to_numpy() for name in ("old", "new"))
        ends = [
            pinball(at - old, level) - pinball(at - new, level) for at in (np.minimum(old, new), np.maximum(old, new))
        ]
        risks, gain = (-np.min(ends, 0), np.max(ends, 0)), pinball(y - old, level) - pinball(y - new, level)
        # A censored outcome may have been any larger one, and the gain is monotone in the outcome.
        beyond = np.where(frame[censored], ends[1], gain) if censored else gain
        gains = [
            np.where(np.isnan(y), -risk * (missing == "tie"), np.minimum(sign * gain, sign * beyond))
            for risk, sign in zip(risks, (1, -1), strict=True)
        ]
        sums, live = sums + np.nan_to_num([*risks, *gains]), live | ~np.isnan(old + new)
        at_corners += np.nan_to_num(pinball(corners - old, level) - pinball(corners - new, level))
    # One outcome settles all the quantiles, so the worst case is at one of the forecasts.
    sums[:2] = np.maximum(-at_corners.min(0), 0), np.maximum(at_corners.max(0), 0)
    sums[2:] = np.maximum(sums[2:], -sums[:2])
    return frame.with_columns(**dict(zip(("risk0", "risk1", "gain0", "gain1"), sums, strict=True))).filter(live)


def shares(steps, horizon):
    """Each row's share of its stream."""
    units = []
    for index, step in enumerate(steps):
        spent = sum(given for given, other in zip(units, steps, strict=False) if other > step - horizon)
        units.append(min(step - steps[index - 1] if index else 1, horizon - spent))
    return np.array(units) / horizon


def compare_series(rows, times, horizons):
    """The log evidence for the challenger and for the champion after each of `times`, given `margins` with t and h."""
    rows = rows.filter(pl.col("t") <= max(times)).sort("t", "h")
    rows = rows.with_columns(step=np.searchsorted(times, rows["t"]))
    rows = pl.concat(
        own.with_columns(w=shares(own["step"].to_list(), h) / len(horizons))
        for (h,), own in rows.partition_by("h", as_dict=True).items()
    )
    sizes = 2.0 ** np.arange(-12, 4) / np.sqrt(sum(horizons) * len(horizons))
    logs, risked, rounds, began, unit, paths = np.zeros((2, 16)), np.zeros(2), 0, 0, np.inf, []
    for step in range(len(times)):
        now = rows.filter(step=step)
        risks = now["risk0", "risk1"].to_numpy().sum(0)
        if risks.sum() > 100 * risked.sum():
            unit, began, rounds = risks.sum(), step, rounds + 1
            logs = np.log(0.8 if rounds == 1 else 0.4 / 2**rounds) - np.outer(risked, sizes / unit)
        risked += risks
        for row in now.iter_rows(named=True):
            for side in 0, 1:
                risk, gain, share = row[f"risk{side}"], row[f"gain{side}"], row["w"]
                if share == 0 or step - began < row["h"] - min(horizons):
                    logs[side] -= sizes / unit * risk
                else:
                    bets = sizes / unit / share
                    excess = np.maximum(0, bets * risk - (0.75 if max(horizons) > 1 else 0.9))
                    logs[side] += share * (np.log1p(excess + bets * gain) - excess)
        paths.append(np.logaddexp.reduce(logs + np.log(WEIGHTS), axis=1))
    return np.array(paths).T + (np.log(0.22) if max(horizons) > 1 else 0)
