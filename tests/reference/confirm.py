"""A confirmation of mean shifts to a normal source, for one series."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import sidebet as sb
from scipy.stats import norm

from . import ledger


def confirm_series(frame, corrections, weights):
    """After each time: the mixture's wealth, each component's, and the wealth against the strongest component.

    The frame has the columns t, h, y, mu, sd, g and x.
    """
    last = frame.filter(pl.col("y").is_not_nan())["t"].max()
    times = frame.select("t").unique().sort("t").filter(pl.col("t") <= last)
    streams = frame.partition_by("h", as_dict=True)
    confirming, refuting = np.zeros((2, len(corrections), times.height))
    for (horizon,), rows in streams.items():
        rows = times.join(rows, "t", "left", maintain_order="left")
        columns = {name: rows[name].to_numpy() for name in ("y", "mu", "sd", "g", "x")}
        live = ~np.isnan(list(columns.values())).any(0)
        y, mu, sd = columns["y"], columns["mu"], columns["sd"]
        for index, correction in enumerate(corrections):
            shift = shifts(correction, columns, live, horizon)
            log_ratios = np.where(live, norm.logpdf(y, mu + shift, sd) - norm.logpdf(y, mu, sd), 0)
            confirming[index] += wealth(log_ratios, live, horizon) / len(streams)
            refuting[index] += wealth(-log_ratios, live, horizon) / len(streams)
    return np.average(confirming, 0, weights), confirming, refuting.min(0)


def wealth(log_ratios, live, horizon):
    if horizon == 1:
        return np.exp(log_ratios.cumsum())
    gains = np.expm1(np.minimum(log_ratios, 13))
    score = SimpleNamespace(up=gains, down=gains, loss_up=1, loss_down=1, limit=np.minimum)
    return ledger.wealth(np.ones(len(live)), score, ledger.allowance(live, horizon), horizon)


def shifts(correction, columns, live, horizon):
    if isinstance(correction, sb.corrections.MeanShift):
        return correction.amount * columns[correction.along]
    plug_in = isinstance(correction, sb.corrections.LearnedShift)
    names = [correction.along] if plug_in else correction.along
    along = np.column_stack([np.ones(len(live)) if name is None else columns[name] for name in names])
    learn = plug_in_shifts if plug_in else newton_shifts
    return learn(correction, along, columns["y"] - columns["mu"], columns["sd"], live, horizon)


def mean_square(distances):
    """How far a direction typically moves a row, squared: over the rows that it moves, or 1 if there are none."""
    moved = distances[distances != 0]
    return np.mean(moved**2) if len(moved) else 1.0


def plug_in_shifts(correction, along, residual, sd, live, horizon):
    direction, result = along[:, 0], np.zeros(len(live))
    for step in np.flatnonzero(live):
        known = live & (np.arange(len(live)) <= step - horizon)
        distances = (direction / sd)[known]
        prior = correction.prior or mean_square(distances)
        coefficient = distances @ (residual / sd)[known] / (prior + distances @ distances)
        if correction.bound:
            result[step] = np.clip(coefficient, -correction.bound, correction.bound) * direction[step]
        else:
            result[step] = np.clip(coefficient * direction[step], -1.5 * sd[step], 1.5 * sd[step])
    return result


def newton_shifts(correction, along, residual, sd, live, horizon):
    """With no prior, it works in standard deviations, along directions of typical size 1."""
    bounds = np.full(len(live), correction.bound) if correction.bound else 1.5 * sd
    units = np.ones(len(live)) if correction.prior else sd
    theta, matrix = np.zeros(along.shape[1]), (correction.prior or 1) * np.eye(along.shape[1])
    reaches, result = np.ones(along.shape[1]), np.zeros(len(live))
    for step in range(len(live)):
        known = step - horizon
        if known >= 0 and live[known]:
            if not correction.prior:
                distances = (along / sd[:, None])[: known + 1][live[: known + 1]]
                reaches = np.sqrt([mean_square(column) for column in distances.T])
            vector = along[known] / units[known] / reaches
            shift = np.clip(theta @ vector * units[known], -bounds[known], bounds[known])
            gradient = vector * (residual[known] - shift) * units[known] / sd[known] ** 2
            normal = np.linalg.solve(matrix, vector)
            theta = theta - normal * (theta @ vector - shift / units[known]) / (normal @ vector)
            matrix += np.outer(gradient, gradient)
            theta += np.linalg.solve(matrix, gradient)
        result[step] = np.clip(theta @ (along[step] / reaches), -bounds[step], bounds[step])
    return result
