"""What a user could run instead. Series are runs of rows, from each offset to the next."""

import numba
import numpy as np
from scipy.stats import chi2

RATE = 2 / (2 - np.log(3))
compiled = numba.njit(fastmath=True, error_model="numpy", cache=True)


@compiled
def ons_run(features, hits, level, theta, inverse, wealth, vector, move):
    """Plays one series by the textbook online Newton step. Returns its wealth, and the rows until 20, or 0.

    It sees a constant and the features clipped to ±1, and risks at most half its wealth.
    """
    delay, width = 0, len(theta)
    for step in range(len(hits)):
        for i in range(1, width):
            vector[i] = max(-1.0, min(1.0, features[step, i - 1]))
        raw, length = 0.0, 0.0
        for i in range(width):
            entry = 0.0
            for j in range(width):
                entry += inverse[i, j] * vector[j]
            move[i] = entry
            raw += theta[i] * vector[i]
            length += entry * vector[i]
        bet, centred = max(-0.5 / (1 - level), min(0.5 / level, raw)), hits[step] - level
        wealth = min(1e300, max(1e-300, wealth * (1 + bet * centred)))
        if delay == 0 and wealth >= 20:
            delay = step + 1
        slope = centred / (1 + bet * centred)
        damped = slope / (1 + slope * slope * length)
        along = RATE * damped + (bet - raw) / length
        for i in range(width):
            theta[i] += along * move[i]
            scale = slope * damped * move[i]
            for j in range(width):
                inverse[i, j] -= scale * move[j]
    return wealth, delay


@compiled
def ons(features, hits, offsets, level):
    width = features.shape[1] + 1
    delays, vector, move = np.zeros(len(offsets) - 1, np.int64), np.ones(width), np.zeros(width)
    for index in range(len(delays)):
        rows, theta, inverse = slice(offsets[index], offsets[index + 1]), np.zeros(width), np.eye(width)
        delays[index] = ons_run(features[rows], hits[rows], level, theta, inverse, 1.0, vector, move)[1]
    return delays


@compiled
def ons_day(features, hits, places, level, thetas, inverses, wealths):
    """One more row for the series at each place of a state."""
    vector, move = np.ones(thetas.shape[1]), np.zeros(thetas.shape[1])
    for row, at in enumerate(places):
        one = slice(row, row + 1)
        wealths[at] = ons_run(features[one], hits[one], level, thetas[at], inverses[at], wealths[at], vector, move)[0]


@compiled
def first_order(features, hits, offsets, level, follows_leader):
    """Online gradient descent, or following the regularised leader, on the same vector as `ons`."""
    width, variance = features.shape[1] + 1, level * (1 - level)
    delays, vector = np.zeros(len(offsets) - 1, np.int64), np.ones(width)
    for index in range(len(delays)):
        theta, squares, size, wealth = np.zeros(width), variance, 0.0, 1.0
        for row in range(offsets[index], offsets[index + 1]):
            raw, length = theta[0], 1.0
            for i in range(1, width):
                vector[i] = max(-1.0, min(1.0, features[row, i - 1]))
                raw, length = raw + theta[i] * vector[i], length + vector[i] ** 2
            raw *= size if follows_leader else 1.0
            bet, centred = max(-0.5 / (1 - level), min(0.5 / level, raw)), hits[row] - level
            wealth = min(1e300, max(1e-300, wealth * (1 + bet * centred)))
            if delays[index] == 0 and wealth >= 20:
                delays[index] = row - offsets[index] + 1
            slope = centred / (1 + bet * centred)
            squares += slope * slope * length
            size = 0.25 / np.sqrt(variance * squares)
            along = slope if follows_leader else size * slope + (bet - raw) / length
            for i in range(width):
                theta[i] += along * vector[i]
    return delays


def fixed(features, hits, level, coefficients):
    """Arrays have shape (series, steps)."""
    bets = np.clip(features @ coefficients, -0.9 / (1 - level), 0.9 / level)
    return (np.cumprod(1 + bets * (hits - level), 1) >= 20).argmax(1)


@compiled
def detector(features, hits, offsets, level, run_length):
    """Shiryaev-Roberts sums for four bets on the constant and on each side of each feature."""
    width, sizes = features.shape[1] + 1, np.array([0.2, -0.2, 0.5, -0.5]) / np.sqrt(level * (1 - level))
    alarms = np.zeros(len(offsets) - 1, np.int64)
    for index in range(len(alarms)):
        sums = np.zeros((width, 2, 4))
        for row in range(offsets[index], offsets[index + 1]):
            for i in range(width):
                value = features[row, i - 1] if i else 1.0
                side = int(value > 0)
                for j in range(4):
                    bet = max(-0.9 / (1 - level), min(0.9 / level, sizes[j] * abs(value)))
                    sums[i, side, j] = (sums[i, side, j] + 0.25 / width) * (1 + bet * (hits[row] - level))
            if sums.sum() >= run_length:
                alarms[index] += 1
                sums[:] = 0
    return alarms


def fleet(features, hits, level):
    """One bet a date on the mean hit of all series, and of each side of each feature."""
    scores, is_high = hits - level, features > 0
    high, rows = np.einsum("st,stf->tf", scores, is_high), is_high.sum(0)
    total = scores.sum(0)[:, None]
    means = np.hstack([total / len(hits), high / np.maximum(rows, 1), (total - high) / np.maximum(len(hits) - rows, 1)])
    bets = (means.cumsum(0) - means) / (level * (1 - level) + (means**2).cumsum(0) - means**2)
    return np.cumprod(1 + np.clip(bets, -0.9 / (1 - level), 0.9 / level) * means, 0).mean(1)


def pooled(features, hits, level):
    """Every series bets on a least-squares fit to the whole fleet's earlier dates."""
    vectors = np.concatenate([np.ones_like(hits)[..., None], features], -1).transpose(1, 0, 2)
    scores, sideways = (hits - level).T[..., None], vectors.transpose(0, 2, 1)
    squares, products = sideways @ vectors, sideways @ scores
    ridge = 80 * np.eye(vectors.shape[-1])
    slopes = np.linalg.solve(ridge + squares.cumsum(0) - squares, products.cumsum(0) - products)
    bets = np.clip(vectors @ slopes / (level * (1 - level)), -0.9 / (1 - level), 0.9 / level)
    return np.cumprod(1 + bets * scores, 0)


def kupiec(hits, level):
    """Whether Kupiec's test of the hit rate so far rejects at 5%, after each step of arrays shaped (series, steps)."""
    rows, count = np.arange(1, hits.shape[1] + 1), hits.cumsum(1)
    terms = (seen * np.log(np.maximum(seen, 1) / (rows * p)) for seen, p in ((count, level), (rows - count, 1 - level)))
    return 2 * sum(terms) > chi2.ppf(0.95, 1)
