"""Missing outcomes are in no rate, and a feature's being blank is something to bet on."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, long, rejected

OPTIONS = {**KEYS, "horizon": 1, "quantiles": {0.9: "q"}}
SHAPE = 300, 400


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def test_rates_are_of_the_outcomes_seen(rng):
    y = np.where(rng.random(SHAPE) < 0.3, np.nan, rng.random(SHAPE))
    result = sb.audit(long(y=y, q=0.16), **OPTIONS, features=[])
    assert result.tests["hit_rate"].mean() == pytest.approx(0.16, abs=0.005)
    assert result.tests["tie_rate"].max() == 0
    assert result.findings["hit_rate"][0] == pytest.approx(0.16, abs=0.005)
    assert "covers 16%" in result.summary()
    assert "tied" not in result.summary()


def test_a_fleet_shows_the_rate_of_the_outcomes_seen(rng):
    shape = 3000, 25
    y = np.where(rng.random(shape) < 0.1, np.nan, rng.random(shape))
    y[:, -1] = rng.random(3000)
    finding = sb.audit(long(y=y, q=0.6), **OPTIONS, features=[]).findings.row(0, named=True)
    assert (finding["scope"], finding["n"]) == ("fleet", np.isfinite(y).sum())
    assert finding["hit_rate"] == pytest.approx(0.6, abs=0.005)


SPELLINGS = {
    "one": pl.lit(1),
    "true": pl.lit(True),
    "text": pl.lit("x"),
    "discount": pl.int_range(pl.len()).mod(7).add(1) / 10,
}


def events(rng, spelling, rise):
    is_event = rng.random(SHAPE) < 0.2
    # The average coverage is right, so that only the feature can show the fault.
    frame = long(y=rng.random(SHAPE), q=np.where(is_event, 0.9 - rise, 0.9 + rise / 4), event=is_event)
    return frame.with_columns(event=pl.when("event").then(SPELLINGS[spelling]))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_flag_that_is_set_or_blank_finds_its_fault(rng, spelling):
    result = sb.audit(events(rng, spelling, 0.3), **OPTIONS, features=["event"])
    assert rejected(result) > 0.9
    assert result.series["driver"].mode().item() == "event"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_blanks_raise_no_false_alarms(rng, spelling):
    assert rejected(sb.audit(events(rng, spelling, 0), **OPTIONS, features=["event"])) <= 0.05


def test_a_fault_where_a_number_is_blank_is_named_and_repaired(rng):
    is_blank = rng.random(SHAPE) < 0.2
    price = np.where(is_blank, np.nan, rng.normal(size=SHAPE))
    frame = long(y=rng.random(SHAPE), q=np.where(is_blank, 0.5, 0.9), price=price)
    result = sb.audit(frame.filter(pl.col("t") < 300), **OPTIONS, features=["price"])
    assert result.findings.filter(feature="price")["condition", "direction"].row(0) == ("(blank)", "too low")
    repaired = result.propose().apply(frame.filter(pl.col("t") >= 300))
    np.testing.assert_allclose(repaired["q"], 0.9, atol=0.03)
