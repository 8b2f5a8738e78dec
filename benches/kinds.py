"""Median rows until a fault in a shortfall or a probability is found, beside the usual test of each."""

import numpy as np
import sidebet as sb
from scipy.special import expit
from scipy.stats import chi2, norm

SERIES, STEPS, FEATURES, ALPHA = 400, 6000, 4, 0.05
LEVEL = 0.975
VAR, SHORTFALL = norm.ppf(LEVEL), norm.pdf(norm.ppf(LEVEL)) / (1 - LEVEL)
# Feature 0 is a flag on a quarter of days, and feature 1 one on a tenth. Each fault multiplies the volatility.
RISKS = {
    "none": lambda x: 1.0,
    "20% more volatile": lambda x: 1.2,
    "50% more on a common flag, and less otherwise": lambda x: np.where(x[..., 0], 1.5, 0.8),
    "twice as much on a rare flag, and less otherwise": lambda x: np.where(x[..., 1], 2.0, 0.85),
    "rising with a number": lambda x: np.exp(0.25 * x[..., 2]),
}
# Each fault gives the true log odds.
ODDS = {
    "none": lambda odds, x: odds,
    "too bold": lambda odds, x: 0.6 * odds,
    "a common flag": lambda odds, x: odds + 1.0 * (x[..., 0] - 0.25),
    "a rare flag": lambda odds, x: odds + 1.5 * (x[..., 1] - 0.1),
    "a slope": lambda odds, x: odds + 0.5 * x[..., 2],
}


def first(rejects):
    """The rows until each series is rejected, or infinity."""
    return np.where(rejects.any(1), rejects.argmax(1) + 1, np.inf)


def e_backtest(losses):
    """The plain e-backtest of Wang, Wang and Ziegel, which bets Σ(e - 1) / Σ(e - 1)², clipped to 0 to ½."""
    gains = np.maximum(losses - VAR, 0) / ((1 - LEVEL) * (SHORTFALL - VAR)) - 1
    bets = (gains.cumsum(1) / (gains**2).cumsum(1)).clip(0, 0.5)
    return first(np.log1p(bets[:, :-1] * gains[:, 1:]).cumsum(1) >= -np.log(ALPHA)) + 1


def hosmer_lemeshow(events, chances):
    """In ten bins of equal count, made after every row from the hundredth on."""
    bins = np.searchsorted(np.quantile(chances, np.arange(1, 10) / 10), chances)
    statistic = 0
    for inside in (bins == number for number in range(10)):
        variance = (inside * chances * (1 - chances)).cumsum(1)
        statistic += (inside * (events - chances)).cumsum(1) ** 2 / np.maximum(variance, 1e-9)
    return first((statistic > chi2.isf(ALPHA, 10)) & (np.arange(STEPS) >= 99))


def audited(outcomes, x, **forecasts):
    features = {**{str(at): x[..., at] for at in range(FEATURES)}, sb.features.forecast_level(): None}
    rejected_at = sb.arrays.audit(outcomes, horizon=1, features=features, **forecasts).rejected_at
    return np.where(rejected_at >= 0, rejected_at + 1, np.inf)


def show(name, *delays):
    def cell(rows):
        if name == "none":
            return f"{np.isfinite(rows).mean():.1%} false alarms"
        return f"{np.median(rows):,.0f}" if np.isfinite(np.median(rows)) else f"over {STEPS:,}"

    print("|", name, "|", " | ".join(map(cell, delays)), "|")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SERIES, STEPS, FEATURES))
    x[..., :2] = rng.random((SERIES, STEPS, 2)) < (0.25, 0.1)
    print("| Fault in a shortfall | sidebet | Plain e-backtest |\n|---|---|---|")
    for name, volatility in RISKS.items():
        losses = volatility(x) * rng.normal(size=(SERIES, STEPS))
        ours = audited(losses, x, quantiles={LEVEL: VAR}, shortfall={LEVEL: SHORTFALL}, side="too low")
        show(name, ours, e_backtest(losses))
    print("\n| Fault in a probability | sidebet | Hosmer-Lemeshow, daily |\n|---|---|---|")
    for name, truth in ODDS.items():
        odds = rng.normal(-1, 1.5, (SERIES, STEPS))
        events = rng.random(odds.shape) < expit(truth(odds, x))
        show(name, audited(events, x, probability=expit(odds)), hosmer_lemeshow(events, expit(odds)))
