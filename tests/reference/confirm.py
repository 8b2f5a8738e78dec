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
    score = SimpleNamespace(up=gains, down=gains, loss_up=1, loss_down=1)
    return ledger.wealth(np.ones(len(live)), score, ledger.allowance(live, horizon), horizon)


def shifts(correction, columns, live, horizon):
    if isinstance(correction, sb.corrections.MeanShift):
        return correction.amount * columns[correction.along]
    plug_in = isinstance(correction, sb.corrections.LearnedShift)
    names = [correction.along] if plug_in else correction.along
    along = np.column_stack([np.ones(len(live)) if name is None else columns[name] for name in names])
    residual, precision, bound = columns["y"] - columns["mu"], columns["sd"] ** -2.0, correction.bound
    theta, total, matrix = np.zeros(len(names)), np.zeros(len(names)), correction.prior * np.eye(len(names))
    result = np.zeros(len(live))
    for step in range(len(live)):
        known = step - horizon
        if known >= 0 and live[known]:
            vector = along[known]
            if plug_in:
                total += vector * residual[known] * precision[known]
                matrix += np.outer(vector, vector) * precision[known]
                theta = np.clip(total / matrix[0], -bound, bound)
            else:
                shift, normal = np.clip(theta @ vector, -bound, bound), np.linalg.solve(matrix, vector)
                gradient = vector * (residual[known] - shift) * precision[known]
                matrix += np.outer(gradient, gradient)
                theta = (
                    theta - normal * (theta @ vector - shift) / (normal @ vector) + np.linalg.solve(matrix, gradient)
                )
        result[step] = theta @ along[step] if plug_in else np.clip(theta @ along[step], -bound, bound)
    return result
