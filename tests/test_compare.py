"""Comparisons: the formula, its error rate and power, and every way in."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, run, skipped
from reference.compare import compare_series, margins, pinball
from scipy.stats import norm
from sidebet import _core

LEVELS = 0.1, 0.5, 0.9
RIVALS = {
    role: {level: f"{name}{level}" for level in LEVELS} for role, name in (("champion", "old"), ("challenger", "new"))
}
ONE = {**KEYS, "quantile": 0.9, "champion": "old", "challenger": "new"}
TABLES = "series", "losses", "fleet", "skipped"
t = pl.col("t")


def rivals(seed, series=3, steps=90, horizons=(1,), density=0.85):
    """With holes of every kind, and a challenger that differs only by rounding errors at first."""
    rng, shape, parts = np.random.default_rng(seed), (series, steps), []
    y = np.where((rng.random(shape) < 0.03) & (np.arange(steps) % (steps - 1) > 0), np.nan, rng.normal(size=shape))
    for horizon in horizons:
        columns = {}
        for level in LEVELS:
            old = norm.ppf(level) + rng.normal(1.5, 0.2, shape)
            new = old - rng.normal(1, 0.6, shape) * np.select(
                [np.arange(steps) < 2, np.arange(steps) < 5], [0, 1e-7], 1
            )
            columns |= {f"old{level}": old, f"new{level}": np.where(rng.random(shape) < 0.05, np.nan, new)}
        parts.append(long(y=y, **columns, h=horizon).filter((rng.random(shape) < density).ravel()))
    return pl.concat(parts).sort("id", "t", "h")


def ever(result, column="rejected_at"):
    return result.series[column].is_not_null().mean()


def overlapping(rng, shape, horizon):
    """Standard normal errors of forecasts this far ahead."""
    sums = rng.normal(size=(shape[0], shape[1] + horizon)).cumsum(1)
    return (sums[:, horizon:] - sums[:, :-horizon]) / np.sqrt(horizon)


@pytest.mark.parametrize(("missing", "censored"), [("tie", None), ("skip", None), ("tie", "sold_out")])
@pytest.mark.parametrize(("horizons", "density"), [((1,), 0.9), ((4,), 0.9), ((4,), 0.3), ((1, 2, 5), 0.7)])
def test_it_matches_the_reference_at_every_step(horizons, density, missing, censored):
    frame = rivals(0, horizons=horizons, density=density).with_columns(sold_out=t % 4 == 0)
    result = sb.compare(frame, **KEYS, **RIVALS, horizon="h", missing=missing, censored=censored)
    for (key,), rows in frame.partition_by("id", as_dict=True).items():
        paths = [result.paths([key], of=name) for name in ("series", "champion")]
        expected = compare_series(margins(rows, LEVELS, missing, censored), paths[0]["t"].to_numpy(), horizons)
        np.testing.assert_allclose([path["log_e"] for path in paths], expected, rtol=1e-7, atol=1e-7)
        found = result.series.row(key, named=True)
        np.testing.assert_allclose(
            [found["p_value"], found["champion_p_value"]], np.exp(-expected.max(1).clip(0)), 1e-6
        )
        old, new = (
            pinball(rows["y"] - rows[f"{name}0.9"], 0.9).filter(rows["h"] == horizons[-1]) for name in ("old", "new")
        )
        gains = (old - new).drop_nans()
        losses = result.losses.filter(id=key, horizon=horizons[-1], quantile=0.9)
        assert losses["n", "loss_difference"].row(0) == (len(gains), pytest.approx(gains.mean()))


@pytest.mark.parametrize("horizons", [(1,), (1, 3)])
def test_the_fleet_is_the_same_test_on_sums_by_date(horizons):
    frame = rivals(1, series=20, steps=200, horizons=horizons, density=1)
    dates = margins(frame, LEVELS, "tie").group_by("t", "h").agg(pl.sum("risk0", "risk1", "gain0", "gain1"))
    expected = compare_series(dates, np.arange(200), horizons)
    found = sb.compare(frame, **KEYS, **RIVALS, horizon="h").fleet.row(0, named=True)
    np.testing.assert_allclose([found["log_e"], found["champion_log_e"]], expected[:, -1], atol=1e-4)
    assert found["rejected_at"] == np.argmax(expected[0] >= np.log(20)) > 0
    assert (found["preferred"], found["champion_preferred_at"]) == ("challenger", None)


@pytest.mark.parametrize("horizon", [1, 7])
def test_winning_most_rows_is_not_enough(horizon):
    rng, shape = np.random.default_rng(horizon), (1000, 1000)
    y, old = overlapping(rng, shape, horizon), norm.ppf(0.9) + 0.4
    # It is nearer the truth on most days, and far off on the rest.
    new = np.where(rng.random(shape) < 0.02, old + 14, old - 0.4)
    gains = pinball(y - old, 0.9) - pinball(y - new, 0.9)
    assert (gains > 0).mean() > 0.85
    assert gains.mean() < 0
    assert ever(sb.compare(long(y=y, old=old, new=new), **ONE, horizon=horizon)) <= 0.05
    # A low forecast wins nine days in ten.
    assert ever(sb.compare(long(y=y, old=norm.ppf(0.9), new=0.8), **ONE, horizon=horizon)) <= 0.05


@pytest.mark.parametrize("horizon", [1, 7])
@pytest.mark.parametrize("kind", ["mirrored", "noisy", "counts"])
def test_equals_are_not_preferred(kind, horizon):
    rng, shape = np.random.default_rng(horizon), (1000, 1000)
    y, level, (old, new) = overlapping(rng, shape, horizon), 0.5, (-0.5, 0.5)
    if kind == "noisy":
        level, (old, new) = 0.9, norm.ppf(0.9) + rng.normal(0, 0.5, (2, *shape))
    elif kind == "counts":
        y, old, new = (y > 0) * 3, 0, 2
    result = sb.compare(long(y=y, old=old, new=new), **ONE | {"quantile": level}, horizon=horizon)
    assert max(ever(result), ever(result, "champion_preferred_at")) <= 0.05


def test_a_gain_at_one_horizon_does_not_hide_a_loss_at_another():
    rng, shape = np.random.default_rng(0), (300, 1000)
    y = rng.normal(size=shape)
    frame = pl.concat([long(y=y, old=1.0, new=0.0, h=1), long(y=y, old=0.0, new=1.0, h=3)])
    result = sb.compare(frame, **ONE | {"quantile": 0.5}, horizon="h")
    assert max(ever(result), ever(result, "champion_preferred_at")) <= 0.05


def test_outcomes_that_go_missing_by_their_value_favour_nobody():
    y = np.random.default_rng(0).normal(size=(300, 500))
    frame = long(y=np.where(y < -0.5, np.nan, y), old=0.0, new=0.5)
    found = [sb.compare(frame, **ONE | {"quantile": 0.5}, horizon=1, missing=missing) for missing in ("tie", "skip")]
    assert ever(found[0]) == 0
    assert ever(found[1]) > 0.5
    assert "missing='skip'" in str(found[0])


@pytest.mark.parametrize("horizon", [1, 7])
def test_fleets_of_equals_with_a_common_shock(horizon):
    rng, (groups, size, steps) = np.random.default_rng(0), (200, 10, 300)
    y = 0.9 * overlapping(rng, (groups, steps), horizon).repeat(size, 0) + 0.4 * rng.normal(size=(groups * size, steps))
    frame = long(y=y, old=-0.5, new=0.5).with_columns(zone=pl.col("id") // size)
    fleet = sb.compare(frame, **ONE | {"quantile": 0.5}, horizon=horizon, group="zone").fleet
    assert fleet.height == groups
    assert max(fleet[name].is_not_null().mean() for name in ("rejected_at", "champion_preferred_at")) <= 0.05


@pytest.mark.parametrize(("level", "bias"), [(0.5, 0.55), (0.9, 0.63), (0.9, -0.49)])
def test_a_loss_lower_by_13_percent_is_found_within_300_rows(level, bias):
    y, truth = np.random.default_rng(0).normal(size=(400, 1500)), norm.ppf(level)
    result = sb.compare(long(y=y, old=truth + bias, new=truth), **ONE | {"quantile": level}, horizon=1)
    fleet = result.fleet.row(0, named=True)
    assert fleet["loss_difference"] / fleet["champion_loss"] == pytest.approx(0.13, abs=0.01)
    assert result.series["rejected_at"].fill_null(1500).median() <= 300
    assert fleet["rejected_at"] < result.series["rejected_at"].median() / 2


def test_the_sides_mirror_each_other_and_units_do_not_matter():
    frame = rivals(2, steps=400)
    result = sb.compare(frame, **KEYS, **RIVALS, horizon=1, missing="skip")
    swapped = {"champion": RIVALS["challenger"], "challenger": RIVALS["champion"]}
    mirror = sb.compare(frame.with_columns(pl.col(pl.Float64) * 2.0**40), **KEYS, **swapped, horizon=1, missing="skip")
    np.testing.assert_allclose(mirror.series["champion_log_e"], result.series["log_e"], rtol=1e-9)
    assert result.series["preferred"].to_list() == ["challenger"] * 3
    assert mirror.series["preferred"].to_list() == ["champion"] * 3
    assert not mirror.series["flagged"].any()


def test_any_order_machine_or_split_gives_the_same_bits(tmp_path, monkeypatch):
    frame = rivals(3, series=37, steps=150, horizons=(1, 3), density=1).with_columns(out=t % 11 == 0)
    options = {**KEYS, **RIVALS, "horizon": "h", "exclude": "out"}
    whole = sb.compare(frame, **options)
    assert skipped(whole)["excluded"] == frame["out"].sum()
    assert_same(sb.compare(frame.sample(fraction=1, shuffle=True, seed=0), **options), whole, TABLES)
    sb.CompareMonitor(**options).save(tmp_path)
    for _, batch in frame.group_by(t // 23, maintain_order=True):
        (monitor := sb.load(tmp_path, **options)).update(batch)
        monitor.save(tmp_path)
    assert_same(sb.load(tmp_path).result(), whole, TABLES)
    for name in _core.instruction_sets():
        monkeypatch.setenv("SIDEBET_INSTRUCTIONS", name)
        assert_same(sb.compare(frame, **options), whole, TABLES)


def test_arrays():
    y = np.random.default_rng(0).normal([[0], [1], [2]], size=(3, 300))
    found = sb.arrays.compare(y, champion={0.9: 1.3}, challenger={0.9: 3.0}, horizon=2)
    expected = sb.compare(long(y=y, old=1.3, new=3.0), **ONE, horizon=2).series.fill_null(-1)
    for name, values in vars(found).items():
        np.testing.assert_array_equal(values, expected[name])


def test_one_observation_at_a_time():
    frame = long(y=np.random.default_rng(0).normal(size=50), old=3.0, new=1.3)
    monitor = sb.CompareMonitor(**ONE, horizon=1)
    path = [monitor.observe(**row) for row in frame.iter_rows(named=True)]
    assert path == sb.compare(frame, **ONE, horizon=1).paths([0])["log_e"].to_list()


def test_a_late_row_joins_the_fleet():
    frame, monitor = long(y=np.zeros((3, 60)), old=-3.0, new=-1.0), sb.CompareMonitor(**ONE, horizon=1)
    monitor.update(frame.filter((t < 59) | (pl.col("id") > 0)))
    monitor.update(frame)
    assert monitor.result().fleet.equals(sb.compare(frame, **ONE, horizon=1).fleet)


@pytest.mark.parametrize("layout", ["Nixtla", "a column of models", "a dict", "long"])
def test_models_by_name(layout):
    frame = rivals(4, density=1).rename({"id": "unique_id", "t": "ds"}).drop_nans()
    keys = frame["unique_id", "ds", "y"]
    by_model = {
        name: keys.with_columns(frame[f"{name}{level}"].alias(f"q{level}") for level in LEVELS)
        for name in ("old", "new")
    }
    stacked = pl.concat(rows.with_columns(model=pl.lit(name)) for name, rows in by_model.items())
    sides = {"0.1": "-lo-80", "0.5": "-median", "0.9": "-hi-80"}
    table = {
        "Nixtla": frame.rename({name + level: name + side for name in by_model for level, side in sides.items()}),
        "a column of models": pl.concat([stacked, stacked.head(9).with_columns(model=pl.lit("third"))]),
        "a dict": by_model,
        "long": stacked.unpivot(index=[*keys.columns, "model"], variable_name="quantile").with_columns(
            pl.col("quantile").str.slice(1).cast(pl.Float64)
        ),
    }[layout]
    named = {"outcome": "y", "series": "unique_id", "time": "ds", "horizon": 1}
    for levels in {}, {"quantile": 0.9}, {"quantiles": [0.1, 0.9]}:
        found = sb.compare(table, champion="old", challenger="new", horizon=1, **levels)
        assert_same(found, sb.compare(frame, **named, **RIVALS, **levels), TABLES[:3])
    with pytest.raises(sb.InputError, match=r"'nwe'.*but the table has.*'new'"):
        sb.compare(table, champion="old", challenger="nwe", horizon=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": None}, "say how far ahead"),
        ({"challenger": "old"}, "are both 'old'"),
        ({"challenger": "nwe"}, "no column 'nwe'; did you mean 'new'"),
        ({"challenger": "y"}, "look-ahead"),
        ({"challenger": "wild"}, "'wild' must be within ±1e30, but id 0 at t 2 has inf"),
        ({"champion": None}, "must both be names"),
        ({"quantile": None}, "pass quantile="),
        ({"quantile": 90}, "did you mean 0.9"),
        ({"quantile": None, "champion": {0.1: "old"}, "challenger": {0.9: "new"}}, "both forecasters need the levels"),
        ({"missing": "drop"}, "missing must be 'tie' or 'skip'"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(sb.InputError, match=message):
        sb.compare(long(y=[1, 2, 3], old=1, new=2, wild=[0, 1, np.inf]), **ONE | {"horizon": 1} | changes)


def test_a_bad_forecast_is_refused_before_it_waits():
    with pytest.raises(sb.InputError, match="must be within"):
        sb.CompareMonitor(**ONE, horizon=1).update(long(y=[1, np.nan], old=1, new=[2, np.inf]))


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = rivals(5, steps=400).fill_nan(None)
    frame.write_csv("all.csv")
    expected = sb.compare(frame, **KEYS, **RIVALS, horizon=1, missing="skip").series
    flags = "--horizon 1 --missing skip --champion 0.1=old0.1,0.5=old0.5,0.9=old0.9 --format json --series id"
    flags += " --challenger 0.1=new0.1,0.5=new0.5,0.9=new0.9"
    for command in "compare all.csv --report page.html", "update all.csv --state state --table series":
        done = run(f"{command} {flags}")
        assert done.exit_code == 3
        assert [row["log_e"] for row in json.loads(done.stdout)["series"]] == expected["log_e"].to_list()
    assert "Over all series, the challenger is better" in (tmp_path / "page.html").read_text()
    done = run("compare all.csv --horizon 1 --champion new0.9 --challenger old0.9 --quantile 0.9 --missing skip")
    assert (done.exit_code, "old0.9 in 0 of 3 series" in done.stdout) == (0, True)


def test_a_models_quantiles_come_before_its_point_forecast():
    path, rivals = Path(__file__).parent / "samples" / "statsforecast_cv.parquet", ("SeasonalNaive", "AutoETS")
    result = sb.compare(path, champion=rivals[0], challenger=rivals[1], quantile=0.9)
    assert result.mapping.forecasts == [f"{name}-hi-80" for name in rivals]
