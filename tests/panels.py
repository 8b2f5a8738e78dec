"""Tables for tests."""

import doctest
import shlex

import numpy as np
import polars as pl
import sidebet as sb
from polars.testing import assert_frame_equal
from scipy import stats
from sidebet._cli.app import app
from typer.testing import CliRunner

KEYS = {"outcome": "y", "series": "id", "time": "t"}
QUANTILES = {0.1: "q0.1", 0.5: "q0.5", 0.9: "q0.9"}
COLUMN_FEATURES = ["price", "promo", "region", sb.features.category("shelf", levels=3)]
OWN_FEATURES = [sb.features.previous_hit(), sb.features.previous_error(lag=2), sb.features.forecast_level()]
SKEPTICS = [
    sb.skeptics.Portfolio(),
    sb.skeptics.ONS(),
    sb.skeptics.OGD(),
    sb.skeptics.FTRL(),
    sb.skeptics.Fixed(0.2, coefficients={"promo": -1.5, "price": 0.05}),
]


def long(**columns):
    """A frame with keys `id` and `t`, from arrays that broadcast to (series, steps)."""
    shape = np.broadcast_shapes((1, 1), *map(np.shape, columns.values()))
    keys = dict(zip(("id", "t"), np.indices(shape), strict=True))
    return pl.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in (keys | columns).items()})


def messy(seed, series=3, steps=120, horizons=(1,), density=0.85):
    """Faulty forecasts of counts, with ties, holes, crossings, uneven lengths and missing values of every kind."""
    rng, parts = np.random.default_rng(seed), []
    shape = series, steps

    def with_gaps(values, share, gap=np.nan):
        return np.where(rng.random(shape) < share, gap, values)

    promo, price = rng.random(shape) < 0.3, rng.normal(5, 2, shape)
    known = {
        "y": with_gaps(rng.poisson(np.where(promo, 9, 5)), 0.04),
        "promo": promo,
        "price": with_gaps(with_gaps(price, 0.05), 0.02, np.inf),
        "region": rng.choice(["north", "south", "east", ""], shape),
        "shelf": rng.integers(10, 15, shape),
        "closed": rng.random(shape) < 0.1,
    }
    known["y"][:, 0] = 5
    length = rng.integers(steps // 2 + 1, steps + 1, (series, 1))
    for horizon in horizons:
        centres = {"q0.1": 3, "q0.5": 5, "q0.9": 7}
        forecasts = {name: with_gaps(at + rng.integers(-2, 4, shape) / 2, 0.05) for name, at in centres.items()}
        keep = (np.arange(steps) < length) & ((rng.random(shape) < density) | (np.arange(steps) == 0))
        parts.append(long(**known, **forecasts, h=horizon).filter(keep.ravel()))
    return pl.concat(parts).sort("id", "t", "h").with_columns(pl.col("region").replace("", None))


def assert_same(first, second, tables=("series", "tests", "features", "skipped")):
    """Bit for bit."""
    for table in tables:
        assert_frame_equal(getattr(first, table), getattr(second, table), check_exact=True)


def rejected(result):
    return result.series["rejected_at"].is_not_null().mean()


def skipped(result):
    return dict(result.skipped.iter_rows())


def run(command):
    """The `sidebet` command, in this process."""
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)


def failed_examples(page, **names):
    text = page.read_text(encoding="utf-8")
    assert text.count("```python") == 0, "write examples as pycon sessions, so that they are checked"
    test = doctest.DocTestParser().get_doctest(text.replace("```\n", "\n"), names, page.name, str(page), 0)
    return doctest.DocTestRunner().run(test).failed


def shifted_models(rng, series, horizons, gap, steps, shifts, spoilt=0.0):
    """Runs every `gap` steps, with models whose intervals are shifted. A share of all values is `spoilt`."""
    y = rng.normal(size=(series, steps))
    y = np.where((rng.random(y.shape) < spoilt) & (np.arange(steps) < steps - 1), np.nan, y)
    sold_out = rng.random(y.shape) < spoilt
    frames = []
    for horizon in horizons:
        forecasts = {
            f"{name}{level}": np.where(rng.random(y.shape) < spoilt, np.nan, shift + stats.norm.ppf(level) + noise)
            for name, shift in shifts.items()
            for level, noise in zip((0.1, 0.9), rng.normal(0, 0.2, (2, *y.shape)), strict=True)
        }
        rows = long(y=y, sold_out=sold_out, h=horizon, **forecasts)
        frames.append(rows.filter((pl.col("t") + 1 - horizon) % gap == 0, pl.col("t") + 1 >= horizon))
    return pl.concat(frames).sort("id", "t", "h")
