"""Plans agree with closed forms and with simulation."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from scipy import stats
from sidebet.corrections import BeyondTolerance, LabelShift, LearnedShift, MeanShift, Mixture, VarianceScale
from sidebet.planning import Bounds, StudentT, plan
from sidebet.sources import Bernoulli, Binomial, Categorical, Gamma, NegativeBinomial, Normal, Poisson

STANDARD = Normal(0, 1)
THREE = Categorical({"a": 0.2, "b": 0.5, "c": 0.3})


@pytest.mark.parametrize(
    ("source", "correction", "target", "law"),
    [
        (STANDARD, MeanShift(0.5), None, stats.norm(0.5)),
        (STANDARD, VarianceScale(1.3), Normal(0.4, 0.9), stats.norm(0.4, 0.9)),
        (STANDARD, VarianceScale(0.6), StudentT(0.2, 1, 12), stats.t(12, 0.2, (10 / 12) ** 0.5)),
        (STANDARD, MeanShift(0.1), Gamma(2, 0.5), stats.gamma(2, scale=0.5)),
        (Poisson(3), MeanShift(0.5), NegativeBinomial(3, 3), stats.nbinom(3, 0.5)),
        (Bernoulli(0.2), MeanShift(0.1), MeanShift(0.3), stats.bernoulli(0.5)),
        (Binomial(8, 0.5), LabelShift(-0.3), Binomial(8, 0.45), stats.binom(8, 0.45)),
        (THREE, LabelShift({"a": 2}), Categorical({"c": 0.25, "b": 0.5, "a": 0.25}), stats.binom(2, 0.5)),
    ],
)
def test_moments_of_the_payoff(source, correction, target, law):
    outcomes = law.ppf((np.arange(200_000) + 0.5) / 200_000)
    logs = sb.arrays.confirm(outcomes[:, None], source=source, correction=correction).log_e
    found = plan(source=source, correction=correction, target=target).inputs.row(0)
    assert found[:3] == pytest.approx((logs.mean(), logs.var(), np.exp(logs).mean()), rel=5e-3, abs=1e-5)


@pytest.mark.parametrize(("shift", "scale", "df"), [(1, 0.98, 5), (2, 0.9, 10), (1, 0.5, 2.1), (0.5, 0.999, 1e4)])
def test_a_payoff_that_peaks_far_out_in_a_heavy_tail(shift, scale, df):
    correction = sb.corrections.Combined([MeanShift(shift), VarianceScale(scale)])
    y, law = np.linspace(-300, 300, 120_001), stats.t(df, -0.3, (1 - 2 / df) ** 0.5)
    density = np.exp(law.logpdf(y) + stats.norm.logpdf(y, shift, scale**0.5) - stats.norm.logpdf(y))
    found = plan(source=STANDARD, correction=correction, target=StudentT(-0.3, 1, df)).inputs
    assert found["mean_payoff"].item() == pytest.approx(density.sum() * 0.005, rel=1e-6)


@pytest.mark.parametrize(("source", "shift"), [(Poisson(1e6), 1e3), (Gamma(2, 1e9), 5e8), (Binomial(1e7, 0.5), 1e3)])
def test_a_source_on_a_large_scale_is_protected(source, shift):
    assert plan(source=source, correction=MeanShift(shift), target=source).protected


def test_a_negative_binomial_of_huge_size_plans_as_poisson():
    drifts = [plan(source=source, correction=MeanShift(1)).drift for source in (NegativeBinomial(5, 1e17), Poisson(5))]
    assert drifts[0] == pytest.approx(drifts[1], rel=1e-5)


def test_strong_evidence_waits_for_a_rare_input():
    found = plan(pl.DataFrame({"w": [True] + [False] * 99}), source=STANDARD, correction=MeanShift(8, where="w"))
    assert found.overshoot(runs=2000).mean_time == pytest.approx(100, rel=0.1)
    assert "after about 100 rows" in repr(found)


def test_drift_by_input():
    inputs = pl.DataFrame({"g": [0.0, 1.0, 2.0], "sd": [1.0, 1.0, 4.0]})
    found = plan(inputs, source=Normal(0, "sd"), correction=MeanShift(0.5, along="g"), target=MeanShift(0.2, along="g"))
    # Equation 41 of the paper.
    np.testing.assert_allclose(found.inputs["drift"], np.array([0, 1, 0.25]) * 0.5 * (0.4 - 0.5) / 2)
    assert found.inputs["protected"].to_list() == [True, False, False]
    assert (found.expected_time, found.bounds.sample_size(0.5)) == (np.inf, None)
    assert "nothing bounds the chance of an early confirmation" in str(found)


@pytest.mark.parametrize(
    ("correction", "target", "protected"),
    [
        (MeanShift(0.5), STANDARD, True),
        (MeanShift(0.5), MeanShift(-0.1), True),
        (MeanShift(0.5), VarianceScale(0.7), True),
        (MeanShift(0.5), VarianceScale(1.01), False),
        (MeanShift(0.5), StudentT(-5, 0.1, 30), False),
        (VarianceScale(2), VarianceScale(3), False),
        (Mixture([MeanShift(0.5), MeanShift(-0.5)]), MeanShift(-0.1), False),
    ],
)
def test_the_protected_half_space(correction, target, protected):
    assert plan(source=STANDARD, correction=correction, target=target).protected is protected


def test_an_infinite_mean_payoff_is_reported_so():
    assert (
        plan(source=Gamma(2, 1), correction=LabelShift(0.5), target=Gamma(2, 3)).inputs["mean_payoff"].item() == np.inf
    )


@pytest.mark.parametrize(
    ("source", "correction", "target", "law", "methods"),
    [
        (STANDARD, MeanShift(0.4), None, stats.norm(0.4), ["cantelli", "sub_gaussian"]),
        (
            STANDARD,
            Mixture([MeanShift(0.4), MeanShift(-1)]),
            MeanShift(0.4),
            stats.norm(0.4),
            ["cantelli", "sub_gaussian"],
        ),
        (Bernoulli(0.02), MeanShift(0.06), None, stats.bernoulli(0.08), ["cantelli", "sub_gaussian", "bernstein"]),
        (Poisson(3), MeanShift(0.7), None, stats.poisson(3.7), ["cantelli"]),
    ],
)
def test_sample_sizes_keep_their_promise(source, correction, target, law, methods):
    bounds = plan(source=source, correction=correction, target=target).bounds
    sizes = {method: bounds.sample_size(0.8, method) for method in ("cantelli", "sub_gaussian", "bernstein")}
    assert [method for method, size in sizes.items() if size] == methods
    for method in methods:
        assert getattr(bounds, method)(sizes[method]) <= 0.2 < getattr(bounds, method)(sizes[method] - 1)
    outcomes = law.rvs((2000, bounds.sample_size(0.8)), random_state=0)
    assert (sb.arrays.confirm(outcomes, source=source, correction=correction).confirmed_at >= 0).mean() >= 0.8


def test_bernstein():
    bounds = Bounds(drift=0.1, variance=0.2, reach=1.5, boundary=3)
    assert bounds.bernstein(200) == pytest.approx(np.exp(-(17**2) / (80 + 17)))
    assert bounds.bernstein(30) == 1


@pytest.mark.parametrize(
    ("source", "tolerated", "alarm", "expected"),
    [
        (STANDARD, MeanShift(0.25), MeanShift(0.55), 0.4),
        (STANDARD, MeanShift(-0.25), MeanShift(-0.55), -0.4),
        (STANDARD, VarianceScale(1), VarianceScale(1.8), 1.8 * np.log(1.8) / 0.8),
        (Poisson(2), MeanShift(1), MeanShift(4), 3 / np.log(2) - 2),
    ],
)
def test_the_indifference_point(source, tolerated, alarm, expected):
    found = plan(source=source, correction=BeyondTolerance(tolerated=tolerated, alarm=alarm))
    assert found.indifference == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "correction", "law"),
    [
        (STANDARD, VarianceScale(3), stats.norm()),
        (THREE, LabelShift({"a": 4}), stats.rv_discrete(values=(range(3), [0.2, 0.5, 0.3]))),
    ],
)
def test_overshoot_predicts_the_false_confirmation_rate(source, correction, law):
    found = plan(source=source, correction=correction).overshoot()
    null = sb.arrays.confirm(law.rvs(size=(40_000, 150), random_state=0), source=source, correction=correction)
    assert found.false_confirmation == pytest.approx((null.confirmed_at >= 0).mean(), rel=0.1)
    assert found.false_confirmation * found.mean_wealth == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correction": LearnedShift()}, "not one fixed change"),
        ({"correction": Mixture([MeanShift(1), MeanShift(2)])}, "pass target="),
        ({"correction": MeanShift(1, along="g")}, r"inputs with the columns \['g'\]"),
        ({"correction": MeanShift(1, along="g"), "inputs": pl.DataFrame({"g": [1, None]})}, "empty in row 1"),
        ({"target": StudentT(0, 1, 2)}, "df above 2"),
        ({"target": Normal(0, -1)}, "sd must be positive"),
        ({"target": "x"}, "target must be"),
        ({"correction": MeanShift(10**400)}, "must be a finite number"),
        ({"target": THREE}, "no numeric outcomes"),
        ({"correction": VarianceScale(2), "target": Poisson(1)}, "Normal or StudentT target only"),
    ],
)
def test_errors(options, message):
    with pytest.raises(sb.InputError, match=message):
        plan(**{"source": STANDARD, "correction": MeanShift(1)} | options)


def test_a_correction_applies_row_by_row():
    inputs = pl.DataFrame({"mu": [1.0, None, 3.0] * 50, "night": [True, True, False] * 50})
    found = sb.correct(inputs, source=Normal("mu", 2), correction=VarianceScale(4, where="night"), quantiles=[0.5])
    assert found.rows() == [(1, 4, 1), (None, None, None), (3, 2, 3)] * 50
    with pytest.raises(sb.InputError, match="see row 2, where mu is 3"):
        sb.correct(inputs, source=Gamma(1, "mu"), correction=LabelShift(0.5))


def test_a_fitted_correction_has_the_overshoot_of_the_plain_one():
    fitted = sb.corrections.Fitted(MeanShift(0.5), last_time=3)
    found = [plan(source=STANDARD, correction=one).overshoot(runs=100) for one in (fitted, MeanShift(0.5))]
    assert found[0] == found[1]
