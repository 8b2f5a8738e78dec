"""Audits of intervals, probabilities, means and shortfalls: the bets, and how often they err."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, SKEPTICS, assert_same, long, rejected
from reference import claims
from scipy.special import expit
from scipy.stats import expon, norm

t = pl.col("t")
VAR, SHORTFALL = norm.ppf(0.95), norm.pdf(norm.ppf(0.95)) / 0.05
CLAIMS = {
    "interval": {"intervals": {0.8: ("lo", "hi")}},
    "probability": {"probability": "p", "outcome": "event"},
    "mean": {"mean": "m"},
    "shortfall": {"quantiles": {0.95: "var"}, "shortfall": {0.95: "es"}},
    "lower shortfall": {"quantiles": {0.05: "-var"}, "shortfall": {0.05: "-es"}},
}
each_claim = pytest.mark.parametrize("claim", CLAIMS)


def forecasts(rng, shape, noise=None, bias=0.0, gaps=0.0):
    """Right forecasts of every kind for a standard normal `noise`, to which the bias is added where x is positive."""
    x = rng.normal(size=shape)
    centre, p = rng.normal(5, 1, shape), expit(rng.normal(-1, 2, shape))
    noise = (rng.normal(size=shape) if noise is None else noise) + bias * (x > 0)
    ends = {"lo": norm.ppf(0.03), "hi": norm.ppf(0.83), "m": 0, "var": VAR, "es": SHORTFALL}
    columns = {name: centre + end for name, end in (ends | {"-var": -VAR, "-es": -SHORTFALL}).items()}
    # Outcomes go missing because of their value.
    gone = np.where(rng.random(shape) < 2 * gaps * (noise > 0), np.nan, 0)
    return long(y=centre + noise + gone, event=(noise > -norm.ppf(p)) + gone, p=p, x=x, **columns)


def audit(frame, claim, **options):
    return sb.audit(frame, **KEYS | {"horizon": 1, "features": ["x"]} | CLAIMS[claim] | options)


def score_of(claim, rows, horizon=1, tolerance=0.0, **more):
    y, event, p, m, cut = (rows[name].to_numpy() for name in ("y", "event", "p", "m", "cut"))
    if claim == "interval":
        return claims.of_interval(y, cut, rows["lo"].to_numpy(), rows["hi"].to_numpy(), 0.8, tolerance)
    if claim == "probability":
        return claims.of_probability(event, cut, p, tolerance)
    if claim == "mean":
        return claims.of_mean(y, cut, m, tolerance, horizon, **more)
    ((level, name),) = CLAIMS[claim]["shortfall"].items()
    return claims.of_shortfall(
        y, cut, rows[name.replace("es", "var")].to_numpy(), rows[name].to_numpy(), level, tolerance
    )


@each_claim
@pytest.mark.parametrize(("horizon", "tolerance", "is_one_sided"), [(1, 0, False), (3, 0.01, False), (1, 0, True)])
def test_the_core_agrees_with_the_reference(claim, horizon, tolerance, is_one_sided):
    rng = np.random.default_rng(0)
    frame = forecasts(rng, (3, 150), bias=-1 if "lower" in claim else 1, gaps=0.02)
    is_blank = pl.Series(rng.random(frame.height) < 0.05)
    frame = frame.with_columns(
        pl.when(~is_blank).then(pl.col("lo", "hi", "p", "m", "var", "es", "-var", "-es")),
        cut=rng.random(frame.height) < 0.02,
    ).with_columns(y=pl.when(t == 149).then(1.0).otherwise("y"), event=pl.when(t == 149).then(1.0).otherwise("event"))
    side = ("too high" if "lower" in claim else "too low") if is_one_sided else None
    result = audit(frame, claim, horizon=horizon, tolerance=tolerance, censored="cut", side=side)
    for (key,), rows in frame.partition_by("id", as_dict=True).items():
        score = score_of(claim, rows, horizon, tolerance)
        score = replace(score, side=side or score.side)
        expected = claims.wealth(score, [rows["x"].to_numpy()], horizon, (0.03, -0.03) * (claim == "probability"))
        path = result.paths(key, of="tests").filter(forecast=result.tests["forecast"][-1])
        np.testing.assert_allclose(path["log_e"], np.log(expected), rtol=3e-4, atol=3e-4)


@pytest.mark.parametrize("claim", ["probability", "mean"])
@pytest.mark.parametrize("series", [2, 20])
def test_a_fleet_agrees_with_the_reference(claim, series):
    frame = forecasts(np.random.default_rng(1), (series, 60), bias=1).with_columns(cut=False)
    tight = {"cap": 3} if claim == "mean" else {}
    expected = claims.fleet_wealth([score_of(claim, rows, **tight) for rows in frame.partition_by("id")])
    assert audit(frame, claim, features=[]).fleet["log_e"].item() == pytest.approx(np.log(expected), abs=0.01)


@each_claim
@pytest.mark.parametrize(("horizon", "gaps"), [(1, 0), (5, 0), (1, 0.1)])
def test_false_alarms_with_overlap_and_missing_outcomes(claim, horizon, gaps):
    rng = np.random.default_rng(2)
    steps = rng.normal(size=(1000, 500 + horizon - 1))
    noise = np.lib.stride_tricks.sliding_window_view(steps, horizon, 1).sum(-1) / np.sqrt(horizon)
    features = ["x", sb.features.previous_hit(), sb.features.forecast_level()]
    assert (
        rejected(audit(forecasts(rng, (1000, 500), noise, gaps=gaps), claim, horizon=horizon, features=features))
        <= 0.065
    )


@each_claim
@pytest.mark.parametrize("shared", [0.3, 1.0])
def test_false_alarms_of_runs_and_of_fleets_that_move_together(claim, shared):
    rng, (fleets, series, runs, ahead) = np.random.default_rng(3), (200, 4, 60, 3)
    steps = np.sqrt(shared) * rng.normal(size=(fleets, 1, runs, ahead))
    steps = steps + np.sqrt(1 - shared) * rng.normal(size=(fleets, series, runs, ahead))
    noise = (steps.cumsum(-1) / np.sqrt(np.arange(1, ahead + 1))).reshape(fleets * series, -1)
    frame = forecasts(rng, noise.shape, noise).with_columns(h=t % ahead + 1, zone=pl.col("id") // series)
    result = audit(frame, claim, horizon="h", group="zone")
    assert rejected(result) <= 0.07
    assert result.fleet["rejected_at"].is_not_null().mean() <= 0.08


def lumpy(rng, shape):
    return (rng.random(shape) < 0.02) * rng.poisson(100, shape), 2.0


def promoted(rng, shape):
    mean = np.where(rng.random(shape) < 0.05, 30.0, 3.0)
    return rng.exponential(mean), mean


def growing(rng, shape):
    mean = np.exp(np.linspace(0, 5, shape[1])) * np.ones(shape)
    return rng.gamma(2, mean / 2), mean


MEANS = {
    "sparse": lambda rng, shape: (rng.poisson(0.02, shape), 0.02),
    "rare": lambda rng, shape: (rng.poisson(0.001, shape), 0.001),
    "dispersed": lambda rng, shape: (rng.negative_binomial(0.3, 0.3 / 2.3, shape), 2.0),
    "lognormal": lambda rng, shape: (1e6 * rng.lognormal(0, 1, shape), 1e6 * np.exp(0.5)),
    "returns": lambda rng, shape: (1e-3 * rng.standard_t(3, shape), 0.0),
    "lumpy": lumpy,
    "promoted": promoted,
    "growing": growing,
}


@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("size", [5, 100])
def test_right_means_of_awkward_outcomes(name, size):
    y, mean = MEANS[name](np.random.default_rng(4), (1000, 700))
    result = sb.audit(long(y=y, m=mean).with_columns(zone=pl.col("id") // size), horizon=1, mean="m", group="zone")
    assert rejected(result) <= 0.06
    assert result.fleet["rejected_at"].is_not_null().mean() <= 0.06


@each_claim
def test_a_fault_is_found_with_its_feature_and_direction(claim):
    result = audit(forecasts(np.random.default_rng(5), (30, 600), bias=-1.2 if "lower" in claim else 1.2), claim)
    direction = {"interval": "too narrow", "lower shortfall": "too high"}.get(claim, "too low")
    assert result.series["flagged"].all()
    assert result.findings.select("feature", "condition", "direction").row(0) == ("x", "high", direction)
    assert f"{direction} when x is above 0" in str(result)


@each_claim
@pytest.mark.parametrize("skeptic", SKEPTICS[1:4], ids=lambda skeptic: type(skeptic).__name__)
def test_every_skeptic_and_the_detector_serve_every_claim(claim, skeptic):
    frame = forecasts(np.random.default_rng(5), (10, 1500), bias=-1.5 if "lower" in claim else 1.5)
    result = audit(frame, claim, skeptic=skeptic, run_length=1e4)
    assert result.series["flagged"].all()
    assert result.changes.height == 10


@each_claim
def test_monitors_threads_and_instruction_sets_give_the_batch(claim, tmp_path, monkeypatch):
    frame = forecasts(np.random.default_rng(6), (21, 90), bias=2, gaps=0.02).with_columns(h=t % 3 + 1, shelf=t % 5)
    options = KEYS | CLAIMS[claim] | {"horizon": "h", "features": ["x", sb.features.category("shelf", levels=3)]}
    batch, tables = sb.audit(frame, **options), ["series", "tests", "features", "fleet", "findings", "scorecard"]
    sb.AuditMonitor(**options).save(tmp_path)
    for _, rows in frame.sort("t").group_by(t // 25, maintain_order=True):
        (monitor := sb.load(tmp_path)).update(rows)
        monitor.save(tmp_path)
    assert_same(monitor.result(), batch, tables)
    for instructions in sb._core.instruction_sets():
        monkeypatch.setenv("SIDEBET_INSTRUCTIONS", instructions)
        assert_same(sb.audit(frame.sample(fraction=1, shuffle=True, seed=0), **options, threads=2), batch, tables)


def test_a_conformal_interval_on_skewed_noise_is_right():
    frame = long(
        y=np.random.default_rng(0).exponential(size=(300, 1000)), lower=2 - expon.ppf(0.9), upper=expon.ppf(0.9)
    )
    assert rejected(sb.audit(frame, horizon=1, level=0.9)) <= 0.07
    assert sb.audit(frame, horizon=1, quantiles={0.05: "lower", 0.95: "upper"}).series["flagged"].all()


@pytest.mark.parametrize(
    "forecasts", [{"quantiles": {0.1: "lo", 0.9: "hi"}}, {"intervals": {0.5: ("lo", "hi")}}, {"mean": "hi"}]
)
def test_one_side_is_blind_to_the_other(forecasts):
    frame = long(y=np.random.default_rng(0).normal(size=(20, 600)), lo=-0.7, hi=2.5).with_columns(h=t % 2 + 1)
    low, high = (
        sb.audit(frame, horizon="h", side=side, run_length=1e4, **forecasts) for side in ("too low", "too high")
    )
    assert rejected(low) == low.fleet["flagged"].sum() == low.changes.height == low.fleet_changes.height == 0
    assert high.series["flagged"].all()
    assert set(high.findings["direction"]) <= {"too high", "too wide"}


@pytest.mark.parametrize(("p", "y"), [(0.0, 1), (1.0, 0)])
def test_an_event_that_had_no_chance_is_strong_evidence(p, y):
    frame = long(y=np.random.default_rng(0).random((50, 200)) < 0.5, p=0.5).cast({"y": pl.Int64})
    frame = frame.with_columns(p=pl.when(t == 150).then(p).otherwise("p"), y=pl.when(t == 150).then(y).otherwise("y"))
    result = sb.audit(frame, horizon=1, probability="p")
    assert result.series["flagged"].all()
    assert result.series["log_e"].is_finite().all()


def test_a_mean_does_not_depend_on_its_unit_and_outlives_a_typo():
    frame = long(y=np.random.default_rng(0).normal(10.5, size=(20, 1500)), m=10.0)
    found = [
        sb.audit(frame.with_columns(pl.col("y", "m") * unit), horizon=1, mean="m") for unit in (1, 2.0**-40, 2.0**60)
    ]
    assert found[0].series.equals(found[1].series)
    assert found[0].series.equals(found[2].series)
    typo = frame.with_columns(y=pl.when(t == 20).then(1e12).otherwise("y"))
    assert sb.audit(typo, horizon=1, mean="m").series["flagged"].all()


def test_arrays_and_single_observations_give_the_same():
    frame = forecasts(np.random.default_rng(7), (1, 200), bias=1)
    y, event, p, m, lo, hi, var, es = (
        frame[name].to_numpy() for name in ("y", "event", "p", "m", "lo", "hi", "var", "es")
    )
    given = {
        "interval": (y, {"intervals": {0.8: (lo, hi)}}),
        "probability": (event, {"probability": p}),
        "mean": (y, {"mean": m}),
        "shortfall": (y, {"quantiles": {0.95: var}, "shortfall": {0.95: es}}),
    }
    for claim, (outcomes, options) in given.items():
        expected = audit(frame, claim, features=[])
        found = sb.arrays.audit(outcomes, horizon=1, **options)
        assert found.log_e == expected.series["log_e"].item()
        assert found.effect.ravel().tolist() == expected.features["effect"].to_list()
        monitor = sb.AuditMonitor(**KEYS | CLAIMS[claim], horizon=1, features=[])
        assert [monitor.observe(**row) for row in frame.to_dicts()][-1] == found.log_e


def test_classes_cannot_be_censored():
    rows = long(y=np.arange(30) % 3, p0=0.3, p1=0.3, p2=0.4, sold_out=False)
    with pytest.raises(sb.InputError, match="cannot go with probabilities of classes"):
        sb.audit(rows, **KEYS, horizon=1, probability={0: "p0", 1: "p1", 2: "p2"}, censored="sold_out")
