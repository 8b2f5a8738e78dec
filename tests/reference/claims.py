"""The scores of intervals, probabilities, means and shortfalls, and an audit of one of them with numeric features."""

import numpy as np

from . import bettors, features, ledger, runs
from .scores import Score, sides


def outcome_range(y, censored):
    return np.where(np.isnan(y), -np.inf, y), np.where(np.isnan(y) | censored, np.inf, y)


def measured(up, down, live, loss, variance, side=None):
    up, down = np.where(live, up, 0), np.where(live, down, 0)
    centred = np.where(down - up > 0.5, 0, (up + down) / 2)
    return Score(up, down, live, loss, loss, variance, centred=centred, side=side)


def of_interval(y, censored, lower, upper, level, tolerance):
    live = ~np.isnan(lower + upper)
    (below_lower, above_lower), (below_upper, above_upper) = sides(y, lower, None), sides(y, upper, None)
    inside = live & above_lower & below_upper & ~censored
    outside = live & ((below_lower & ~censored) | above_upper)
    return Score(
        up=inside - live * (level + tolerance),
        down=live * (1 - level + tolerance) - outside,
        live=live,
        loss_up=level + tolerance,
        loss_down=1 - level + tolerance,
        variance=level * (1 - level),
        tolerance=tolerance,
        centred=inside * (1 - level) - outside * level,
    )


def of_probability(y, censored, p, tolerance):
    least, greatest = np.clip(outcome_range(y, censored), 0, 1)
    low, high = np.clip([p - tolerance, p + tolerance], 0, 1)
    deviation = np.sqrt(np.maximum(p * (1 - p), 1e-12))
    up = (low - greatest) / np.maximum(deviation, (1 - low) / 1.5)
    down = (high - least) / np.maximum(deviation, high / 1.5)
    return measured(up, down, ~np.isnan(p), 1.5, 1.0)


def caps(forecasts, y, horizon, about_zero=False):
    """By step, with 0 where there is to be no bet."""
    usual, found = np.zeros((2, len(y)))
    errors, seen, sizes, telling = forecasts - y, [], [], 0
    for step in range(len(y)):
        due = step - horizon
        if due >= 0 and not np.isnan(errors[due]):
            limit = 2 * usual[step - 1] or np.inf
            seen.append(np.clip(errors[due], -limit, limit))
            sizes.append(max(abs(forecasts[due]), abs(forecasts[due] - seen[-1])))
            telling += y[due] != 0
        if telling >= 2:
            deviation = np.sqrt(np.mean(np.square(seen))) if about_zero else np.std(seen)
            usual[step] = max(10 * deviation, np.abs(seen).max() * (2 + 100 / (1 + telling) ** 2))
            found[step] = usual[step] * max(1, abs(forecasts[step]) / np.mean(sizes))
    return found


def of_mean(y, censored, mean, tolerance, horizon, cap=10):
    least, greatest = outcome_range(y, censored)
    unit = caps(mean, y, horizon) / 10
    has_bet, forgiven, slack = unit > 0, tolerance * np.abs(mean), 1 / (4 * cap)
    unit = np.where(has_bet, unit, 1)
    up = np.clip((mean - forgiven - greatest) / unit, -cap, cap) - slack
    down = np.clip((mean + forgiven - least) / unit, -cap, cap) + slack
    return measured(up * has_bet, down * has_bet, ~np.isnan(mean), cap + slack, 1.0)


def of_shortfall(y, censored, quantile, shortfall, level, tolerance):
    least, greatest = outcome_range(y, censored)
    outwards, tail, mildest = (1, 1 - level, least) if level >= 0.5 else (-1, level, greatest)
    room = outwards * (shortfall - quantile) + tolerance * np.abs(shortfall)
    statistic = np.clip(outwards * (mildest - quantile) / (tail * room), 0, 1e6)
    score = -outwards * (statistic - 1)
    side = "too low" if outwards > 0 else "too high"
    return measured(score, score, ~np.isnan(quantile + shortfall), 1.0, 2 / tail - 1, side)


def wealth(score, numbers, horizon, standing_bets=()):
    """The default skeptic's evidence after each step."""
    allowed = ledger.allowance(score.live, horizon)

    def account(bettor):
        bets = bettor if isinstance(bettor, np.ndarray) else bettors.bets_of(bettor, score, horizon)
        return ledger.wealth(bets * bettors.damping(score, allowed, horizon), score, allowed, horizon)

    scaled = [features.standardised(values, score.live) for values in numbers]
    singles = [account(bettors.number(score, values, np.zeros(len(values), bool))) for values in scaled]
    share = max(0.2, 1 / (1 + len(singles)))
    vectors = np.column_stack([score.live, *scaled]).astype(float)
    together = account(bettors.LeastSquares(score, vectors)) + account(bettors.Tracker(score, vectors))
    total = 0.7 * (share * account(bettors.constant(score)) + (1 - share) * np.mean(singles, 0)) + 0.15 * together
    standing = sum(account(np.full(len(allowed), bet)) for bet in standing_bets)
    return (1 - 0.03 * len(standing_bets)) * total + 0.03 * standing


def fleet_wealth(scores):
    """The final evidence of a fleet with no features, one step ahead, given its series' scores."""
    first = scores[0]
    paid = np.array([[1 + one.up / one.loss_up, 1 - one.down / one.loss_down] for one in scores])
    # Each row counts as half its payoff in hits, rounded down to 1,024ths.
    hits = (np.floor(np.clip(paid / 2, 0, 62) * 1024) / 1024).mean(0)
    is_allowed = np.array([first.side != "too low", first.side != "too high"])
    by_runs = np.prod(1 + runs.STAKES[:, None, None] * (2 * hits[is_allowed] - 1), -1).mean()

    by_period, sums, squares = 1.0, np.zeros(2), np.zeros(2)
    for gains in hits.T - 0.5:
        high, low = is_allowed * np.maximum(sums, 0) / (0.25 + squares)
        bet = np.clip(high - low, -1.8, 1.8)
        by_period *= 1 + abs(bet) * gains[int(bet <= 0)]
        sums, squares = sums + gains, squares + gains**2
    # A tenth of those bets is for rows that fall behind, and a quarter of that counts.
    return runs.SHARE * by_runs + (1 - runs.SHARE) * (0.9 * by_period + 0.1 * 0.25)
