"""The change detector, keeping every start of every bet apart."""

import numpy as np

from . import features

SIZES = 0.2, -0.2, 0.5, -0.5


def alarms(weights, payoffs, horizons, run_length, by_runs=None):
    """The step of each alarm, the bet that had won most and the step at which its richest start began.

    `weights` and `payoffs` have shape (steps, bets). A bet that is not placed has weight 0 and payoff 1.
    `by_runs` is a `runs.Detector`, whose bets are all named None.
    """
    wealth, found = np.zeros_like(weights), []
    for step in range(len(weights)):
        wealth[step] = weights[step] * np.where(horizons > 1, 0.5, 1)
        wealth *= payoffs[step] ** (1 / horizons)
        if wealth.sum() + (by_runs.wealth_after(step) if by_runs else 0) >= run_length:
            cause = wealth.sum(0).argmax()
            rival, began = by_runs.reset() if by_runs else (0, None)
            is_own = wealth[:, cause].sum() > rival
            found.append((step, cause, wealth[:, cause].argmax()) if is_own else (step, None, began))
            wealth[:] = 0
    return found


def bets_of_audit(streams, wanted):
    """The arguments of `alarms`, and what each bet is on."""
    weights, payoffs, horizons, names = [], [], [], []
    constant = max(0.2, 1 / (1 + len(wanted)))
    for stream in streams:
        for level, score in stream.scores.items():
            live, numbers, categories = stream.read(level, wanted)
            conditions = [("marginal", np.ones(len(live)))]
            for name, values in numbers.items():
                scaled = features.standardised(values, live)
                # A value equal to its mean is on the side of the first value's sign, with next to no stake.
                seen = np.isfinite(values) & live
                scaled = np.where((scaled == 0) & seen, 1e-9 if values[seen.argmax()] > 0 else -1e-9, scaled)
                conditions += [(name, np.maximum(sign * scaled, 0)) for sign in (-1, 1)]
            conditions += [
                (name, 1.0 * (places == at)) for name, (places, size) in categories.items() for at in range(size)
            ]
            risk = 0.9 if stream.horizon == 1 else 0.5
            for name, size in conditions:
                share = (
                    (constant if name == "marginal" else (1 - constant) / len(wanted)) / len(streams) / len(stream.q)
                )
                for step in SIZES:
                    bet = np.clip(
                        step * size / np.sqrt(level * (1 - level)), -risk / score.loss_down, risk / score.loss_up
                    )
                    weights.append(share / len(SIZES) * (size > 0) * score.live)
                    payoffs.append(1 + np.where(bet > 0, bet * score.up, bet * score.down) * score.live)
                    horizons.append(stream.horizon)
                    names.append((stream.horizon, level, name, "too high" if step > 0 else "too low"))
    return (np.transpose(weights), np.transpose(payoffs), np.array(horizons)), names
