"""Right forecasts of counts stay quiet under the defaults: fractions, stock-outs, and tables with no row for zero."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, rejected, run, skipped
from scipy.stats import poisson

ALPHA = 0.05
SHAPE = 600, 300
LEVELS = 0.1, 0.5, 0.9
OPTIONS = {**KEYS, "horizon": 1, "quantiles": {level: f"q{level}" for level in LEVELS}}
SHOP = {**KEYS, "horizon": 1, "quantiles": {0.9: "q0.9"}}
t = pl.col("t")


@pytest.fixture
def rng():
    return np.random.default_rng(13)


def counts(rng, mean, shape=SHAPE, **columns):
    """Poisson outcomes with their exact quantiles."""
    quantiles = {f"q{level}": poisson.ppf(level, mean) for level in LEVELS}
    return long(y=rng.poisson(mean, shape), **quantiles | columns)


@pytest.mark.parametrize("mean", [0.05, 0.6, 4, 40])
def test_fractions_around_exact_quantiles_are_forgiven(rng, mean):
    blurred = {f"q{level}": poisson.ppf(level, mean) + rng.uniform(-0.5, 0.5, SHAPE) for level in LEVELS}
    frame = counts(rng, mean, **blurred)
    result = sb.audit(frame, **OPTIONS)
    assert rejected(result) <= ALPHA
    assert not result.fleet["flagged"].any()
    assert "resolution=0" in result.summary()
    assert rejected(sb.audit(frame, **OPTIONS, resolution=0)) > (0.9 if mean < 1 else 0)


@pytest.mark.parametrize("share", [0.82, 0.9, 0.99])
def test_a_count_that_ties_with_both_bounds_cannot_help_the_bet_on_width(rng, share):
    y = np.where(rng.random(SHAPE) < share, 3, rng.choice([2, 4], SHAPE))
    frame = long(y=y, **{"q0.1": 2.6, "q0.5": 3.0, "q0.9": 3.4})
    assert rejected(sb.audit(frame, **OPTIONS, features=[])) <= ALPHA


def test_narrow_intervals_of_counts_are_still_found(rng):
    narrow = {f"q{level}": 10 + 0.55 * (poisson.ppf(level, 10) - 10) for level in LEVELS}
    assert rejected(sb.audit(counts(rng, 10, **narrow), **OPTIONS)) > 0.8


def test_only_whole_outcomes_reach_for_a_tie():
    y = [2.0, 2.0, 2.0, 2.0, 2.25]
    frame = long(y=np.array(y)[:, None], q=np.array([1.49, 1.5, 2.5, 2.51, 2.5])[:, None])
    tests = sb.audit(frame, **KEYS, horizon=1, quantiles={0.5: "q"}).tests
    assert tests["hit_rate", "tie_rate"].rows() == [(0, 0), (1, 1), (1, 1), (1, 0), (1, 0)]


def shelves(rng, forecast, shape=(200, 400), stock=11):
    """Demand is Poisson(10), and sales stop where the stock does."""
    demand = rng.poisson(10, shape)
    return long(y=np.minimum(demand, stock), sold_out=demand >= stock, **{"q0.9": forecast})


def test_stock_outs_are_no_fault_of_a_right_forecast(rng):
    frame = shelves(rng, poisson.ppf(0.9, 10))
    assert rejected(sb.audit(frame, **SHOP)) > 0.9
    result = sb.audit(frame, **SHOP, censored="sold_out")
    assert rejected(result) <= ALPHA
    assert not result.fleet["flagged"].any()
    assert skipped(result) == {"censored outcome, a tie unless above its forecast": frame["sold_out"].sum()}


def test_a_stock_out_above_the_forecast_is_a_miss(rng):
    result = sb.audit(shelves(rng, 9), **SHOP, censored="sold_out")
    assert result.series["flagged"].all()
    assert result.findings["direction"][0] == "too low"


def test_a_comparison_does_not_reward_forecasting_the_stock(rng):
    frame = shelves(rng, poisson.ppf(0.9, 10)).with_columns(timid=11)
    rivals = {**KEYS, "horizon": 1, "quantile": 0.9, "champion": "q0.9", "challenger": "timid"}
    assert sb.compare(frame, **rivals).fleet["preferred"].item() == "challenger"
    result = sb.compare(frame, **rivals, censored="sold_out")
    assert result.series["rejected_at"].count() <= ALPHA * 200
    assert result.fleet["preferred"].item() != "challenger"


def test_a_repair_stops_where_stock_outs_hide_the_truth(rng):
    frame = shelves(rng, 22, stock=rng.integers(11, 40, (200, 400)))
    frame = frame.with_columns(sold_out=pl.col("sold_out") | (rng.random(frame.height) < 0.02))
    repair = sb.audit(frame.filter(t < 200), **SHOP, censored="sold_out").propose()
    later = frame.filter(t >= 200)
    repaired = repair.apply(later.drop("y", "sold_out"))["q0.9"]
    assert poisson.ppf(0.9, 10) <= repaired.min() <= repaired.max() < 22
    assert sb.compare(later, challenger=repair).mapping.censored == "sold_out"


def test_censoring_is_the_same_every_way_in(rng, tmp_path):
    frame = shelves(rng, 9, (8, 60))
    expected = sb.audit(frame, **SHOP, censored="sold_out", features=[])
    apart = sb.audit(frame["id", "t", "q0.9"], frame.drop("q0.9"), **SHOP, censored="sold_out", features=[])
    assert_same(apart, expected)

    monitor = sb.AuditMonitor(**SHOP, censored="sold_out", features=[])
    monitor.update(frame.filter(t < 30))
    monitor.update(frame.filter(t >= 30)["id", "t", "q0.9"])
    monitor.update(actuals=frame.filter(t >= 30).drop("q0.9"))
    assert_same(monitor.result(), expected)

    grids = {name: frame[name].to_numpy().reshape(8, 60) for name in ("y", "sold_out")}
    arrays = sb.arrays.audit(grids["y"], {0.9: 9}, horizon=1, censored=grids["sold_out"])
    assert arrays.log_e.tolist() == expected.series["log_e"].to_list()

    frame.write_csv(tmp_path / "shelves.csv")
    run(f"audit {tmp_path}/shelves.csv --horizon 1 --features '' --censored sold_out -o {tmp_path}/out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["log_e"].equals(expected.series["log_e"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"censored": "sold_out", "features": ["sold_out"]}, "look-ahead"),
        ({"censored": "sold_out", "exclude": "sold_out"}, "look-ahead"),
        ({"censored": "y"}, "is the outcome"),
        ({"censored": "absent"}, "absent"),
    ],
)
def test_misuses_of_censoring(rng, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.audit(shelves(rng, 9, (2, 20)), **SHOP, **options)


def sales_of(frame):
    return frame.filter(pl.col("y") > 0)["id", "t", "y"]


def test_missing_zero_gives_the_result_of_the_full_table(rng):
    frame = counts(rng, 0.7, (40, 100))
    result = sb.audit(frame.drop("y"), sales_of(frame), **OPTIONS, missing="zero")
    assert_same(result, sb.audit(frame, **OPTIONS), ["series", "tests", "features", "fleet"])
    assert skipped(result) == {"missing outcome, taken as 0": (frame["y"] == 0).sum()}


def test_missing_zero_leaves_the_future_pending(rng):
    frame = counts(rng, 0.7, (40, 100))
    result = sb.audit(frame.drop("y"), sales_of(frame.filter(t < 90)), **OPTIONS, missing="zero")
    assert set(result.series["n"]) == {90}
    assert skipped(result)["pending"] == 400


def test_missing_zero_in_a_monitor_a_comparison_and_a_confirmation(rng):
    frame = counts(rng, 0.7, (40, 60), other=1.0)
    forecasts, sales = frame.drop("y"), sales_of(frame)
    monitor = sb.AuditMonitor(**OPTIONS, missing="zero")
    for start in range(0, 60, 10):
        monitor.update(*(table.filter(t.is_between(start, start + 9)) for table in (forecasts, sales)))
    assert_same(monitor.result(), sb.audit(frame, **OPTIONS), ["series", "tests"])

    rivals = {**KEYS, "horizon": 1, "quantile": 0.9, "champion": "q0.9", "challenger": "other"}
    assert_same(sb.compare(forecasts, sales, **rivals, missing="zero"), sb.compare(frame, **rivals), ["series"])
    test = {**KEYS, "source": sb.sources.Poisson(0.7), "correction": sb.corrections.MeanShift(0.5)}
    assert_same(sb.confirm(forecasts, sales, **test, missing="zero"), sb.confirm(frame, **test), ["series"])


def test_a_feature_recorded_only_with_sales_is_refused(rng):
    frame = counts(rng, 0.7, (10, 100)).with_columns(y=pl.when(pl.col("y") > 0).then("y"))
    frame = frame.with_columns(price=pl.when(pl.col("y").is_not_null()).then(2.5))
    with pytest.raises(sb.InputError, match="'price' is blank wherever the outcome is missing"):
        sb.audit(frame, **OPTIONS, missing="zero", features=["price"])


@pytest.mark.parametrize("series", [1, 30])
@pytest.mark.parametrize("step", [None, "1d", "1mo"])
def test_a_table_with_rows_for_sales_alone_is_refused(rng, series, step):
    frame = counts(rng, 0.7, (series, 200)).filter(pl.col("y") > 0)
    if step is not None:
        frame = frame.with_columns(t=pl.lit(date(2001, 1, 1)).dt.offset_by(pl.format(f"{{}}{step[1:]}", t)))
    test = {"source": sb.sources.Poisson(0.7), "correction": sb.corrections.MeanShift(0.5)}
    for attempt in (
        lambda: sb.audit(frame, **OPTIONS),
        lambda: sb.confirm(frame, **KEYS, **test),
        lambda: sb.AuditMonitor(**OPTIONS).update(frame),
    ):
        with pytest.raises(sb.InputError, match=r"missing='zero'.*missing='skip'"):
            attempt()
    assert sb.audit(frame, **OPTIONS, missing="skip").series["n"].sum() == frame.height


def test_so_is_one_of_lumpy_sales_whose_forecasts_foresee_zeros(rng):
    y = (rng.random((20, 200)) < 0.3) * rng.integers(20, 200, (20, 200))
    frame = long(y=y, **{"q0.1": 0, "q0.5": 0.2, "q0.9": 140}).filter(pl.col("y") > 0)
    with pytest.raises(sb.InputError, match="missing='zero'"):
        sb.audit(frame, **OPTIONS)


def test_a_monitor_sees_the_gaps_although_it_is_fed_a_day_at_a_time(rng, tmp_path):
    frame = counts(rng, 0.7, (30, 12)).filter(pl.col("y") > 0)
    sb.AuditMonitor(**OPTIONS).save(tmp_path)
    with pytest.raises(sb.InputError, match="missing='zero'"):  # noqa: PT012
        for day in frame.sort("t").partition_by("t"):
            monitor = sb.load(tmp_path)
            monitor.update(day)
            monitor.save(tmp_path)


@pytest.mark.parametrize("kind", ["large counts", "a few ones", "some zeros", "weekdays"])
def test_gaps_that_cannot_be_zeros_are_accepted(rng, kind):
    frame = counts(rng, {"large counts": 50, "a few ones": 5.5}.get(kind, 0.7), (5, 200))
    if kind == "a few ones":
        frame = frame.filter(pl.col("y") > 0)
    if kind == "weekdays":
        days = date(2024, 1, 1) + pl.duration(days=t)
        frame = frame.with_columns(t=days, y=pl.col("y") + 1).filter(t.dt.weekday() < 6)
    else:
        frame = frame.filter(rng.random(frame.height) < 0.7)
    assert sb.audit(frame, **OPTIONS).series["n"].sum() == frame.height


def test_a_few_gaps_do_not_add_up_when_their_rows_come_twice():
    rows = long(y=np.where(np.arange(60) < 6, 1, 5), **{"q0.9": 5.0}).filter(t % 3 != 1)
    assert sb.audit(pl.concat([rows, rows]), **SHOP).series["n"].item() == 40
    monitor = sb.AuditMonitor(**SHOP)
    monitor.update(rows)
    monitor.restart(forget=True)
    monitor.update(rows)
    assert monitor.result().series["n"].item() == 40


def test_signed_whole_numbers_are_no_counts_even_one_row_at_a_time(rng):
    rows = long(y=rng.choice([-2, -1, 1, 2], 90), **{"q0.9": 2.0}).filter(rng.random(90) < 0.6)
    monitor = sb.AuditMonitor(**SHOP)
    for row in rows.iter_slices(1):
        monitor.update(row)
    assert monitor.result().series["n"].item() == rows.height
