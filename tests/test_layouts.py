"""The tables that forecasting tools write are audited as they come."""

import warnings
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, rejected, skipped

SAMPLES = Path(__file__).parent / "samples"
ACTUALS = pl.read_parquet(SAMPLES / "actuals.parquet")
#: The samples of forecasts beyond the data cover the next three days.
LATER = ACTUALS.with_columns(pl.col("ds") + timedelta(days=3))
NIXTLA = {"outcome": "y", "series": "unique_id", "time": "ds", "origin": "cutoff"}
RNG = np.random.default_rng(0)
BASE = long(y=RNG.normal(size=(3, 60)), low=-1.0, mid=0.1, high=0.8).with_columns(
    pl.format("00{}", "id"), t=date(2024, 1, 1) + pl.duration(days="t")
)
LEVELS = {0.1: "low", 0.5: "mid", 0.9: "high"}
EXPECTED = sb.audit(BASE, **KEYS, quantiles=LEVELS, horizon=1)


def evidence(result):
    return result.tests["quantile", "n", "hit_rate", "log_e"].rows()


def named(*names, **keys):
    return BASE.rename(dict(zip(LEVELS.values(), names, strict=True)) | keys)


def stacked(frame=BASE, level="quantile_level", value="predicted"):
    rows = frame.unpivot(list(LEVELS.values()), index=["id", "t", "y"], variable_name=level, value_name=value)
    return rows.with_columns(pl.col(level).replace_strict({name: level for level, name in LEVELS.items()}))


def bounds(model, *coverages):
    return {
        (100 + sign * one) / 200: f"{model}-{side}-{one}" for one in coverages for sign, side in ((-1, "lo"), (1, "hi"))
    }


@pytest.mark.parametrize(
    ("name", "models"),
    [
        ("statsforecast_cv", {model: bounds(model, 80, 95) for model in ("AutoETS", "SeasonalNaive")}),
        ("statsforecast_cv_polars", {"my-model-v2": bounds("my-model-v2", 80)}),
        ("mlforecast_cv", {"lr": bounds("lr", 80, 95)}),
    ],
)
def test_cross_validation_needs_no_options(name, models):
    path = SAMPLES / f"{name}.parquet"
    expected = sb.audit(pl.read_parquet(path), **NIXTLA, models=models)
    for table in path, str(path), pl.scan_parquet(path), pl.read_parquet(path).to_arrow():
        assert_same(sb.audit(table), expected)
    assert evidence(sb.audit(pd.read_parquet(path))) == evidence(expected)
    assert "layout: Nixtla" in str(sb.audit(path))


@pytest.mark.parametrize("engine", ["pandas", "polars"])
def test_live_statsforecast(engine):
    with warnings.catch_warnings(action="ignore"):
        from statsforecast import StatsForecast
        from statsforecast.models import Naive, SeasonalNaive

        history = ACTUALS.drop("promo")
        forecaster = StatsForecast(
            [Naive(), SeasonalNaive(7, alias="my-model")], freq="D" if engine == "pandas" else "1d"
        )
        table = history.to_pandas() if engine == "pandas" else history
        frame = forecaster.cross_validation(df=table, h=2, n_windows=40, step_size=1, level=[80, 99.5])
    result = sb.audit(frame)
    assert result.mapping.models["my-model"] == {
        round(key, 6): name for key, name in bounds("my-model", 80, 99.5).items()
    }
    assert result.tests["horizon"].unique().to_list() == [1, 2]
    assert result.series["n"].to_list() == [80] * 6


def test_a_forecast_lacks_outcomes_and_an_origin():
    path = SAMPLES / "statsforecast_forecast.csv"
    with pytest.raises(sb.InputError, match=r"(?s)never assumed.*or the outcomes as actuals="):
        sb.audit(path)
    result = sb.audit(path, LATER, runs=True)
    assert list(result.mapping.models["AutoETS"]) == [0.0025, 0.025, 0.1, 0.9, 0.975, 0.9975]
    assert result.series["unique_id"].to_list() == ["007", "B", "slow"] * 2
    assert result.tests["horizon"].unique().to_list() == [1, 2, 3]
    assert result.joins.rows() == [("actuals", 9, 9)]


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("sktime_quantiles.csv", [0.1, 0.5, 0.9]),
        ("sktime_quantiles.parquet", [0.1, 0.5, 0.9]),
        ("sktime_interval.csv", [0.025, 0.1, 0.9, 0.975]),
    ],
)
def test_sktime_files(name, levels):
    result = sb.audit(SAMPLES / name, LATER, horizon=3)
    assert result.tests["unique_id", "quantile", "n"].rows() == [
        (id, q, 3) for id in ("007", "B", "slow") for q in levels
    ]


def test_sktime_frames():
    frame = BASE.to_pandas().assign(t=lambda frame: frame["t"].dt.to_period("D")).set_index(["id", "t"])
    frame = frame.rename_axis([None, None])
    forecasts = frame[list(LEVELS.values())].set_axis(pd.MultiIndex.from_product([["sales"], LEVELS]), axis=1)
    outcomes = frame["y"].rename("sales")
    assert evidence(sb.audit(forecasts, outcomes, horizon=1)) == evidence(EXPECTED)
    one = sb.audit(forecasts.loc["000"].rename(columns={"sales": 0}), outcomes.loc["000"].rename(None), horizon=1)
    assert evidence(one) == evidence(EXPECTED)[:3]


def test_prophet_lacks_its_level():
    with pytest.raises(sb.InputError, match=r"'yhat_lower' does not say its interval's level; for 80%, pass level=0.8"):
        sb.audit(SAMPLES / "prophet_cv.csv")
    with pytest.raises(sb.InputError, match=r"did you mean 0\.8\?"):
        sb.audit(SAMPLES / "prophet_cv.csv", level=80)
    result = sb.audit(SAMPLES / "prophet_cv.csv", level=0.8)
    assert result.mapping.models == {None: {0.1: "yhat_lower", 0.9: "yhat_upper"}}
    assert result.series["n"].item() == 24


def test_mapie_lacks_everything_but_bounds():
    table = pl.read_csv(SAMPLES / "mapie_intervals.csv").hstack(ACTUALS.filter(unique_id="B").tail(20))
    intervals = {0.8: ("intervals_0_0", "intervals_1_0"), 0.95: ("intervals_0_1", "intervals_1_1")}
    result = sb.audit(table, intervals=intervals, horizon=1, resolution=0)
    assert result.tests["hit_rate"].to_list() == [
        table["y"].is_between(table[lower], table[upper]).mean() for lower, upper in intervals.values()
    ]


def test_scores_are_not_forecasts():
    with pytest.raises(sb.InputError, match="it holds scores"):
        sb.audit(SAMPLES / "utilsforecast_evaluate.csv")


@pytest.mark.parametrize(
    ("table", "layout"),
    [
        (named("m-lo-80.0", "m-median", "m-hi-80.0", id="unique_id", t="ds").with_columns(m=9.0), "Nixtla"),
        (named("m_ql0.1", "m-ql0.5", "m_ql0.9", id="unique_id", t="ds"), "Nixtla"),
        (named("TimeGPT-q-10", "TimeGPT-q-50", "TimeGPT-q-90"), "Nixtla"),
        (named("timesfm-q-0.1", "timesfm-q-0.5", "timesfm-q-0.9"), "Nixtla"),
        (named("0.1", "0.5", "0.9", id="item_id", t="timestamp", y="target"), "Chronos-2 or AutoGluon"),
        (named("0.1", "0.5", "0.9").to_pandas().set_index(["id", "t"]), "Chronos-2 or AutoGluon"),
        (named("y_q0.100", "y_q0.500", "y_q0.900"), "Darts"),
        (named("P10", "P50", "P90", id="item_id").with_columns(pl.format("{}T00:00:00Z", "t")), "p columns"),
        (named("q10", "q50", "q90", id="Store", t="Month", y="Actual"), "q columns"),
        (stacked().sample(fraction=1, shuffle=True, seed=0), "long"),
        (stacked(level="quantile", value="value").cast({"quantile": pl.Float32}), "long"),
    ],
)
def test_spellings(table, layout):
    result = sb.audit(table, horizon=1)
    assert result.mapping.layout == layout
    assert sorted(evidence(result)) == sorted(evidence(EXPECTED))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (named("lower_80", "point", "upper_80"), {"quantiles": [0.1, 0.9]}),
        (
            named("prediction_interval_lower_bound", "x", "prediction_interval_upper_bound").with_columns(
                confidence_level=0.8
            ),
            {},
        ),
        (named("q0.1", "q0.5", "q0.9"), {"quantiles": [0.1, 0.9]}),
        (named("m-lo-80", "m", "m-hi-80").with_columns(**{"other-lo-50": 0}), {"models": ["m"]}),
    ],
)
def test_bounds_that_are_quantiles(table, options):
    expected = sb.audit(BASE, **KEYS, quantiles={0.1: "low", 0.9: "high"}, horizon=1)
    assert evidence(sb.audit(table, horizon=1, **options)) == evidence(expected)


@pytest.mark.parametrize(("ends", "level"), [(("lower_80", "upper_80"), None), (("lower", "upper"), 0.8)])
def test_intervals(ends, level):
    expected = sb.audit(BASE, **KEYS, intervals={0.8: ("low", "high")}, horizon=1)
    found = sb.audit(named(ends[0], "point", ends[1]), horizon=1, level=level)
    assert found.tests["forecast", "log_e"].equals(expected.tests["forecast", "log_e"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (named("m-q-2", "m-q-50", "m-q-97"), {}, "column 'm-q-2' can be read in more than one way"),
        (named("q025", "q50", "q975"), {}, "column 'q025' can be read in more than one way"),
        (named("10", "50", "90"), {}, "got 10.0; did you mean 0.1?"),
        (stacked().with_columns(pl.col("quantile_level") * 100).filter(quantile_level=90), {}, "did you mean 0.9?"),
        (named("lower_5", "x", "upper_95"), {}, "do not pair up"),
        (named("q0.1", "q0.5", "q0.9"), {"level": 0.8}, "level= is for an interval"),
        (named("q0.1", "q0.5", "q0.9"), {"quantiles": [0.8]}, "but the table has [0.1, 0.5, 0.9]"),
        (named("a_q0.1", "b_q0.5", "b_q0.9"), {"models": ["c"]}, "but the table has ['a', 'b']"),
        (named("q0.1", "q0.5", "q0.9").with_columns(date="t"), {}, "['t', 'date'] of the table could be the time"),
        (named("q0.1", "q0.5", "q0.9"), {"features": ["y"]}, "look-ahead"),
        (named("a_q0.100", "b_q0.500", "b_q0.900"), {}, "several variables"),
        (named("q0.35", "q0.35000000000000003", "q0.9"), {}, "has 0.35 twice"),
        (
            pl.concat([stacked(), stacked().tail(1).with_columns(predicted=5.0)]),
            {},
            "'q0.9' for id '002' at t 2024-02-29",
        ),
        (stacked().with_columns(quantile_level=None), {}, "must hold quantile levels"),
        (named("lower_80", "price_p50", "upper_80"), {}, "['lower_80', 'upper_80'] may be the forecasts instead"),
        (named("q0.1", "q0.5", "q0.9", y="sales").with_columns(target=1), {}, "recognised as the outcome"),
        (
            BASE,
            {"samples": ["low", "mid", "high"], "features": ["low"], "quantiles": [0.5]},
            "is part of the forecasts",
        ),
        (
            named("q0.1", "q0.5", "q0.9").filter(id="000").drop("y"),
            {"actuals": BASE.rename({"id": "store"})},
            "the same name",
        ),
        (BASE, {}, "no forecasts were recognised"),
    ],
)
def test_ambiguity_raises(table, options, message):
    with pytest.raises(sb.InputError) as error:
        sb.audit(table, horizon=1, **options)
    assert message in str(error.value)


def test_a_column_of_horizons_is_suggested_but_not_assumed():
    with pytest.raises(sb.InputError, match="horizon='Horizon'"):
        sb.audit(named("q0.1", "q0.5", "q0.9").with_columns(Horizon=1))


def test_levels_are_merged_and_the_ends_skipped():
    noisy = pl.when(pl.col("t").dt.day() > 9).then(pl.col("quantile_level") + 1e-16).otherwise("quantile_level")
    ends = stacked().filter(quantile_level=0.1).with_columns(quantile_level=(pl.col("y") > 0) * 1.0)
    result = sb.audit(pl.concat([stacked().with_columns(noisy), ends, stacked().head(5)]), horizon=1)
    assert evidence(result) == evidence(EXPECTED)
    assert skipped(result) == {"level not audited": 180, "repeated": 5}
    assert "Level 0 and 1 skipped" in str(result)
    early = pl.col("t").dt.day() < 9
    wide = BASE.with_columns(low=pl.when(early).then("low"), rest=pl.when(~early).then("low"))
    result = sb.audit(wide, **KEYS, quantiles={0: "mid", 0.1 + 1e-16: "rest", **LEVELS, 1: "mid"}, horizon=1)
    assert evidence(result) == evidence(EXPECTED)
    assert "Level 0 and 1 skipped" in str(result)


def test_naming_every_role_turns_recognition_off():
    one = BASE.filter(id="000").with_columns(cutoff=date(2020, 1, 1), model=pl.lit("m"))
    result = sb.audit(one, outcome="y", time="t", quantiles=LEVELS, horizon=1)
    assert evidence(result) == evidence(EXPECTED)[:3]
    assert result.series.columns[0] == "n"
    assert "Read as" not in str(result)


def test_a_confirmation_heeds_an_origin():
    table = pl.read_parquet(SAMPLES / "statsforecast_cv.parquet")
    options = {"source": sb.sources.Normal("AutoETS", 10), "correction": sb.corrections.MeanShift(1)}
    expected = sb.confirm(table, **NIXTLA, **options)
    for given in {}, NIXTLA | {"origin": None}:
        assert_same(sb.confirm(table, **given, **options), expected, ["series"])
    with pytest.raises(sb.InputError, match="pass horizon='horizon'"):
        sb.confirm(table.drop("cutoff").with_columns(horizon=3), **options)


@pytest.mark.parametrize("layout", ["Chronos-2", "Darts"])
def test_several_variables(layout):
    doubled = BASE.with_columns(pl.col(pl.Float64) * 2 + 1)
    actuals = BASE.select("id", "t", sales="y", visits=doubled["y"])
    if layout == "Chronos-2":
        parts = (frame.with_columns(target_name=pl.lit(name)) for name, frame in (("sales", BASE), ("visits", doubled)))
        table = pl.concat(parts).drop("y").rename({name: str(level) for level, name in LEVELS.items()})
    else:
        frames = {"sales": BASE, "visits": doubled}
        table = BASE["id", "t"].with_columns(
            **{f"{name}_q{level:.3f}": frame[own] for name, frame in frames.items() for level, own in LEVELS.items()}
        )
    result = sb.audit(table, actuals, horizon=1, features=[])
    expected = sb.audit(BASE, **KEYS, quantiles=LEVELS, horizon=1, features=[]).series["log_e"].to_list()
    assert result.series[:, 1].to_list() == ["sales", "visits"] * 3
    assert result.series["log_e"].to_list() == np.repeat(expected, 2).tolist()


def test_chronos_takes_its_outcome_from_the_name_of_its_target():
    table = named("0.1", "0.5", "0.9", id="item_id", t="timestamp").drop("y").with_columns(target_name=pl.lit("sales"))
    actuals = BASE.select(unique_id="id", date="t", sales="y", visits=0)
    assert evidence(sb.audit(table, actuals, horizon=1)) == evidence(EXPECTED)


def test_windows_of_a_backtest():
    table = named("p10", "p50", "p90", id="item_id", t="timestamp", y="target_value")
    windows = [table.filter(pl.col("timestamp").is_between(day, day + timedelta(2))) for day in BASE["t"][:58:2]]
    explicit = pl.concat(window.with_columns(cutoff=pl.min("timestamp") - timedelta(1)) for window in windows)
    expected = sb.audit(explicit)
    assert expected.tests["horizon"].unique().to_list() == [1, 2, 3]
    amazon = pl.concat(window.with_columns(backtestwindow_start_time=pl.min("timestamp")) for window in windows)
    assert_same(sb.audit(amazon), expected)
    assert_same(sb.audit(windows, runs=True), expected)
    by_model = sb.audit({"a": [window.to_pandas() for window in windows], "b": windows[:9]}, runs=True)
    assert by_model.series.filter(model="a")["log_e"].equals(expected.series["log_e"])
    assert by_model.series.filter(model="b")["n"].to_list() == [27] * 3


def test_models_in_rows_are_flagged_apart():
    frame = long(y=RNG.normal(size=(20, 150)), good=0.0, bad=0.45)
    expected = sb.audit(frame, **KEYS, models={"bad": {0.5: "bad"}, "good": {0.5: "good"}}, horizon=1)
    rows = frame.unpivot(["good", "bad"], index=["id", "t"], variable_name="model_id", value_name="q0.5")
    result = sb.audit(rows, frame["id", "t", "y"], horizon=1)
    assert_same(result, expected, ["series", "tests", "features"])
    assert result.findings.drop("forecast").equals(expected.findings.drop("forecast"))
    assert result.paths([3]).equals(expected.paths([3]))
    assert sb.audit(rows, frame["id", "t", "y"], horizon=1, models=["bad"]).series.equals(expected.series.head(20))


def test_a_dict_keeps_its_models_apart_even_if_every_role_is_named():
    result = sb.audit({"a": BASE.head(60), "b": BASE.tail(120)}, **KEYS, quantiles=LEVELS, horizon=1)
    assert result.series["model"].to_list() == ["a", "b", "b"]


def test_monthly_forecasts_of_daily_actuals_are_pointed_out():
    monthly = named("q0.1", "q0.5", "q0.9").drop("y").filter(pl.col("t").dt.day() == 1)
    assert "Most times in actuals have no forecast" in str(sb.audit(monthly, BASE["id", "t", "y"], horizon=1))


def test_a_hub_read_model_by_model_is_its_table(tmp_path):
    weeks = BASE.with_columns(t=date(2024, 1, 6) + (pl.col("t") - pl.min("t")) * 7)
    rows = stacked(weeks, "output_type_id", "value").rename({"id": "location", "t": "target_end_date"})
    rows = rows.with_columns(output_type=pl.lit("quantile"), horizon=0, reference_date="target_end_date")
    level = pl.col("output_type_id")
    teams = {
        "a-medians": rows.filter(level == 0.5).with_columns(output_type=pl.lit("median")),
        "b-all": rows,
        "c-upper": rows.filter(level > 0.5).with_columns(pl.col("value") + 1),
    }
    for name, own in teams.items():
        (folder := tmp_path / "model-output" / name).mkdir(parents=True)
        own.drop("y").write_csv(folder / "rows.csv")
    table = pl.concat(own.drop("y").with_columns(model_id=pl.lit(name)) for name, own in teams.items())
    actuals = weeks.select(date="t", location="id", value="y")
    for options in {}, {"quantiles": [0.1]}, {"models": ["b-all"]}:
        assert_same(sb.audit(tmp_path, actuals, **options), sb.audit(table, actuals, **options))
    assert_same(*(sb.rank(given, actuals, quantiles=[0.9]) for given in (tmp_path, table)), ["models", "skipped"])
    with pytest.raises(sb.InputError, match="no rows"):
        sb.audit(table.clear(), actuals)
    monitor = sb.AuditMonitor()
    monitor.update(table, actuals)
    monitor.update(table.clear(), actuals)
    assert_same(monitor.result(), sb.audit(table, actuals), ["series"])
    for options in {"quantiles": [0.25]}, {"models": ["b-all", "a-medians"]}:
        with pytest.raises(sb.InputError, match="but the table has"):
            sb.audit(tmp_path, actuals, **options)


def test_a_hub(tmp_path):
    weeks = BASE.with_columns(t=date(2024, 1, 6) + (pl.col("t") - pl.min("t")) * 7, id=pl.col("id").str.slice(1))
    rows = stacked(weeks, "output_type_id", "value").rename({"id": "location", "t": "target_end_date"})
    rows = rows.cast({"output_type_id": pl.String}).with_columns(target=pl.lit("hosp"), output_type=pl.lit("quantile"))
    ahead = pl.concat(
        rows.with_columns(horizon=h, reference_date=pl.col("target_end_date") - timedelta(7 * h)) for h in (-1, 0, 1)
    )
    others = ahead.head(4).with_columns(output_type=pl.lit("pmf"), output_type_id=pl.lit("stable"))
    peaks = ahead.head(2).with_columns(target=pl.lit("peak"), horizon=None, target_end_date=None)
    (folder := tmp_path / "model-output" / "team-a").mkdir(parents=True)
    for number, part in enumerate([ahead.head(700), ahead.slice(700).select(reversed(ahead.columns)), others, peaks]):
        part.drop("y").write_csv(folder / f"{number}.csv", null_value="NA")
    oracle = ahead.drop("value", "output_type_id").rename({"y": "oracle_value"}).with_columns(as_of=date(2025, 6, 1))
    stale = oracle.with_columns(as_of=date(2025, 5, 1), oracle_value=9.0)
    classes = oracle.with_columns(output_type=pl.lit("pmf"), oracle_value=1.0)
    (tmp_path / "target-data").mkdir()
    pl.concat([oracle, stale, classes]).write_csv(tmp_path / "target-data" / "oracle-output.csv")

    result = sb.audit(tmp_path)
    plain = pl.concat(weeks.with_columns(h=h) for h in (1, 2))
    expected = sb.audit(plain, **KEYS, quantiles=LEVELS, horizon="h", lag=1)
    assert evidence(result) == evidence(expected)
    assert result.tests["location", "model", "horizon"].unique().sort(pl.all()).rows()[:2] == [
        ("00", "team-a", 0),
        ("00", "team-a", 1),
    ]
    assert skipped(result) == {
        "not a quantile forecast": 4,
        "target with no date": 2,
        "horizon below 0, so no forecast": 540,
    }
    assert evidence(sb.audit(tmp_path, weeks.select(date="t", location="id", value="y", rate=0))) == evidence(expected)


def test_samples_in_every_form():
    draws = RNG.normal(size=(BASE.height, 19))
    ranks = dict(zip(LEVELS.values(), np.sort(draws)[:, [1, 9, 17]].T, strict=True))
    features = [sb.features.previous_hit(), sb.features.weekday()]
    expected = sb.audit(BASE.with_columns(**ranks), **KEYS, quantiles={0.9: "high"}, horizon=1, features=features)
    keys = BASE["id", "t", "y"]
    lists = keys.with_columns(samples=draws)
    rows = (
        lists.with_columns(sample_id=list(range(19))).explode("samples", "sample_id").rename({"samples": "predicted"})
    )
    wide = keys.with_columns(**{f"y_s{at}": draws[:, at] for at in range(19)})
    for table, options in (lists, {}), (wide, {}), (rows, {}), (lists.rename({"samples": "x"}), {"samples": "x"}):
        assert evidence(sb.audit(table, horizon=1, quantiles=[0.9], **options)) == evidence(expected)
    assert list(sb.audit(wide, horizon=1).mapping.models[None]) == [0.1, 0.5, 0.9]
    holed = wide.with_columns(y_s3=pl.when(pl.col("t").dt.day() > 1).then("y_s3").otherwise(np.nan))
    assert skipped(sb.audit(holed, horizon=1)) == {"missing forecast": 6}
    with pytest.raises(sb.InputError, match="would reject a perfect sampler"):
        sb.audit(lists, horizon=1, features=[sb.features.forecast_level()])
    with pytest.raises(sb.InputError, match=r"3 draws .* too few to test level 0\.9"):
        sb.audit(wide[:, :6], horizon=1)


@pytest.mark.parametrize("counts", [False, True])
def test_a_perfect_sampler_stays_quiet(counts):
    shape, rng = (200, 2000, 13), np.random.default_rng(1)
    draws = rng.poisson(1.5, shape) if counts else rng.normal(size=shape)
    frame = long(y=draws[..., 0]).with_columns(samples=draws[..., 1:].reshape(-1, 12))
    assert rejected(sb.audit(frame, horizon=1)) <= 0.05
    if not counts:
        interpolated = frame.drop("samples").with_columns(**{"q0.9": np.quantile(draws[..., 1:], 0.9, axis=2).ravel()})
        assert rejected(sb.audit(interpolated, horizon=1)) > 0.9
        assert rejected(sb.audit(frame.with_columns(pl.col("y") + 0.4), horizon=1)) > 0.9


def test_a_monitor_keeps_the_mapping_of_its_first_batch():
    table = stacked().filter((pl.col("t").dt.month() == 1) | (pl.col("quantile_level") < 0.9))
    monitor = sb.AuditMonitor(horizon=1)
    for _, month in table.group_by(pl.col("t").dt.month(), maintain_order=True):
        monitor.update(month)
    assert_same(monitor.result(), sb.audit(table, horizon=1))
    monitor.update(table.tail(1).with_columns(quantile_level=0.7))
    assert "Not tested, since they are new since the test began: q0.7." in str(monitor.result())


def test_features_that_are_recorded_with_the_outcome_are_refused():
    sales = BASE.select("id", "t", "y", promo=pl.col("t").dt.day() % 2).filter(pl.col("y") > 0)
    forecasts = named("q0.1", "q0.5", "q0.9").drop("y")
    with pytest.raises(sb.InputError, match="pass it in context="):
        sb.audit(forecasts, sales, horizon=1, features=["promo"])
    with pytest.raises(sb.InputError, match="would then give the outcome away"):
        sb.audit(forecasts, sales, sales, horizon=1, features=["promo"])


def test_inspect():
    frame = named("q0.1", "q0.5", "q0.9").drop("y").with_columns(price=pl.when(pl.col("t").dt.day() > 1).then(1.0))
    found = sb.inspect(pl.concat([frame, frame.head(2)]), BASE["id", "t", "y"].head(160), horizon=1, features=["price"])
    assert (found.rows, found.series, found.horizons, found.problems) == (182, 3, [1], [])
    assert found.joins.rows() == [("actuals", 182, 162)]
    assert dict(found.faults.rows()) == {
        "rows: repeated": 2,
        "rows: pending": 20,
        "rows: no usable price": 7,
        "series: stale": 1,
    }
    assert 500 < found.state_bytes < 2000
    assert "actuals matched 162 of 182 rows (89%)" in str(found)
    lacking = sb.inspect(frame)
    assert (lacking.mapping.time, len(lacking.problems)) == ("t", 2)
    assert (
        "two different values"
        in sb.inspect(frame, BASE["t", "y"].head(60), series=[], horizon=1, features=["id"]).problems[0]
    )
