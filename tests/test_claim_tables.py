"""How forecasts of every kind are read and refused, and what is said of them."""

import re

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import assert_same, long, run
from test_claims import CLAIMS, audit, each_claim, forecasts

t = pl.col("t")
FRAME = forecasts(np.random.default_rng(0), (6, 300), bias=1.5)
LABELS = np.array(["cat", "dog", "eel"])
CLASSES = {label: f"p_{label}" for label in LABELS}
PETS = long(y=np.random.default_rng(0).choice(LABELS, (4, 300), p=[0.2, 0.3, 0.5]), p_cat=0.4, p_dog=0.3, p_eel=0.3)


def test_the_scorecard_has_plain_averages():
    card = sb.audit(
        FRAME,
        horizon=1,
        quantiles={0.05: "-var", 0.95: "var"},
        intervals={0.8: ("lo", "hi")},
        mean="m",
        shortfall={0.95: "es"},
    ).scorecard
    y, low, high, lo, hi, m, es = (FRAME[name].to_numpy() for name in ("y", "-var", "var", "lo", "hi", "m", "es"))

    def pinball(level, forecast):
        return np.maximum(level * (y - forecast), (level - 1) * (y - forecast)).mean()

    expected = [
        ("quantile", 0.05, (y < low).mean(), pinball(0.05, low)),
        ("quantile", 0.95, (y < high).mean(), pinball(0.95, high)),
        ("interval", 0.8, ((lo < y) & (y < hi)).mean(), (pinball(0.1, lo) + pinball(0.9, hi)) / 2),
        ("mean", m.mean(), y.mean(), ((y - m) ** 2).mean()),
        ("shortfall", es.mean(), (high + np.maximum(y - high, 0) / 0.05).mean(), None),
        ("interval", 0.9, ((low < y) & (y < high)).mean(), (pinball(0.05, low) + pinball(0.95, high)) / 2),
    ]
    assert card["kind", "expected", "observed", "loss"].rows() == list(map(pytest.approx, expected))
    events = audit(FRAME, "probability").scorecard.row(0, named=True)
    assert events["loss"] == pytest.approx(((FRAME["event"] - FRAME["p"]) ** 2).mean())


def test_a_mean_is_told_in_percent_with_its_assumption():
    rng = np.random.default_rng(0)
    promo = rng.random((50, 400)) < 0.3
    frame = long(y=rng.poisson(np.where(promo, 100, 50)), m=np.where(promo, 92, 50), promo=promo)
    result = sb.audit(frame, horizon=1, mean="m", features=["promo"])
    assert "  m is 8% too low when promo is true: it averages 92 there, against " in str(result)
    assert "Tests of means assume" in str(result)
    assert result.findings["observed"][0] == pytest.approx(frame.filter("promo")["y"].mean())


def test_classes_are_tests_of_one_series():
    result = sb.audit(PETS, horizon=1, probability=CLASSES, features=[])
    assert result.tests.filter(id=0)["forecast"].to_list() == list(CLASSES.values())
    assert set(result.findings["forecast", "direction"].rows()) == {("p_cat", "too high"), ("p_eel", "too low")}
    lone = sb.audit(PETS, horizon=1, probability={"eel": "p_eel"})
    assert_same(lone, sb.audit(PETS.with_columns(pl.col("y") == "eel"), horizon=1, probability="p_eel"))


def nominal():
    rows = PETS.rename({"y": "observed"}).unpivot(list(CLASSES.values()), index=["id", "t", "observed"])
    return rows.select("id", "t", "observed", predicted_label=pl.col("variable").str.slice(2), predicted="value")


@pytest.mark.parametrize("as_text", [False, True])
def test_the_forms_of_scoringutils(as_text, tmp_path):
    def read(table):
        table.write_csv(tmp_path / "table.csv")
        return sb.audit(tmp_path / "table.csv" if as_text else table, horizon=1).scorecard.drop("forecast")

    binary = FRAME.select("id", "t", observed=pl.col("event").cast(pl.Int8).cast(pl.String), predicted="p")
    assert read(binary).equals(audit(FRAME, "probability").scorecard.drop("forecast"))
    point = FRAME.select("id", "t", observed="y", predicted="m")
    assert read(point).equals(audit(FRAME, "mean").scorecard.drop("forecast"))
    assert read(nominal()).equals(sb.audit(PETS, horizon=1, probability=CLASSES).scorecard.drop("forecast"))


def test_a_cross_validation_of_point_forecasts_has_a_model_in_each_column():
    table = FRAME.select("y", unique_id="id", ds="t", cutoff=t - 1, ets="m", arima="hi")
    assert sb.audit(table).scorecard["model", "kind"].rows() == [("ets", "mean"), ("arima", "mean")]
    assert_same(sb.audit(table), sb.audit(table, mean=["ets", "arima"]))


def hub_rows(rows, kind):
    keys = {"location": pl.col("id").cast(pl.String), "target_end_date": t.cast(pl.Date), "horizon": 0}
    return rows.select("output_type_id", "value", **keys, output_type=pl.lit(kind))


@pytest.mark.parametrize(("kind", "expected"), [("mean", "mean"), ("median", "quantile")])
def test_a_hub_with_only_means_or_medians(kind, expected):
    rows = FRAME.with_columns(output_type_id=pl.lit(None, pl.String), value="m")
    actuals = FRAME.select(location=pl.col("id").cast(pl.String), date=t.cast(pl.Date), value="y")
    assert sb.audit(hub_rows(rows, kind), actuals).scorecard["kind", "n"].rows() == [(expected, FRAME.height)]
    both = pl.concat([hub_rows(rows, "mean"), hub_rows(rows.with_columns(output_type_id=pl.lit("0.9")), "quantile")])
    assert [sb.audit(both, actuals, mean=mean).scorecard["kind"].item() for mean in (None, "value")] == [
        "quantile",
        "mean",
    ]


def test_a_hub_with_classes_that_differ_by_horizon():
    rows = nominal().rename({"predicted_label": "output_type_id", "predicted": "value"})
    other = rows.with_columns(observed=pl.lit("cat"))

    def by_horizon(change):
        return pl.concat(hub_rows(change(one), "pmf").with_columns(horizon=h) for h, one in enumerate([rows, other]))

    table = by_horizon(lambda one: one)
    oracle = by_horizon(lambda one: one.with_columns(value=(pl.col("observed") == pl.col("output_type_id")) * 1))
    oracle = oracle.rename({"value": "oracle_value"})
    batch = sb.audit(table, oracle)
    assert batch.scorecard["observed"][0] == pytest.approx((1 + (PETS["y"] == "cat").mean()) / 2)
    monitor = sb.AuditMonitor()
    for _, month in table.sort("target_end_date").group_by(pl.col("target_end_date").dt.month(), maintain_order=True):
        monitor.update(month, oracle)
    assert_same(monitor.result(), batch, ["series", "tests", "scorecard"])
    with pytest.raises(sb.InputError, match="differ by horizon"):
        monitor.update(actuals=oracle)


def spoilt(frame, **values):
    is_chosen = (pl.col("id") == 2) & (t == 7)
    return frame.with_columns(
        pl.when(is_chosen).then(pl.lit(one)).otherwise(name).alias(name) for name, one in values.items()
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (spoilt(FRAME, p=1.2), CLAIMS["probability"], "'p' is a probability, and must be between 0 and 1"),
        (spoilt(FRAME, event=2), CLAIMS["probability"], "'event' says whether an event happened"),
        (spoilt(FRAME, lo=99), CLAIMS["interval"], "lower bound is above its upper"),
        (spoilt(FRAME, es=-99), CLAIMS["shortfall"], "must lie beyond its quantile.*change the sign"),
        (spoilt(FRAME, m=np.inf), CLAIMS["mean"], "'m' must be within"),
        (spoilt(PETS, p_cat=0.2), {"probability": CLASSES}, "must sum to 1"),
        (spoilt(PETS, y="emu"), {"probability": CLASSES}, "labels that have probabilities"),
    ],
)
def test_bad_rows_name_their_place_and_change_no_monitor(table, options, message):
    monitor = sb.AuditMonitor(horizon=1, **options)
    monitor.update(table.filter(t < 7))
    for attempt in lambda: sb.audit(table, horizon=1, **options), lambda: monitor.update(table.filter(t=7)):
        with pytest.raises(sb.InputError, match=message) as raised:
            attempt()
        assert "id 2 at t 7" in str(raised.value)
    assert monitor.result().series["n"].max() == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shortfall": {0.95: "es"}}, "needs its value at risk too"),
        (CLAIMS["shortfall"] | {"side": "too high"}, "only to understate the risk"),
        ({"mean": "m", "side": "low"}, "side must be"),
        ({"mean": "m", "pool": True}, "pooling is for quantiles and intervals"),
        ({"mean": ["m", "hi"], "quantiles": {0.5: "lo"}}, "a model for each"),
        ({"mean": "y", "outcome": "y"}, "look-ahead"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.audit(FRAME, horizon=1, **options)


def test_a_value_at_risk_with_the_wrong_sign_is_pointed_out():
    returns = long(y=np.random.default_rng(0).normal(size=500), var=1.96)
    assert "var seems to have the wrong sign" in str(sb.audit(returns, horizon=1, quantiles={0.025: "var"}))
    assert "wrong sign" not in str(sb.audit(returns, horizon=1, quantiles={0.975: "var"}))


def test_an_interval_can_be_repaired():
    repair = audit(FRAME.filter(t < 150), "interval").propose()
    later = repair.apply(FRAME.filter(t >= 150))
    assert later.select(pl.col("y").is_between("lo", "hi").mean()).item() == pytest.approx(0.8, abs=0.05)


def test_the_reliability_diagram_has_the_means_of_bins():
    frame = long(y=np.tile([0, 0, 0, 1, 1, 1, 1, 0], 50), p=np.tile([0.1] * 4 + [0.6] * 4, 50))
    line = sb.audit(frame, horizon=1, probability="p").plot_reliability().axes[0].lines[0]
    np.testing.assert_allclose(line.get_xydata(), [[0.1, 0.25], [0.6, 0.75]])


@each_claim
def test_the_command_and_the_report(claim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.rename({"-var": "low_var", "-es": "low_es"}).with_columns(pl.col("y") - 1.5 * ("lower" in claim)).write_csv(
        "table.csv"
    )
    flags = {
        "interval": "--intervals 0.8=lo:hi --side 'too low'",
        "probability": "--probability p --outcome event",
        "mean": "--mean m",
        "shortfall": "--quantiles 0.95=var --shortfall 0.95=es",
        "lower shortfall": "--quantiles 0.05=low_var --shortfall 0.05=low_es",
    }
    for command in "audit", "update --state kept":
        done = run(f"{command} table.csv --horizon 1 --features x {flags[claim]} --report page.html --metrics m.prom")
        assert done.exit_code == 3
        assert "when x is" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("forecast", [{"mean": "m"}, {"quantiles": {0.5: "m"}}])
def test_a_gap_that_is_not_proven_is_told_as_such(forecast):
    rng = np.random.default_rng(0)
    promo = rng.random((2000, 8)) < 0.3
    frame = long(y=rng.normal(10 + promo), m=10.0, promo=promo)
    result = sb.audit(frame, horizon=1, features=["promo"], alpha=1e-4, **forecast)
    assert result.findings.is_empty()
    assert re.search(r"Seen but not proven: m is (9% )?too low when promo is true", str(result))
    assert "not proven" not in str(sb.audit(frame.with_columns(m=10 + pl.col("promo")), horizon=1, **forecast))
