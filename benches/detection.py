"""Median rows until a fault is found, by the default audit, two online Newton steps and Kupiec's test."""

from itertools import product

import numpy as np
import peers
import sidebet as sb
from scipy.stats import norm

SERIES, STEPS, LEVELS = 400, 4000, (0.1, 0.5, 0.9)
BREAK = 2000
# How far each fault moves a standard normal outcome. Features 0 and 1 are flags, on a quarter and a tenth of days.
FAULTS = {
    "bias": lambda x: 0.3,
    "a common flag": lambda x: 0.7 * (x[..., 0] - 0.25),
    "a rare flag": lambda x: 1.0 * (x[..., 1] - 0.1),
    "a slope": lambda x: 0.35 * x[..., 2],
    "five small slopes": lambda x: 0.16 * x[..., 3:].sum(-1),
    "a late break": lambda x: 1.0 * (x[..., 0] - 0.25) * (np.arange(STEPS) >= BREAK),
    "gross": lambda x: 0.5 + 1.5 * x[..., 0],
}


def median(delays, start):
    """A series never caught counts as the whole run."""
    delays = np.where(delays > 0, delays, STEPS)
    return np.median(delays[delays > start]) - start


def cases(seed, faults=FAULTS, series=SERIES):
    """The name and start of a fault, the features, the outcomes and a level."""
    rng = np.random.default_rng(seed)
    for name, shift in faults.items():
        x = rng.normal(size=(series, STEPS, 8))
        x[..., :2] = rng.random((series, STEPS, 2)) < (0.25, 0.1)
        y = rng.normal(shift(x), size=(series, STEPS))
        yield from ((name, BREAK * ("late" in name), x, y, level) for level in LEVELS)


def audited(skeptic):
    def delays(x, y, level):
        return sb.arrays.audit(y, {level: norm.ppf(level)}, horizon=1, features=x, skeptic=skeptic).rejected_at + 1

    return delays


def textbook(x, y, level):
    return peers.ons(x.reshape(y.size, -1), (y <= norm.ppf(level)).ravel(), np.arange(0, y.size + 1, STEPS), level)


def kupiec(x, y, level):
    rejects = peers.kupiec(y <= norm.ppf(level), level)
    return rejects.any(1) * (rejects.argmax(1) + 1)


def tuned_ons():
    """sidebet's own, which standardises features, at the best of 56 settings for these very faults on another seed."""
    pairs = product((1, 1.5, 2.2, 3, 5, 8, 16), (1, 6, 25, 50, 100, 200, 400, 1000))
    grid = [sb.skeptics.ONS(rate=rate, ridge=ridge) for rate, ridge in pairs]
    delays = [[median(audited(one)(*case), start) for one in grid] for _, start, *case in cases(1, series=160)]
    return grid[np.log(delays).mean(0).argmin()]


if __name__ == "__main__":
    tuned = tuned_ons()
    rivals, found = [audited(sb.skeptics.Portfolio()), textbook, audited(tuned), kupiec], []
    print(f"| Fault | Level | Default | Textbook ONS | {tuned} | Kupiec, daily |\n|---|---|---|---|---|---|")
    for name, start, *case in cases(0):
        found.append([median(rival(*case), start) for rival in rivals])
        print(f"| {name} | {case[-1]} |", *(f"{delay:.0f} |" for delay in found[-1]))
    ratios = np.array(found) / np.array(found)[:, :1]
    print("| Over the default, geometric mean | |", *(f"{one:.2f} |" for one in np.exp(np.log(ratios).mean(0))))
    print("| Over the default, least | |", *(f"{one:.2f} |" for one in ratios.min(0)))
    for _, _, *case in cases(2, {"none": lambda x: 0}, 2000):
        print(f"| False alarms | {case[-1]} |", *(f"{np.mean(rival(*case) > 0):.3f} |" for rival in rivals))
