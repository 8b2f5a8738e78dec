"""Bettors. Each has `bet(step)`, and `learn(step)` for when that step's outcome becomes known."""

import numpy as np

from . import features


def bets_of(bettor, score, horizon):
    bets = np.zeros(len(score.live))
    for step in range(len(bets)):
        if step >= horizon and score.live[step - horizon]:
            bettor.learn(step - horizon)
        if score.live[step]:
            bets[step] = bettor.bet(step)
    return bets


def damping(score, allowed, horizon):
    """What bets are multiplied by under overlap: (1 - r) / (1 + r), if one score has correlation r with the next."""
    factors = np.ones(len(score.live))
    values = (score.up + score.down) / 2
    for step in range(len(factors) * (horizon > 1)):
        known = slice(max(0, step - horizon + 1))
        seen = values[known][score.live[known]]
        spread = 10 * score.variance + (seen.var() * len(seen) if len(seen) else 0)
        correlation = max(0, 1 - (10 * score.variance + (np.diff(seen, prepend=0) ** 2).sum() / 2) / spread)
        factors[step] = max((1 - correlation) / (1 + correlation), allowed[step])
    return factors


class Single:
    """Bets on one feature. A row has a value, a cell that it estimates with, and a pot of odds that it blends with."""

    def __init__(self, score, values, cells, pots, sizes=(0.25,), doubt=lambda pot: 0, weights=None):
        self.score, self.values, self.cells, self.pots, self.doubt = score, values, cells, pots, doubt
        self.weights = np.abs(values) if weights is None else weights
        self.sizes = np.outer(sizes, [1, -1]).ravel()
        self.sums = {cell: np.zeros(3) for cell in set(cells)}
        self.odds = {pot: np.array([1.5, 0.8, 0.8, 1.5, 1.5][: 1 + len(self.sizes)]) for pot in set(pots)}
        self.rows = 0

    def advice(self, step):
        value, (squares, up, down) = self.values[step], self.sums[self.cells[step]]
        kelly = self.weights[step] * min(max(up, 0), down) / (15 + squares) / self.score.variance
        return self.score.limit(np.array([kelly, *(self.sizes * value / np.sqrt(self.score.variance))]), 0.9)

    def reserve(self):
        return 0.5 * np.sqrt(100 / (100 + self.rows))

    def bet(self, step):
        odds = self.odds[self.pots[step]]
        # The reserve counts the outcomes known at the origin.
        return odds @ self.advice(step) / (odds.sum() + self.reserve() + self.doubt(self.pots[step]))

    def learn(self, step):
        odds, weight = self.odds[self.pots[step]], self.weights[step]
        odds *= 1 + self.score.gain(self.advice(step), step)
        odds[1:3] += self.reserve() / (100 + self.rows) / 4
        np.clip(odds, 1e-12, 1e30, out=odds)
        self.sums[self.cells[step]] += weight * np.array([weight, self.score.up[step], self.score.down[step]])
        self.rows += 1


class Banded(Single):
    """With two more experts for each of some bands, who bet only on the rows in it."""

    def __init__(self, score, bands, *arguments, **options):
        super().__init__(score, *arguments, **options)
        self.bands = bands
        self.band_bets = score.limit(np.array([0.5, -0.5]) / np.sqrt(score.variance), 0.6)
        self.band_odds = np.full((len(bands), 2), 0.15)

    def bet(self, step):
        odds = self.odds[self.pots[step]]
        staked = odds @ self.advice(step) + self.band_odds[self.bands[:, step]].sum(0) @ self.band_bets
        return staked / (odds.sum() + self.band_odds.sum() + self.reserve())

    def learn(self, step):
        has_bet = self.bands[:, step]
        self.band_odds[has_bet] *= 1 + self.score.gain(self.band_bets, step)
        self.band_odds[has_bet] += self.reserve() / (100 + self.rows) / 4
        super().learn(step)


def constant(score):
    zeros = np.zeros(len(score.live))
    return Single(score, zeros + 1, zeros, zeros, sizes=(0.25, 0.5))


def number(score, values, is_blank):
    cells = np.where(is_blank, "blank", np.where(values > 0, "high", "low"))
    lowest, middle, highest = features.bands(values)
    bands = np.array([lowest, middle & ~is_blank, highest, lowest | highest])
    return Banded(score, bands, values, cells, np.zeros(len(values)), weights=np.where(is_blank, 1, np.abs(values)))


def category(score, places):
    values = (places >= 0).astype(float)
    wary = Single(score, values, places, places, doubt=lambda place: 20 * max(place + 1, 8) / 8)
    return [wary, Single(score, values, places, places)]


def kelly(score, predicted):
    return np.sign(predicted) * max(abs(predicted) - score.tolerance, 0) / score.variance


class LeastSquares:
    """Ridge regression. Quantiles that share features share the matrix, which has the rows of them all."""

    def __init__(self, score, vectors):
        self.score, self.vectors, self.theta = score, vectors, np.zeros(vectors.shape[1])

    def bet(self, step):
        return kelly(self.score, self.theta @ self.vectors[step])

    def learn(self, step):
        seen, vector = self.vectors[: step + 1], self.vectors[step]
        matrix = 80 * np.eye(len(vector)) + seen.T @ seen
        self.theta += np.linalg.solve(matrix, vector) * (self.score.centred[step] - self.theta @ vector)


class Tracker:
    def __init__(self, score, vectors):
        self.score, self.vectors, self.theta = score, np.clip(vectors, -1, 1), np.zeros(vectors.shape[1])

    def bet(self, step):
        return self.score.limit(kelly(self.score, self.theta @ self.vectors[step]), 0.6)

    def learn(self, step):
        vector = self.vectors[step]
        self.theta += 0.15 * vector * (self.score.centred[step] - self.theta @ vector) / (1 + 0.15 * vector @ vector)


class Convex:
    """ONS, OGD or FTRL."""

    def __init__(self, score, vectors, kind, rate, ridge=1.0):
        self.score, self.vectors, self.kind, self.rate = score, vectors, kind, rate
        self.theta, self.gradients = np.zeros((2, vectors.shape[1]))
        self.matrix, self.squares = ridge * np.eye(vectors.shape[1]), 0.0

    def bet(self, step):
        return self.score.limit(self.theta @ self.vectors[step], 0.5)

    def learn(self, step):
        vector, bet, score = self.vectors[step], self.bet(step), self.score
        up, down = score.up[step], score.down[step]
        slope = up if bet > 0 else down if bet < 0 else max(up, 0) + min(down, 0)
        gradient = vector * slope / (1 + bet * slope)
        self.squares += gradient @ gradient
        self.gradients += gradient
        size = self.rate / np.sqrt(score.variance * (score.variance + self.squares))
        normal = np.linalg.solve(self.matrix, vector) if self.kind == "ONS" else vector
        projected = self.theta - normal * (self.theta @ vector - bet) / (normal @ vector)
        if self.kind == "ONS":
            self.matrix += np.outer(gradient, gradient)
            self.theta = projected + self.rate * np.linalg.solve(self.matrix, gradient)
        else:
            self.theta = projected + size * gradient if self.kind == "OGD" else size * self.gradients
