"""Strategies for tables and options that are nearly right, and wrong in any way."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import sidebet as sb
from hypothesis import strategies as st
from panels import long

EXTREMES = [0.0, -0.0, -1.0, 0.5, 1.0, 2.0**53, 5e-324, 1e-300, 1e30, 1e150, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]
WHOLE = [0, -1, 1, 2, 7, 1000, 1001, 2**31, 2**63 - 1, -(2**63)]
TEXT = ["", " ", "a", "y", "q", "id", "t", "x", "*", "^y$", "NaN", "1,5", "=1+1", "2024-01-02", "\0", "n", "log_e"]
#: Values for a column, by its type.
CELLS = {
    pl.Float64: EXTREMES,
    pl.Float32: [0.0, 1.0, 3e38, 1e-45, np.inf, np.nan],
    pl.Int64: WHOLE,
    pl.UInt64: [0, 1, 2**64 - 1],
    pl.Int8: [-128, 0, 1, 127],
    pl.Int128: [0, 1, 2**100],
    pl.Boolean: [False, True],
    pl.String: TEXT,
    pl.Categorical: TEXT,
    pl.Binary: [b"", b"\xff"],
    pl.Date: [date.min, date(2024, 1, 2), date.max],
    pl.Datetime("us"): [datetime.min, datetime(2024, 1, 2), datetime.max],
    pl.Datetime("ns", "Europe/Paris"): [datetime(2024, 3, 31, 1), datetime(1700, 1, 1)],
    pl.Duration: [timedelta(0), timedelta(-1)],
    pl.Time: [time(0), time(12)],
    pl.Decimal(10, 2): [Decimal("1.25"), Decimal(0)],
    pl.List(pl.Float64): [[], [1.0, None]],
    pl.Struct({"a": pl.Int64}): [{"a": 1}],
    pl.Null: [None],
}
JUNK = [None, True, False, 10**400, 1j, b"y", (), [], {}, [None], [[]], {None: None}, set(), object(), len, pl.col("y")]

scalars = st.sampled_from([*EXTREMES, *WHOLE, *TEXT, *JUNK, np.float32(0.5), np.zeros(2), np.zeros(()), date.max])
#: Most calls must get past the first check.
sometimes = st.integers(0, 2**32).map(lambda seed: np.random.default_rng(seed).random() < 0.2)
keys = st.sampled_from([0.5, 0.9, 1e-6, 0, np.nan, "a", "x", None])
anything = scalars | st.lists(scalars, max_size=3) | st.dictionaries(keys, scalars, min_size=1, max_size=2)


def sound():
    """Three series, with a fault along `x`."""
    rng, shape = np.random.default_rng(0), (3, 40)
    x = rng.random(shape) < 0.5
    frame = long(y=rng.poisson(2 + 9 * x) * 1.0, q=4.0, r=4.0 + 7 * x, x=x, z=rng.random(shape), h=1, off=False)
    return frame.with_columns(o=pl.col("t") - 1, g=pl.format("g{}", pl.col("id") % 2))


@st.composite
def tables(draw):
    frame = sound()
    for _ in range(draw(st.integers(0, 2))):
        name = draw(st.sampled_from(frame.columns))
        how = draw(st.sampled_from(["cells", "cells", "cells", "retype", "retype", "rows", "drop"]))
        rows = st.lists(st.integers(0, max(frame.height - 1, 0)), max_size=6 * bool(frame.height))
        if how == "cells":
            column, values = frame[name].to_list(), [None, *CELLS.get(frame[name].dtype, [])]
            for row in draw(rows):
                column[row] = draw(st.sampled_from(values))
            frame = frame.with_columns(pl.Series(name, column, frame[name].dtype))
        elif how == "retype":
            dtype = draw(st.sampled_from(list(CELLS)))
            values = draw(st.lists(st.sampled_from([*CELLS[dtype], None]), min_size=1, max_size=3))
            frame = frame.with_columns(pl.Series(name, (values * frame.height)[: frame.height], dtype))
        elif how == "rows":
            chosen = frame[draw(rows)] if frame.height else frame
            frame = chosen if draw(st.booleans()) and chosen.width else pl.concat([frame, chosen])
        else:
            frame = frame.drop(name)
    return frame


@st.composite
def options(draw, usual, *others, names=()):
    """The usual options, some other sound ones, and perhaps one of them or of `names` set to anything."""
    chosen = dict(usual)
    for one in draw(st.lists(st.sampled_from(others), max_size=2)) if others else ():
        chosen |= one
    if draw(sometimes):
        chosen[draw(st.sampled_from(sorted({*usual, *names, *(name for one in others for name in one)})))] = draw(
            anything
        )
    return chosen


@st.composite
def calls(draw, *recipes):
    """A function that builds something from one of the recipes: a maker and its arguments, one perhaps spoilt."""
    make, arguments = draw(st.sampled_from(recipes))
    if arguments and draw(sometimes):
        arguments = arguments | {draw(st.sampled_from(sorted(arguments))): draw(anything)}
    return Call(make, arguments)


class Call:
    def __init__(self, make, arguments):
        self.make, self.arguments = make, arguments

    def __call__(self):
        return self.make(**self.arguments)

    def __repr__(self):
        return f"{self.make.__name__}(**{self.arguments})"


s, c, k = sb.sources, sb.corrections, sb.skeptics
sources = calls(
    (s.Normal, {"mean": "q", "sd": "r"}),
    (s.Poisson, {"mean": "q"}),
    (s.Bernoulli, {"p": "z"}),
    (s.Binomial, {"n": 30, "p": "z"}),
    (s.NegativeBinomial, {"mean": "q", "size": "r"}),
    (s.Gamma, {"shape": "q", "scale": "r"}),
    (s.Categorical, {"probabilities": dict.fromkeys(range(25), 0.04)}),
    (s.LogDensity, {"column": "z"}),
)
corrections = calls(
    (c.MeanShift, {"amount": 0.5, "along": "z", "where": "x"}),
    (c.VarianceScale, {"factor": 2}),
    (c.LabelShift, {"weights": {1: 2}}),
    (c.ExponentialTilt, {"coefficients": 0.01, "along": "z", "statistic": None}),
    (c.Combined, {"corrections": [c.MeanShift(1), c.VarianceScale(2)]}),
    (c.Mixture, {"corrections": [c.MeanShift(0.1), c.MeanShift(0.2)], "weights": [0.5, 0.5]}),
    (c.BeyondTolerance, {"tolerated": c.MeanShift(0.1), "alarm": c.MeanShift(0.2)}),
    (c.Fitted, {"correction": c.MeanShift(0.1), "last_time": -1}),
    (c.LearnedShift, {"along": "z", "prior": 1, "bound": 1}),
    (c.LearnedTilt, {"along": ["z", None], "prior": 1, "bound": 1}),
    (c.LogDensity, {"column": "q"}),
    (c.Tilt, {"log_tilt": "z", "log_normaliser": 1, "normaliser": "exact"}),
)
skeptics = calls(
    (k.Portfolio, {}),
    (k.ONS, {"rate": 1, "ridge": 1}),
    (k.OGD, {"rate": 1}),
    (k.FTRL, {"rate": 1}),
    (k.Fixed, {"bet": 1, "coefficients": {"z": 1}}),
)
features = calls(
    (sb.features.category, {"column": "g", "levels": 2}),
    (sb.features.previous_error, {"lag": 2}),
    (sb.features.previous_hit, {"lag": 1}),
    (sb.features.forecast_level, {}),
)
