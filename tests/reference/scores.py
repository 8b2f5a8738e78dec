"""What bets are settled on."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Score:
    up: np.ndarray
    down: np.ndarray
    live: np.ndarray
    loss_up: float
    loss_down: float
    variance: float
    tolerance: float = 0.0
    centred: np.ndarray = None
    hit: np.ndarray = None
    side: str = None

    def limit(self, bet, risk):
        return np.clip(
            bet, -risk / self.loss_down * (self.side != "too high"), risk / self.loss_up * (self.side != "too low")
        )

    def gain(self, bet, step):
        return bet * np.where(bet > 0, self.up[step], self.down[step])


def sides(y, q, resolution):
    """Where the outcome is below its forecast, and where above. Any other row is a tie."""
    if resolution is None:
        is_tie = (y == np.floor(y)) & (np.abs(y - q) <= 0.5)
        return (y < q) & ~is_tie, (y > q) & ~is_tie
    if resolution == 0:
        return y < q, y > q
    nearest = np.floor(y / resolution + 0.5)
    return nearest < np.floor(q / resolution), nearest > np.ceil(q / resolution)


def of_quantile(y, q, level, tolerance, resolution, censored=np.False_):
    live = ~np.isnan(q)
    below, above = sides(y, q, resolution)
    below = below & ~censored
    return Score(
        up=live * (below - (level + tolerance)),
        down=live * (~above - (level - tolerance)),
        live=live,
        loss_up=level + tolerance,
        loss_down=1 - level + tolerance,
        variance=level * (1 - level),
        tolerance=tolerance,
        centred=below * (1 - level) - above * level,
        hit=~above,
    )


def joint(scores, levels, forecasts, signs, resolution):
    plus, minus = signs > 0, signs < 0
    ups, downs = np.array([score.up for score in scores]), np.array([score.down for score in scores])
    slack = np.abs(signs).sum() * scores[0].tolerance
    halves = levels[plus].sum(), (1 - levels[minus]).sum()
    loss = max(halves) + slack
    low = high = forecasts
    if resolution:
        low, high = np.floor(forecasts / resolution), np.ceil(forecasts / resolution)
    apart = np.nanmax(high[minus], 0, initial=-np.inf) < np.nanmin(low[plus], 0, initial=np.inf)
    scale = np.where(apart, 1, loss / (sum(halves) + slack))
    return Score(
        up=np.maximum(scale * (ups[plus].sum(0) - downs[minus].sum(0)), -loss),
        down=scale * (downs[plus].sum(0) - ups[minus].sum(0)),
        live=np.any([score.live for score in scores], 0),
        loss_up=loss,
        loss_down=(1 - levels[plus]).sum() + levels[minus].sum() + slack,
        variance=signs @ (np.minimum.outer(levels, levels) - np.outer(levels, levels)) @ signs,
    )
