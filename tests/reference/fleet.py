"""A fleet's evidence and its pooled bets, date by date. Every series has every date."""

import numpy as np

from . import features


def vectors(columns):
    """The constant and each standardised feature, with shape (series, dates, 1 + features)."""
    scaled = [[features.standardised(row, np.ones(len(row), bool)) for row in column] for column in columns]
    return np.stack([np.ones_like(columns[0]), *scaled], -1)


def log_e(y, q, level, horizon, numbers, labels, levels):
    """After each date. `labels` are the codes of one category with room for `levels`."""
    up, down = (y < q) - level, ~(y > q) - level
    cells = [(1 / (2 + len(numbers)), np.ones(y.shape, bool))]
    for values, scaled in zip(numbers, vectors(numbers).transpose(2, 0, 1)[1:], strict=True):
        is_high = np.where(scaled == 0, values > 0, scaled > 0)
        cells += [(cells[0][0] / 2, side) for side in (is_high, ~is_high)]
    cells += [(cells[0][0] / levels, labels == code) for code in range(levels)]
    risk, total = 0.9 if horizon == 1 else 0.75, 0
    for weight, inside in cells:
        means = np.array([(score * inside).sum(0) / np.maximum(inside.sum(0), 1) for score in (up, down)])
        wealth = [1.0 if horizon == 1 else 0.25]
        for date in range(y.shape[1]):
            known = means[:, : max(0, date - horizon + 1)]
            edges = known.sum(1) / (level * (1 - level) + (known**2).sum(1))
            bet = np.clip(max(edges[0], 0) + min(edges[1], 0), -risk / (1 - level), risk / level)
            wealth.append(wealth[-1] * (1 + bet * means[int(bet < 0), date]) ** (1 / horizon))
        total += weight * np.array(wealth[1:])
    return np.log(total)


def pooled_bets(y, q, level, horizon, numbers, labels):
    scores, exact = [(y < q) - level, ~(y > q) - level], vectors(numbers)
    rounded, bets = np.round(exact * 8) / 8, np.zeros(y.shape)
    for date in range(horizon, y.shape[1]):
        known = np.s_[:, : date - horizon + 1]
        x, predictions = rounded[known].reshape(-1, exact.shape[-1]), []
        for score in (one[known] for one in scores):
            slopes = np.linalg.solve(x.T @ x + 80 * np.eye(x.shape[1]), x.T @ score.ravel())
            own = [(score - score.mean())[labels[known] == code] for code in labels[:, date]]
            predictions.append(exact[:, date] @ slopes + [rows.sum() / (len(rows) + 80) for rows in own])
        bets[:, date] = (np.maximum(predictions[0], 0) + np.minimum(predictions[1], 0)) / (level * (1 - level))
    return bets
