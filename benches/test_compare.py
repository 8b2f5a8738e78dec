"""Comparisons through frames, beside the same rule in vectorised NumPy on arrays."""

import numpy as np
import pytest
import sidebet as sb
from tables import KEYS, LEVEL, reading, table

WEIGHTS = np.array([1, 1, 1, 1, 1, 2, 3, 5, 7, 10, 15, 18, 17, 10, 5, 3]) / 100
SIZES = 2.0 ** np.arange(-12, 4)


def in_numpy(y, old, new):
    """For each side, the last log wealth, the highest and the crossing. No gap here calls for a new unit."""
    gap = new - old
    unit, found = abs(gap[:, :1]), []
    gain = (
        LEVEL * gap - np.sign(gap) * (np.maximum(old, new) - np.clip(y, np.minimum(old, new), np.maximum(old, new)))
    ) / unit
    for sign in 1, -1:
        risk, wealth = np.maximum(sign * gap * (1 - LEVEL), -sign * gap * LEVEL) / unit, 0
        for size, weight in zip(SIZES, WEIGHTS, strict=True):
            payoffs = 1 + sign * size * gain
            if size * risk.max() > 0.9:
                excess = np.maximum(0, size * risk - 0.9)
                payoffs = (payoffs + excess) * np.exp(-excess)
            wealth += 0.8 * weight * payoffs.cumprod(1)
        found.append((np.log(wealth[:, -1]), wealth.max(1), (wealth >= 20).argmax(1)))
    return found


@pytest.mark.parametrize(("name", "shape"), [("panel", (12_000, 400)), ("series of 30", (160_000, 30))])
def test_compare(race, name, shape):
    data = table(*shape, 1)
    frame = data.frame.with_columns(x0=LEVEL + np.sign(data.x[:, 0]) * 0.03 + data.x[:, 0] / 100)
    arrays = [data.grid(frame[column].to_numpy()) for column in ("y", "q", "x0")]

    def work():
        return sb.compare(frame, **KEYS, horizon=1, quantile=LEVEL, champion="q", challenger="x0").series

    np.testing.assert_allclose(work()["log_e"], in_numpy(*arrays)[0][0], atol=1e-3)
    race("Compare", name, data.rows, work, {"NumPy": lambda: in_numpy(*arrays)}, reading(frame))
