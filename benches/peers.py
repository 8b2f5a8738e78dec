"""What a user could run instead."""

import numba
import numpy as np


@numba.njit(fastmath=True)
def numba_ons(features, hits, level):
    """Rows until each series crosses 20, or 0, under the textbook online Newton step.

    It sees a constant and the features clipped to ±1, and risks at most half its wealth.
    """
    series, steps, width = features.shape[0], features.shape[1], features.shape[2] + 1
    rate, boundary = 2 / (2 - np.log(3)), np.log(20)
    delays, vector, move = np.zeros(series, np.int64), np.ones(width), np.zeros(width)
    for index in range(series):
        theta, inverse, log_e = np.zeros(width), np.eye(width), 0.0
        for step in range(steps):
            for i in range(1, width):
                vector[i] = max(-1.0, min(1.0, features[index, step, i - 1]))
            raw, length = 0.0, 0.0
            for i in range(width):
                entry = 0.0
                for j in range(width):
                    entry += inverse[i, j] * vector[j]
                move[i] = entry
                raw += theta[i] * vector[i]
                length += entry * vector[i]
            bet, centred = max(-0.5 / (1 - level), min(0.5 / level, raw)), hits[index, step] - level
            log_e += np.log(1 + bet * centred)
            if delays[index] == 0 and log_e >= boundary:
                delays[index] = step + 1
            slope = centred / (1 + bet * centred)
            damped = slope / (1 + slope * slope * length)
            along = rate * damped + (bet - raw) / length
            for i in range(width):
                theta[i] += along * move[i]
                scale = slope * damped * move[i]
                for j in range(width):
                    inverse[i, j] -= scale * move[j]
    return delays
