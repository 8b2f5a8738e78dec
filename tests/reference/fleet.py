"""A fleet's evidence and its pooled bets, date by date. Every series has every date."""

import numpy as np

from . import features, runs


def vectors(columns):
    """The constant and each standardised feature, with shape (series, dates, 1 + features)."""
    scaled = [[features.standardised(row, np.ones(len(row), bool)) for row in column] for column in columns]
    return np.stack([np.ones_like(columns[0]), *scaled], -1)


def cells_of(numbers, labels, levels):
    """For each feature, the rows of each cell. `labels` are the codes of one category with room for `levels`."""
    found = []
    for values, scaled in zip(numbers, vectors(numbers).transpose(2, 0, 1)[1:], strict=True):
        is_high = features.is_high(values, scaled)
        found.append([~is_high, is_high])
    return [*found, [labels == code for code in range(levels)]]


def learner(up, down, inside, level, horizon):
    """One cell's wealth after each date. What it knows is brought up to date every `horizon` dates."""
    risk = 0.9 if horizon == 1 else 0.75
    scores, most_rows, wealth = [np.zeros(2)], [0.0], [1.0 if horizon == 1 else 0.25]
    for date, rows in enumerate(inside.sum(0)):
        known = 0 if date < horizon else date - horizon + 1 - (date - horizon) % max(horizon - 1, 1)
        learned = np.array(scores[: known + 1])
        edges = learned.sum(0) / (level * (1 - level) + (learned**2).sum(0))
        bet = np.clip(max(edges[0], 0) + min(edges[1], 0), -risk / (1 - level), risk / level)
        sums = np.array([(score * inside)[:, date].sum() for score in (up, down)])
        scores.append(sums / max(rows, most_rows[known], 1))
        most_rows.append(max(rows, 0.98 * most_rows[-1]) if rows else most_rows[-1])
        wealth.append(wealth[-1] * (1 + bet * scores[-1][int(bet < 0)]) ** (1 / horizon))
    return np.array(wealth[1:])


def log_e(y, q, level, horizon, numbers, labels, levels):
    """After each date."""
    up, down = (y < q) - level, ~(y > q) - level
    cells = cells_of(numbers, labels, levels)
    directions = [[np.ones(y.shape, bool)], *cells]
    by_horizon = np.mean(
        [np.mean([learner(up, down, inside, level, horizon) for inside in own], 0) for own in directions], 0
    )
    bands = [band for scaled in vectors(numbers).transpose(2, 0, 1)[1:] for band in features.bands(scaled)]
    by_horizon = 0.85 * by_horizon + 0.15 * np.mean([learner(up, down, band, level, horizon) for band in bands], 0)
    paid = runs.payoffs({level: (y < q)[:, None]}, {level: (y > q)[:, None]}, {level: True})
    masks = [[{level: inside[:, None]} for inside in own] for own in cells]
    by_runs = runs.wealth(paid, masks, np.ones(y.shape[1], bool), [horizon])
    # No row is behind the periods, so the wealth set aside for such rows keeps its safe quarter.
    return np.log(runs.SHARE * by_runs + (1 - runs.SHARE) * (0.9 * by_horizon + 0.1 * 0.25))


def interval(shares, horizon, scanned, alpha=0.05):
    """For the mean of some dates' shares of hits, which have equally many rows and no ties."""
    stakes = np.array([0.012, 0.04, 0.12, 0.3, 0.55, 0.8, 0.95])[:, None]
    centres = 1 / (1 + np.exp(-0.7 * np.arange(-7, 8)))
    cost = np.log(2 * stakes.size * centres.size * scanned / alpha)
    cost = cost if horizon == 1 else horizon * (cost + np.log(10)) / 0.9

    def least(values):
        spread = ((values[:, None] - centres) ** 2).sum(0) / centres**2
        margins = centres * (cost + (-np.log(1 - stakes) - stakes) * spread) / (stakes * len(values))
        return max(0, values.mean() - margins.min())

    return least(shares), 1 - least(1 - shares)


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
