"""Rankings: the leaderboard, the contenders and their error rate, through every way in."""

import json

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, run, shifted_models
from polars.testing import assert_frame_equal
from reference import periods
from sidebet._update.partitions import local

LEVELS = 0.1, 0.9
SHIFTS = {"a": 0.0, "b": 0.1, "c": 0.6, "d": -1.5}
MODELS = {name: {level: f"{name}{level}" for level in LEVELS} for name in SHIFTS}
OPTIONS = {**KEYS, "horizon": "h", "models": MODELS, "censored": "sold_out"}
TABLES = "models", "series", "pairs", "losses", "fleet"
BACKTEST = sb.simulate.backtest(series=12, runs=50)
t = pl.col("t")


@pytest.mark.parametrize(("horizons", "gap"), [([1], 1), (range(1, 7), 3)])
@pytest.mark.parametrize("spoilt", [0, 0.03])
def test_it_matches_the_reference(horizons, gap, spoilt):
    frame = shifted_models(np.random.default_rng(gap), 6, horizons, gap, 400, SHIFTS, spoilt)
    result = sb.rank(frame, **OPTIONS)
    for series in range(6):
        evidence = periods.contest(frame.filter(id=series), list(SHIFTS), LEVELS, horizons, "sold_out")[2]
        expected = {name for name, is_in in zip(SHIFTS, periods.contenders(evidence, 0.05), strict=True) if is_in}
        assert set(result.series["contenders"][series]) == expected
    count, wins, evidence = periods.contest(frame, list(SHIFTS), LEVELS, horizons, "sold_out")
    pairs, is_pair = result.pairs.sort("model", "rival"), ~np.eye(4, dtype=bool)
    assert (pairs["periods"][0], pairs["periods_won"].to_list()) == (count, wins[is_pair].tolist())
    np.testing.assert_allclose(pairs["log_e"].exp().fill_null(0), evidence[is_pair], rtol=1e-9)
    assert result.models.sort("model")["contender"].to_list() == periods.contenders(evidence, 0.05)
    assert result.models["model", "contender"].row(3) == ("d", False)


def test_the_leaderboard_has_the_losses_of_the_scorecard():
    models = sb.rank(BACKTEST).models
    card = sb.audit(BACKTEST).scorecard.filter(kind="interval").sort("loss")
    assert models["model"].to_list() == card["model"].to_list()
    np.testing.assert_allclose(models["loss"], card["loss"])
    np.testing.assert_allclose(models["relative_loss"], card["loss"] / card["loss"][0])
    assert models["rank", "contender"].row(2) == (3, False)
    assert models["model"][0] in models["beaten_by"][2]


@pytest.mark.parametrize("kind", ["plain", "skewed", "ties", "missing"])
@pytest.mark.parametrize("horizon", [1, 8])
def test_equal_models_are_seldom_dropped_however_often_one_looks(kind, horizon):
    """Each model has a noisy view of its own, which lasts for as long as the horizon."""
    rng = np.random.default_rng(horizon)
    shocks = rng.normal(size=(6, 900, 240 + horizon))
    y, *views = sum(shocks[..., back : back + 240] for back in range(horizon))
    y, views = (np.round(y), np.round(views)) if kind == "ties" else (y, np.exp(views) if kind == "skewed" else views)
    y = np.where((y > 0) & (rng.random(y.shape) < 0.1 * (kind == "missing")), np.nan, y)
    frame = long(y=y, **dict(zip("abcde", views, strict=True))).with_columns(zone=pl.col("id") // 3)
    monitor = sb.RankMonitor(**KEYS, models=list("abcde"), quantile=0.5, horizon=horizon, group="zone", alpha=0.2)
    in_series = in_fleets = False
    for look in range(8):
        monitor.update(frame.filter(t // 30 == look))
        in_series |= monitor.result().series["contenders"].list.len().to_numpy() < 5
        in_fleets |= monitor.result().fleet["contenders"].list.len().to_numpy() < 5
    assert max(in_series.mean(), in_fleets.mean()) <= 0.2


def test_a_model_that_skips_the_hard_rows_gains_nothing():
    rng = np.random.default_rng(0)
    is_hard = np.arange(400) % 4 == 0
    y = rng.normal(size=(10, 400)) * np.where(is_hard, 30, 1)
    frame = long(y=y, good=0.0, lazy=np.where(is_hard, np.nan, 1.0), absent=np.nan)
    models = sb.rank(frame, **KEYS, models=["lazy", "good", "absent"], quantile=0.5, horizon=1).models
    assert models["model", "n", "contender"].rows() == [
        ("good", 4000, True),
        ("lazy", 3000, False),
        ("absent", 0, True),
    ]
    assert models["loss"][1] < models["loss"][0]


@pytest.mark.parametrize("loss", ["brier", "squared"])
def test_probabilities_and_means(loss):
    rng = np.random.default_rng(0)
    chance = rng.random((5, 600))
    frame = long(y=1 * (rng.random(chance.shape) < chance), right=chance, flat=0.5, backwards=1 - chance)
    models = sb.rank(frame, **KEYS, models=["flat", "right", "backwards"], loss=loss, horizon=1).models
    assert models["model", "contender"].rows() == [("right", True), ("flat", False), ("backwards", False)]
    assert models["loss"][1] == pytest.approx(0.25)


def test_groups_and_a_lone_series():
    y = np.random.default_rng(0).normal(np.arange(6)[:, None] // 3 * 2, size=(6, 300))
    frame = long(y=y, low=0.0, high=2.0).with_columns(zone=pl.format("z{}", 1 - pl.col("id") // 3))
    options = {"models": ["low", "high"], "quantile": 0.5, "horizon": 1, "outcome": "y", "time": "t"}
    result = sb.rank(frame, **options, series="id", group="zone")
    assert result.fleet["zone", "best", "contenders"].rows() == [("z0", "high", ["high"]), ("z1", "low", ["low"])]
    assert result.series["best"].to_list() == ["low"] * 3 + ["high"] * 3
    assert "zone z0: high has the lowest loss." in str(result)
    assert [label.get_text() for label in result.plot_ranking("z1").axes[0].get_yticklabels()] == ["low", "high"]
    for series in "id", []:
        alone = sb.rank(frame.filter(id=0), **options, series=series)
        assert alone.models["model", "beaten_by"].rows() == [("low", []), ("high", ["low"])]


def by_model(wide):
    """With a row for each model."""
    keys = "unique_id", "ds", "cutoff", "y"
    ends = {"q0.1": "lo", "q0.9": "hi"}
    return pl.concat(
        wide.select(*keys, model=pl.lit(name), **{level: f"{name}-{end}-80" for level, end in ends.items()})
        for name in ("average", "naive", "seasonal")
    )


def test_a_column_of_models_and_files_in_parts(tmp_path, monkeypatch):
    assert_same(sb.rank(by_model(BACKTEST)), sb.rank(BACKTEST), ["models", "series"])
    # Some parts lack one model, and some another.
    table = by_model(BACKTEST).filter(
        pl.col("model") != pl.when(pl.col("unique_id") < 6).then(pl.lit("naive")).otherwise(pl.lit("average"))
    )
    table.sort("unique_id").write_parquet(tmp_path / "long.parquet")
    monkeypatch.setattr(local, "MOST_VALUES", 100)
    monkeypatch.setattr(local, "PARTITION_VALUES", 8000)
    for name in "models", "series":
        assert_frame_equal(getattr(sb.rank(tmp_path / "long.parquet"), name), getattr(sb.rank(table), name))


def test_a_monitor_equals_the_batch(tmp_path):
    frame = shifted_models(np.random.default_rng(0), 20, range(1, 5), 2, 120, SHIFTS, 0.02)
    sb.RankMonitor(**OPTIONS).save(tmp_path)
    for part in range(6):
        (monitor := sb.load(tmp_path)).update(frame.filter(t // 20 == part))
        monitor.save(tmp_path)
    assert_same(monitor.result(), sb.rank(frame, **OPTIONS), TABLES)
    assert monitor.alarms()["alarm"].to_list() == ["fleet"]


def test_a_model_joins_a_monitor_late(tmp_path):
    joins = BACKTEST["cutoff"].unique().sort()[15]
    is_late = pl.col("cutoff") >= joins
    (monitor := sb.RankMonitor()).update(BACKTEST.filter(~is_late).select(pl.exclude("^seasonal.*$")))
    monitor.save(tmp_path)
    (monitor := sb.load(tmp_path)).update(BACKTEST.filter(is_late))
    monitor.save(tmp_path)
    batch = sb.rank(BACKTEST.with_columns(pl.when(is_late).then(pl.col("^seasonal.*$"))))
    for name in "models", "series", "pairs":
        assert_frame_equal(getattr(sb.load(tmp_path).result(), name), getattr(batch, name), rel_tol=1e-6)


def test_the_commands_and_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BACKTEST.rename(lambda name: name.replace("naive", "<i>naive")).write_csv("cv.csv")
    done = run("rank cv.csv --format json --report page.html")
    assert (done.exit_code, json.loads(done.stdout)["models"][2]["model"]) == (3, "<i>naive")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "has the lowest loss</h1>" in page
    assert "<i>naive" not in page
    assert page.count("<img") == 1
    assert "1 new alarm" in run("update cv.csv --state state --job rank").stdout
    assert "Ranking of 3 models" in run("status --state state").stdout
    assert "is of a ranking" in run("update cv.csv --state state --job audit").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["naive"]}, "two models or more"),
        ({"models": ["naive", "other"]}, "other"),
        ({"loss": "squared"}, "must each name a column"),
        (
            {"models": {"a": {0.1: "naive-lo-80"}, "b": {0.1: "average-lo-80", 0.9: "average-hi-80"}}},
            r"quantiles=\[0.1\]",
        ),
        ({"models": {str(number): {0.1: "naive-lo-80"} for number in range(301)}}, "at most 300 models"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.rank(BACKTEST, **options)


TWO = {**KEYS, "horizon": 1, "quantile": 0.9, "models": ["a", "b"]}


def test_a_fleet_s_exact_ties_are_not_decided_by_rounding():
    # With two sales among twenty series, both models lose 1.8 on every date.
    sales = (np.arange(20)[:, None] + np.arange(300)) % 10 == 0
    result = sb.rank(long(y=sales.astype(float), a=0.0, b=1.0), **TWO)
    assert result.pairs["periods_won"].to_list() == [0, 0]
    assert result.models["contender"].all()


def test_equal_models_share_the_lowest_loss():
    summary = str(sb.rank(long(y=np.random.default_rng(0).normal(size=(3, 50)), a=1.0, b=1.0), **TWO))
    assert "a, b share the lowest loss" in summary
    assert summary.count("3 series") == 2


@pytest.mark.parametrize(("rival", "alarms"), [(9.0, 1), (1.28, 0)])
def test_a_lone_series_alarms_when_a_model_is_beaten(rival, alarms, tmp_path):
    rows = long(y=np.random.default_rng(0).normal(size=200), a=1.28, b=rival)
    monitor = sb.RankMonitor(**TWO)
    monitor.update(rows)
    assert monitor.alarms().height == alarms
    rows.write_csv(path := tmp_path / "rows.csv")
    assert run(f"rank {path} --time t --horizon 1 --quantile 0.9 --models a,b").exit_code == 3 * alarms


def test_the_command_names_the_levels_that_all_models_have_as_a_flag(tmp_path):
    names = "a_q0.1", "a_q0.5", "a_q0.9", "b_q0.1", "b_q0.5"
    long(y=np.arange(20.0), **dict.fromkeys(names, 1.0)).write_csv(path := tmp_path / "rows.csv")
    assert "pass --quantiles 0.1,0.5" in run(f"rank {path} --time t --horizon 1").stderr
