"""Bad input raises `InputError`, naming the cause and the place."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, long

FRAME = long(y=np.ones((2, 5)), q=2.0, x=0.5).with_columns(id=pl.format("00{}", "id"))
OPTIONS = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1}
t = pl.col("t")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": None}, "never assumed"),
        ({"horizon": 0}, "horizon must be a whole number from 1 to 1,000, got 0"),
        ({"horizon": True}, "got True"),
        ({"outcome": "Y"}, "the table has no column 'Y'; did you mean 'y'?"),
        ({"outcome": pl.col("y")}, "outcome must be the name of a column"),
        ({"series": ["id", "id"]}, "has 'id' twice"),
        ({"series": "*"}, "Polars reads as a pattern"),
        ({"series": "n"}, "rename the key column 'n'"),
        ({"quantiles": {90: "q"}}, "did you mean 0.9?"),
        ({"quantiles": {1: "q"}}, "strictly between 0 and 1, got 1"),
        ({"quantiles": {1e-9: "q"}}, "must be between 0.000001 and"),
        ({"quantiles": {0.35: "q", 0.35000000000000003: "x"}}, "has 0.35 twice"),
        ({"quantiles": {"q": 0.5}}, "a quantile level must be a finite number, got 'q'"),
        ({"quantiles": [0.5]}, "must map quantile levels to forecasts"),
        ({"quantiles": None}, "exactly one of quantiles"),
        ({"models": {"a": {0.5: "q"}}}, "exactly one of quantiles"),
        ({"features": ["y"]}, "look-ahead"),
        ({"features": "x"}, "features must be a list"),
        ({"features": ["x", "x"]}, "features has 'x' twice"),
        ({"features": [pl.col("x")]}, "Expressions can read the future"),
        ({"features": [sb.features.weekday()]}, "weekday() cannot be read from column 't' of type Int64"),
        ({"features": [sb.features.previous_hit(lag=lag) for lag in range(1, 300)]}, "at most 256 features, got 299"),
        ({"alpha": 5}, "and below 1, got 5"),
        ({"alpha": np.nan}, "alpha must be a finite number"),
        ({"tolerance": -0.1}, "tolerance must be at least 0"),
        ({"resolution": -1}, "resolution must be 0, or positive"),
        ({"missing": "drop"}, "missing must be 'tie' or 'skip'"),
        ({"exclude": "x"}, "column 'x' says which rows to exclude and must be boolean"),
        ({"threads": 0}, "threads must be a whole number"),
        ({"skeptic": "ons"}, "skeptic must be one of sidebet.skeptics"),
        ({"skeptic": sb.skeptics.ONS(rate=0)}, "rate must be between"),
        ({"skeptic": sb.skeptics.Fixed(coefficients={"z": 1})}, "coefficient for 'z'"),
        ({"skeptic": sb.skeptics.Fixed(coefficients={"id": 1}), "features": ["id"]}, "no coefficient for a category"),
    ],
)
def test_options(options, message):
    with pytest.raises(sb.InputError) as error:
        sb.audit(FRAME, **OPTIONS | options)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.clear(), {}, "the table has no rows"),
        (FRAME.to_numpy(), {}, "the table must be a Polars, pandas or Arrow table or a path, got ndarray"),
        (FRAME.cast({"y": pl.String}), {}, "column 'y' is the outcome and must hold numbers, but has type String"),
        (FRAME.cast({"q": pl.Float16}), {}, "column 'q' is a forecast"),
        (FRAME.with_columns(x=pl.concat_list("x")), {"features": ["x"]}, "must hold numbers, booleans or text"),
        (FRAME.with_columns(t=pl.format("week {}", t)), {}, "row 0 of the table has 'week 0'; if it is a time, pass"),
        (FRAME.with_columns(t / 2), {}, "column 't' must hold dates, times or whole numbers, but row 1 has 0.5"),
        (FRAME.with_columns(id=pl.when(t != 3).then("id")), {}, "column 'id' is a key and is empty in row 3"),
        (FRAME.with_columns(h=t), {"horizon": "h"}, "id '000' at t 0 is 0 steps ahead"),
        (FRAME.with_columns(h=pl.duration(days=1)), {"horizon": "h"}, "pass origin= instead"),
        (FRAME.with_columns(o=pl.lit(2)), {"origin": "o"}, "id '000' at t 0 has o 2, but an origin must be earlier"),
        (
            FRAME.with_columns(o=datetime(2020, 1, 1)),
            {"origin": "o"},
            "columns 't' and 'o' have types Int64 and Datetime",
        ),
        (FRAME.with_columns(y=t), {"series": None, "features": ["id"]}, "pass series="),
        (
            pl.concat([FRAME, FRAME.tail(1).with_columns(q=14.5)]),
            {},
            "two different values of 'q' for id '001' at t 4 (2.0 and 14.5); if they were issued at different times, "
            "pass origin=",
        ),
    ],
)
def test_tables(frame, options, message):
    with pytest.raises(sb.InputError) as error:
        sb.audit(frame, **OPTIONS | options)
    assert message in str(error.value)


def test_a_conflict_deep_in_a_table_is_placed_rightly(monkeypatch):
    monkeypatch.setattr(sb._panel.table, "_SLAB_VALUES", 1000)
    frame = long(y=np.ones((500, 300), bool), q=0.5)
    frame = pl.concat([frame, frame.filter(id=432, t=17).with_columns(y=False)]).sort("id", maintain_order=True)
    with pytest.raises(sb.InputError, match=r"'y' for id 432 at t 17 \(True and False\)"):
        sb.audit(frame, **OPTIONS)


@pytest.mark.parametrize(
    ("actuals", "message"),
    [
        (FRAME.with_columns(pl.col("id").str.slice(2)), "the table has id '000' at t 0, and actuals has id '0' at t 0"),
        (FRAME.cast({"id": pl.Int64}), "column 'id' of the table and of actuals have types String and Int64"),
        (pl.concat([FRAME, FRAME.tail(1).with_columns(y=3.0)]), "two different values of 'y' for id '001' at t 4"),
        (FRAME.drop("t"), "actuals has no column 't'"),
    ],
)
def test_actuals(actuals, message):
    with pytest.raises(sb.InputError) as error:
        sb.audit(FRAME.drop("y"), actuals, **OPTIONS)
    assert message in str(error.value)


def test_naive_times_are_not_joined_to_zoned_ones():
    naive = FRAME.cast({"t": pl.Datetime})
    with pytest.raises(sb.InputError, match="cannot be matched"):
        sb.audit(naive.drop("y"), naive.with_columns(t.dt.replace_time_zone("UTC")), **OPTIONS)


def test_an_outcome_in_two_tables_is_not_guessed_at():
    with pytest.raises(sb.InputError, match="'y' is in two of the tables"):
        sb.audit(FRAME, FRAME, **OPTIONS)


def test_options_too_large_are_refused_before_anything_is_allocated():
    quantiles = {level / 100: "q" for level in range(1, 100)}
    frame = long(y=np.ones(1000), q=0, h=np.arange(1, 1001))
    with pytest.raises(sb.InputError, match="MB for each series and the limit is 256 MB"):
        sb.audit(frame, **KEYS, quantiles=quantiles, horizon="h")


def test_paths_of_an_unknown_series():
    with pytest.raises(sb.InputError, match=r"no series has \['id'\] equal to \(1,\); the first is \('000',\)"):
        sb.audit(FRAME, **OPTIONS).paths([1])
