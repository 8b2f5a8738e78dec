"""How often the first finding names a fault that was planted at random among correlated features."""

from collections import Counter
from datetime import date

import numpy as np
import polars as pl
import sidebet as sb
from scipy.stats import norm
from tables import date_of

RUNS, DAYS, HORIZONS = 40, 728, 14
FLAGS, NUMBERS = ["promo", "holiday", "display"], ["price", "traffic", "temperature"]
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
FAULTS = "bias", "width", "flag", "weekday", "horizon band", "band of a number", "pair", "late break"
BANDS = {
    "very high": lambda x: x > 1.6,
    "very low": lambda x: x < -1.6,
    "middling": lambda x: abs(x) < 0.4,
    "extreme": lambda x: abs(x) > 1.6,
}


def features(rng, shape):
    """Any two have a correlation of a half, before the flags are cut from theirs."""
    latent = (rng.normal(size=shape) + rng.normal(size=(6, *shape))) / 2**0.5
    return dict(zip(FLAGS, latent[:3] > 0.7, strict=True)) | dict(zip(NUMBERS, latent[3:], strict=True))


def planted(rng, fault, x, day, horizon):
    """The rows that have the fault, and a test of whether a finding names them."""
    if fault == "flag":
        name = rng.choice(FLAGS)
        return x[name], lambda found: (found["feature"], found["condition"]) == (name, "true")
    if fault == "weekday":
        number = rng.integers(7)
        return (
            day % 7 == number,
            lambda found: (found["condition"], found["horizon"]) == (WEEKDAYS[number], found["only"]),
        )
    if fault == "horizon band":
        first = rng.integers(5, 11)
        return horizon >= first, lambda found: found["feature"] == "marginal" and found["horizons"] in near(first)
    if fault == "band of a number":
        name, band = rng.choice(NUMBERS), rng.choice(list(BANDS))
        return BANDS[band](x[name]), lambda found: (found["feature"], found["condition"]) == (name, band)
    if fault == "pair":
        one, other = rng.choice(FLAGS), rng.choice(NUMBERS)
        pair = f"{one} and {other}", "true and low"
        return x[one] & (x[other] < 0), lambda found: (found["feature"], found["condition"]) == pair
    if fault == "late break":
        start = rng.integers(DAYS // 2, 3 * DAYS // 4)
        return day >= start, lambda found: found["feature"] == "marginal" and is_about(found["since"], start)
    return True, lambda found: (found["feature"], found["horizons"], found["since"]) == ("marginal", None, None)


def near(first):
    return [f"{start} to {HORIZONS}" for start in (first - 1, first, first + 1)]


def is_about(since, start):
    return since is not None and abs((since - date(2024, 1, 1)).days - start) <= 45


def trial(rng, fault, series, horizons):
    """Whether the first finding is right, wrong or has the wrong direction. There may be none."""
    if horizons == 1:
        day, horizon = np.arange(DAYS), np.ones(DAYS, int)
    else:
        horizon = np.tile(np.arange(1, horizons + 1), DAYS // 7)
        day = np.repeat(np.arange(0, DAYS, 7), horizons) + horizon - 1
    shape = series, DAYS + horizons
    x = {name: values[:, day] for name, values in features(rng, shape).items()}
    y = (0.1**0.5 * rng.normal(size=shape[1]) + 0.9**0.5 * rng.normal(size=shape))[:, day]
    rows, is_named = planted(rng, fault, x, day, horizon)

    sign = rng.choice([-1, 1])
    shift = 0 if fault == "width" else sign * rng.uniform(0.6, 1.5) * rows
    width = norm.ppf(0.9) * (rng.uniform(1.4, 2) ** sign if fault == "width" else 1)
    directions = ("too wide", "too narrow") if fault == "width" else ("too high", "too low")
    right, opposite = directions[:: int(sign)]
    columns = {"id": np.arange(series)[:, None], "ds": date_of(day), "h": horizon, "y": y, **x}
    columns |= {"q0.1": shift - width, "q0.9": shift + width}
    table = pl.DataFrame({name: np.broadcast_to(values, y.shape).ravel() for name, values in columns.items()})

    wanted = [*x, sb.features.weekday()]
    findings = sb.audit(table, horizon="h", features=wanted, interactions=fault == "pair").findings
    for found in findings.head(1).to_dicts():
        if found["direction"] == opposite:
            return "opposite"
        is_right = found["direction"] == right and is_named(found | {"only": 1 if horizons == 1 else None})
        return "right" if is_right else "wrong"
    return "none"


def main(seed=0):
    rng, total = np.random.default_rng(seed), Counter()
    settings = [(series, horizons) for series in (1, 30) for horizons in (1, HORIZONS)]
    print("| Fault | " + " | ".join(f"{series} series, horizon {horizons}" for series, horizons in settings) + " |")
    print("|---" * (1 + len(settings)) + "|")
    for fault in FAULTS:
        cells = []
        for series, horizons in settings:
            runs = 0 if fault == "horizon band" and horizons == 1 else RUNS
            own = Counter(trial(rng, fault, series, horizons) for _ in range(runs))
            cells.append(f"{own['right']} of {runs - own['none']}" if runs else "")
            total += own
        print(f"| {fault.capitalize()} | " + " | ".join(cells) + " |")
    flagged = total.total() - total["none"]
    shares = f"{total['right'] / flagged:.1%} named the fault, and {total['opposite'] / flagged:.1%} had the opposite"
    print(f"\nOf {flagged:,} first findings, {shares} direction.")


if __name__ == "__main__":
    main()
