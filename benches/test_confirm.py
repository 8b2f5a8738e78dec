"""Throughput of confirmations through frames, each beside the same test in vectorised NumPy on arrays."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from sidebet import corrections as c
from sidebet import sources as s
from tables import KEYS, SHAPE, reading

BOUNDARY = np.log(20)
SHIFTS = -0.45, 0.225, 0.45, 0.675, 0.9
WEIGHTS = np.array([2.0, 1.0, 0.5, 1.0, 1.5])
TILT = c.ExponentialTilt(0.1, along="g")


def watch(wealth, weakest=None):
    """The last and highest log wealth, and both crossings."""
    weakest = wealth if weakest is None else weakest
    return wealth[:, -1], wealth.max(1), (wealth > BOUNDARY).argmax(1), (weakest < -BOUNDARY).argmax(1)


def shifted(y, mean, sd, shift):
    return shift * (y - mean - shift / 2) / sd**2


def mixture(y, mean, sd, g):
    score, information = (g * (y - mean) / sd**2).cumsum(1), ((g / sd) ** 2).cumsum(1)
    paths = np.array([shift * score - shift**2 / 2 * information for shift in SHIFTS])
    best = paths.max(0)
    return watch(best + np.log(np.exp(paths - best).mean(0)), best)


def plug_in(y, mean, sd, g):
    score, information = g * (y - mean) / sd**2, (g / sd) ** 2
    estimate = np.clip((score.cumsum(1) - score) / (1 + information.cumsum(1) - information), -1.5, 1.5)
    return watch((estimate * (score - estimate / 2 * information)).cumsum(1))


def label_shift(y, **probabilities):
    normaliser = sum(weight * p for weight, p in zip(WEIGHTS, probabilities.values(), strict=True))
    return watch(np.log(WEIGHTS[y] / normaliser).cumsum(1))


def tilted(cumulant):
    def run(y, g, **parameters):
        eta = 0.1 * g
        return watch((eta * y - cumulant(eta, **parameters)).cumsum(1))

    return run


def draw(outcomes, *names):
    def run(rng):
        values = {name: rng.uniform(0.2, 0.9, SHAPE) for name in names}
        if "n" in values:
            values["n"] = rng.integers(1, 50, SHAPE)
        return {"y": outcomes(rng, *values.values()), **values}

    return run


def draw_classes(rng):
    probabilities = rng.dirichlet(np.ones(5), SHAPE)
    return {"y": rng.integers(0, 5, SHAPE), **{f"p{k}": probabilities[..., k].copy() for k in range(5)}}


NORMAL, draw_normal = s.Normal("mean", "sd"), draw(lambda rng, mean, sd, _: rng.normal(mean, sd), "mean", "sd", "g")
CASES = {
    "mean shift": (
        NORMAL,
        c.MeanShift(0.45, along="g"),
        draw_normal,
        lambda y, mean, sd, g: watch(shifted(y, mean, sd, 0.45 * g).cumsum(1)),
    ),
    "variance scale": (
        NORMAL,
        c.VarianceScale(1.8),
        draw_normal,
        lambda y, mean, sd, g: watch((((y - mean) / sd) ** 2 * (0.5 - 0.5 / 1.8) - np.log(1.8) / 2).cumsum(1)),
    ),
    "mixture of 5": (NORMAL, c.Mixture([c.MeanShift(shift, along="g") for shift in SHIFTS]), draw_normal, mixture),
    "plug-in": (NORMAL, c.LearnedShift(along="g", prior=1, bound=1.5), draw_normal, plug_in),
    "Bernoulli": (
        s.Bernoulli("p"),
        TILT,
        draw(lambda rng, p, _: rng.binomial(1, p), "p", "g"),
        tilted(lambda eta, p: np.log1p(p * np.expm1(eta))),
    ),
    "binomial": (
        s.Binomial("n", "p"),
        TILT,
        draw(lambda rng, n, p, _: rng.binomial(n, p), "n", "p", "g"),
        tilted(lambda eta, n, p: n * np.log1p(p * np.expm1(eta))),
    ),
    "Poisson": (
        s.Poisson("mean"),
        TILT,
        draw(lambda rng, mean, _: rng.poisson(mean), "mean", "g"),
        tilted(lambda eta, mean: mean * np.expm1(eta)),
    ),
    "negative binomial": (
        s.NegativeBinomial("mean", "size"),
        TILT,
        draw(lambda rng, mean, size, _: rng.negative_binomial(size, size / (size + mean)), "mean", "size", "g"),
        tilted(lambda eta, mean, size: -size * np.log1p(-mean / size * np.expm1(eta))),
    ),
    "gamma": (
        s.Gamma("shape", "scale"),
        TILT,
        draw(lambda rng, shape, scale, _: rng.gamma(shape, scale), "shape", "scale", "g"),
        tilted(lambda eta, shape, scale: -shape * np.log1p(-scale * eta)),
    ),
    "5 classes": (
        s.Categorical({k: f"p{k}" for k in range(5)}),
        c.LabelShift(dict(enumerate(WEIGHTS))),
        draw_classes,
        label_shift,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_confirm(race, name):
    source, correction, make, in_numpy = CASES[name]
    arrays = make(np.random.default_rng(0))
    keys = dict(zip(("id", "t"), np.indices(SHAPE), strict=True))
    frame = pl.DataFrame({name: values.ravel() for name, values in (keys | arrays).items()})

    def work():
        return sb.confirm(frame, **KEYS, source=source, correction=correction).series

    np.testing.assert_allclose(work()["log_e"], in_numpy(**arrays)[0], rtol=1e-9, atol=1e-9)
    race("Confirm", name, frame.height, work, {"NumPy": lambda: in_numpy(**arrays)}, reading(frame))
