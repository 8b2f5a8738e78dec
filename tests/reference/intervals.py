"""The interval for a hit rate, by searching for the rates that no bet rules out."""

import numpy as np


def interval(n, below, at_most, tracks, scanned, alpha):
    rates, bets = np.linspace(0, 1, 20001), 2.0 ** np.arange(-7, 3)[:, None]
    limit = tracks * np.log(20 * scanned / (tracks * 0.1 * alpha)) / 0.9
    upward = bets * below - n * np.log(1 + rates * (np.exp(bets) - 1))
    downward = -bets * at_most - n * np.log(1 + rates * (np.exp(-bets) - 1))
    kept = rates[(np.maximum(upward, downward) <= limit).all(0)]
    return kept.min(), kept.max()
