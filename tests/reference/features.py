"""What bettors see of each feature."""

import numpy as np


def standardised(values, live):
    """By the mean and deviation of the usable values so far, and 0 where there is none.

    A feature that has had one value only, and has been blank since that first came, counts as 1 or -1.
    """
    usable, result = live & np.isfinite(values), np.zeros(len(values))
    for step in np.flatnonzero(usable):
        seen = values[: step + 1][usable[: step + 1]]
        if np.ptp(seen) > 0:
            result[step] = np.clip((values[step] - seen.mean()) / seen.std(), -4, 4)
        elif (live & ~usable)[usable.argmax() : step].any():
            result[step] = 1 if values[step] > 0 else -1
    return result


def is_high(values, scaled):
    """A value that equals its mean takes the side of its sign."""
    return np.where(scaled == 0, values > 0, scaled > 0)


def bands(scaled):
    """The lowest values, the middle and the highest."""
    return [scaled < -1.76, np.abs(scaled) < 0.35, scaled > 1.76]


def pair(one, other, live):
    """The place of each row, from the sides of two numbers. It has none if either is blank."""
    sides = [is_high(values, standardised(values, live)) for values in (one, other)]
    return places(2 * sides[0] + sides[1], live & np.isfinite(one) & np.isfinite(other), 4)


def places(labels, live, levels):
    """In order of appearance, and -1 where there is no bet. Having no label is one more level."""
    order = list(dict.fromkeys(label for label, on in zip(labels, live, strict=True) if on))
    found = [min(order.index(label), levels - 1) if label in order else -1 for label in labels]
    return np.where(live, found, -1)


def lagged(values, lag, horizon):
    """The lag-th latest value that was known at each step's origin."""
    result = np.full(len(values), np.nan)
    for step in range(horizon, len(values)):
        known = values[: step - horizon + 1]
        known = known[~np.isnan(known)]
        if len(known) >= lag:
            result[step] = known[-lag]
    return result
