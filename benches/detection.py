"""Median rows until a fault is found, by the default audit and by the textbook online Newton step."""

import numpy as np
import sidebet as sb
from peers import numba_ons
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


if __name__ == "__main__":
    rng, ratios = np.random.default_rng(0), []
    print(f"{'sidebet / ONS':20}" + "".join(f"{f'q{level}':>14}" for level in LEVELS))
    for name, shift in FAULTS.items():
        x = rng.normal(size=(SERIES, STEPS, 8))
        x[..., :2] = rng.random((SERIES, STEPS, 2)) < (0.25, 0.1)
        y, start, cells = rng.normal(shift(x), size=(SERIES, STEPS)), BREAK * ("late" in name), []
        for level in LEVELS:
            ours = median(sb.arrays.audit(y, {level: norm.ppf(level)}, horizon=1, features=x).rejected_at + 1, start)
            theirs = median(numba_ons(x, y <= norm.ppf(level), level), start)
            cells.append(f"{ours:.0f} / {theirs:.0f}")
            ratios.append(theirs / ours)
        print(f"{name:20}" + "".join(f"{cell:>14}" for cell in cells))
    print(f"{np.exp(np.log(ratios).mean()):.2f}x sooner (geometric mean), worst case {min(ratios):.2f}x")
