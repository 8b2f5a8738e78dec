import numpy as np
import polars as pl
import pytest
import sidebet as sb
from scipy.stats import nbinom


def test_quantiles_agree_with_scipy():
    mean = np.random.default_rng(0).uniform(5, 150, (3, 50))
    found = sb.simulate._quantiles(mean, [0.01, 0.9])
    law = nbinom(20, 20 / (20 + mean))
    for level in 0.01, 0.9:
        np.testing.assert_array_equal(found[f"oracle_q{level}"], law.ppf(level))
        blind = found[f"blind_q{level}"]
        assert (law.cdf(blind - 1).mean(1) < level).all()
        assert (law.cdf(blind).mean(1) >= level).all()


def test_retail_is_seeded_and_dated():
    sales = sb.simulate.retail(series=3, days=50)
    assert sales.equals(sb.simulate.retail(series=3, days=50))
    assert not sales.equals(sb.simulate.retail(series=3, days=50, seed=1))
    assert (sales["date"].dt.weekday() == 6).equals(sales["saturday"])


def test_markov_hits_have_the_stated_law():
    frame = sb.simulate.markov_hits(quantile=0.8, persistence=0.5).with_columns(
        hit=pl.col("outcome") <= pl.col("forecast")
    )
    assert frame["hit"].mean() == pytest.approx(0.8, abs=0.01)
    assert frame.filter(pl.col("hit").shift().over("series"))["hit"].mean() == pytest.approx(0.9, abs=0.01)
    with pytest.raises(sb.InputError, match=r"persistence must be from -0\.25 to 1"):
        sb.simulate.markov_hits(quantile=0.8, persistence=-0.3)
