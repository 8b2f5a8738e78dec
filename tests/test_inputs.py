"""Awkward tables give the right result."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import COLUMN_FEATURES, KEYS, QUANTILES, assert_same, long, messy, skipped

MEDIAN = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 1}
NOISE = np.random.default_rng(0).normal(size=(2, 200))


def test_all_zeros_are_ties():
    result = sb.audit(long(y=np.zeros(200), q=0), **KEYS, quantiles=dict.fromkeys(QUANTILES, "q"), horizon=1)
    assert result.series["p_value"].item() == pytest.approx(1)
    assert result.tests["tie_rate"].to_list() == [1, 1, 1]
    assert "100% of forecasts tied" in str(result)


def test_crossing_quantiles_are_audited_as_issued():
    result = sb.audit(long(y=np.full(50, 10), low=12, high=8), **KEYS, quantiles={0.1: "low", 0.9: "high"}, horizon=1)
    assert result.tests["hit_rate"].to_list() == [1, 0]
    assert skipped(result) == {"crossing quantiles, audited as issued": 50}


def test_a_missing_forecast_is_no_bet_for_that_quantile_only():
    frame = long(y=NOISE[0], a=-1.0, b=1.0, c=2.0).with_columns(
        a=pl.when(pl.col("t") < 5).then(np.nan).otherwise("a"), b=pl.when(pl.col("t") < 190).then("b"), c=None
    )
    result = sb.audit(frame, **KEYS, quantiles={0.1: "a", 0.9: "b", 0.99: "c"}, horizon=1)
    assert result.tests["n"].to_list() == [195, 190, 0]
    assert result.tests.row(2, named=True)["log_e"] == pytest.approx(0, abs=1e-12)
    assert result.tests["hit_rate"].null_count() == 1
    assert skipped(result) == {"missing forecast": 200}


def test_missing_outcomes_are_ties_until_the_last_and_then_pending():
    frame = pl.DataFrame({"id": 0, "t": range(6), "y": [1, None, np.nan, 1, None, np.nan], "q": 0}, strict=False)
    tied, left = sb.audit(frame, **MEDIAN), sb.audit(frame, **MEDIAN, missing="skip")
    assert tied.tests.select("n", "tie_rate").row(0) == (4, 0)
    assert skipped(tied) == {"missing outcome, settled as a tie": 2, "pending": 2}
    assert left.series["n"].item() == 2
    assert skipped(left) == {"missing outcome": 2, "pending": 2}


def test_a_row_with_no_usable_feature_is_still_audited():
    frame = long(y=NOISE[0], q=0, x=np.resize([np.nan, np.inf, -np.inf, 1e308], 200))
    result = sb.audit(frame.with_columns(text=pl.lit(None, pl.String)), **MEDIAN, features=["x", "text"])
    assert result.series["n"].item() == 200
    assert result.features.slice(1).select("n", "condition").rows() == [(200, "(blank)")] * 2


@pytest.mark.parametrize("resolution", [None, 0.5])
def test_infinite_values_compare_as_usual(resolution):
    frame = long(y=[1, 1, np.inf, np.inf], q=[np.inf, -np.inf, np.inf, 1])
    assert sb.audit(frame, **MEDIAN, resolution=resolution).tests.select("hit_rate", "tie_rate").row(0) == (0.5, 0.25)


@pytest.mark.parametrize("single", ["y", "q"])
@pytest.mark.parametrize("resolution", [None, 0.1])
def test_values_equal_in_float32_tie(single, resolution):
    frame = long(y=np.full(100, 0.7), q=0.7).cast({single: pl.Float32})
    assert sb.audit(frame, **MEDIAN, resolution=resolution).tests["tie_rate"].item() == 1


def test_float64_is_compared_in_full():
    assert sb.audit(long(y=[0.7], q=np.nextafter(0.7, 0)), **MEDIAN).tests["hit_rate"].item() == 0


def test_a_forecast_on_the_grid_is_not_widened_by_rounding_error():
    frame = long(y=[0.2, 0.3, 0.4], q=0.3)
    assert sb.audit(frame, **MEDIAN, resolution=0.1).tests["tie_rate"].item() == pytest.approx(1 / 3)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt8, pl.Int32, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(9, 2)])
def test_numeric_types(dtype):
    frame = long(y=np.random.default_rng(0).poisson(5, (2, 99)), q=4, x=np.arange(99) % 7)
    frame = frame.with_columns(y=pl.when(pl.col("t") != 9).then("y"))
    expected = sb.audit(frame, **MEDIAN, features=["x"])
    assert_same(sb.audit(frame.cast(dict.fromkeys("yqx", dtype)), **MEDIAN, features=["x"]), expected)


def test_text_types_chunks_and_lazy_frames():
    frame, options = messy(0), {**KEYS, "quantiles": QUANTILES, "horizon": 1, "features": COLUMN_FEATURES}
    expected = sb.audit(frame, **options)
    categories = pl.Categorical, pl.Enum(["unused", "south", "north", "east"])
    chunked = pl.concat(frame.iter_slices(50), rechunk=False)
    for other in *(frame.cast({"region": dtype}) for dtype in categories), chunked, frame.lazy():
        assert_same(sb.audit(other, **options), expected)


def test_keys_keep_their_names_and_types():
    frame = long(y=np.ones((2, 30)), q=0).select(
        "y",
        "q",
        store=pl.Series(["7", "007"], dtype=pl.Categorical).gather(np.repeat([0, 1], 30)),
        item=pl.lit(3, pl.UInt8),
        at=(datetime(2024, 3, 20) + pl.duration(days="t")).dt.replace_time_zone("Europe/Berlin"),
    )
    result = sb.audit(frame, outcome="y", series=["store", "item"], time="at", quantiles={0.5: "q"}, horizon=1)
    assert result.series["store", "item"].equals(frame["store", "item"].unique().sort("store"))
    assert result.series["rejected_at"].dtype == frame["at"].dtype
    path = result.paths(("007", 3))
    assert path.equals(result.paths(result.series.head(1)))
    assert path["at"].equals(frame["at"].head(30))
    assert path.filter(pl.col("log_e") >= np.log(20))["at"][0] == result.series["rejected_at"][0]


def test_one_series_needs_no_key():
    frame = long(y=NOISE[0] + 1, q=0)
    keyed, bare = sb.audit(frame, **MEDIAN), sb.audit(frame, **MEDIAN | {"series": None})
    for table in "series", "tests", "features":
        assert getattr(bare, table).equals(getattr(keyed, table).drop("id"))
    assert bare.paths().equals(keyed.paths([0]).drop("id"))


def test_identical_rows_count_once():
    frame = long(y=NOISE, q=np.where(NOISE > 2, np.nan, 0))
    result = sb.audit(pl.concat([frame, frame.tail(150)]), **MEDIAN)
    assert_same(result, sb.audit(frame, **MEDIAN), ["series", "tests", "features"])
    assert skipped(result)["repeated"] == 150


def test_models_are_audited_and_flagged_apart():
    frame = messy(0, series=8)
    models = {"wide": {0.1: "q0.1", 0.9: "q0.9"}, "wrong": {0.9: "q0.1"}}
    together = sb.audit(frame, **KEYS, models=models, horizon=1)
    for name, quantiles in models.items():
        alone = sb.audit(frame, **KEYS, quantiles=quantiles, horizon=1)
        for table in "series", "tests", "features":
            assert getattr(together, table).filter(model=name).drop("model").equals(getattr(alone, table))


def test_actuals_and_context_are_matched_by_label():
    frame = messy(0).with_columns(pl.col("id").cast(pl.String), t=date(2024, 1, 1) + pl.duration(days="t"))
    frame = frame.with_columns(payday=pl.col("t").dt.day() == 1)
    options = {**KEYS, "quantiles": QUANTILES, "horizon": 1, "features": ["payday", "price"]}
    forecasts = frame.drop("y", "payday").cast({"id": pl.Enum(["2", "0", "1"])})
    actuals = frame["id", "t", "y"].reverse().cast({"id": pl.Categorical, "t": pl.Datetime("ns")})
    joined = sb.audit(forecasts, pl.concat([actuals, actuals.head(9)]), frame["t", "payday"], **options)
    assert joined.tests.cast({"id": pl.String}).sort("id", "quantile").equals(sb.audit(frame, **options).tests)


def test_excluded_rows_are_counted():
    frame = long(y=NOISE[0], q=0).with_columns(closed=pl.when(pl.col("t") < 100).then(pl.col("t") < 30))
    result = sb.audit(frame, **MEDIAN, exclude="closed")
    assert (result.series["n"].item(), skipped(result)) == (170, {"excluded": 30})


def test_levels_beyond_a_category_share_its_last_place():
    codes = np.arange(300) % 5
    frame = long(y=np.where(codes > 1, 1, NOISE.ravel()[:300]), q=0, shelf=codes)
    found = sb.audit(frame, **MEDIAN, features=[sb.features.category("shelf", levels=3)]).features
    assert found.select("condition", "n", "hit_rate").row(1) == ("(other)", 180, 0)


def test_calendar_features_use_local_time():
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 3, 31), "1h", time_zone="Asia/Tokyo", eager=True)
    odd = (times.dt.hour() == 2) | (times.dt.weekday() == 7) | (times.dt.month() == 2)
    frame = pl.DataFrame({"id": 0, "t": times, "y": odd, "q": 0})
    features = [sb.features.hour(), sb.features.weekday(), sb.features.month()]
    assert sb.audit(frame, **MEDIAN, features=features).features["condition"].to_list() == [
        None,
        "2",
        "Sunday",
        "February",
    ]
