"""Accounts, played in the order in which things really happen."""

import numpy as np


def admitted(is_present, horizon):
    """The rows that a queue takes: those that are at least an eighth of the horizon after the last."""
    taken, opens_at = np.zeros(len(is_present), bool), 0
    for step in np.flatnonzero(is_present):
        if step >= opens_at:
            taken[step], opens_at = True, step + np.ceil((horizon - 1) / 8)
    return taken


def allowance(live, horizon):
    """The share of cash that each step may risk."""
    if horizon == 1:
        return np.where(live, 0.9, 0.0)
    budget, units, last = horizon - 1, np.zeros(len(live)), None
    for step in np.flatnonzero(live):
        spent = units[max(0, step - budget + 1) : step].sum()
        units[step] = min(1 if last is None else step - last, budget - spent)
        last = step
    return units / (units + budget)


def wealth(bets, score, allowed, horizon):
    """The evidence after each step: the safe share of settled wealth."""
    bets = score.limit(bets, allowed)
    risk = np.where(bets > 0, bets * score.loss_up, -bets * score.loss_down)
    gain = np.where(bets > 0, bets * score.up, bets * score.down)
    cash, stakes, path = 1.0, np.zeros(len(bets)), []
    for now in range(-horizon, len(bets)):
        if now >= 0:
            cash += stakes[now] * (risk[now] + gain[now])
            still_open = slice(now + 1, now + horizon)
            path.append(cash + stakes[still_open] @ risk[still_open])
        if now + horizon < len(bets):
            stakes[now + horizon] = cash
            cash *= 1 - risk[now + horizon]
    return np.array(path) * (1 - 1 / horizon) ** (horizon - 1)
