"""Each source and tilt pays the ratio of SciPy's densities, and so has mean 1 under the source."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from scipy import stats
from scipy.special import expit, logit, logsumexp
from sidebet.corrections import BeyondTolerance, Combined, ExponentialTilt, LabelShift, MeanShift, VarianceScale
from sidebet.sources import Bernoulli, Binomial, Categorical, Gamma, NegativeBinomial, Normal, Poisson, StudentT

G = 1.5
INPUTS = {"g": G, "yes": True, "no": False}


def nbinom(mean, size):
    return stats.nbinom(size, size / (size + mean))


def classes(*weights):
    return stats.rv_discrete(values=(range(len(weights)), np.array(weights) / sum(weights)))


THREE = Categorical({"cat": 0.2, "dog": 0.5, "bird": 0.3})
# The source, the correction, and what SciPy calls the source and the corrected predictive.
CASES = [
    (Normal(1, 2), MeanShift(0.45, along="g"), stats.norm(1, 2), stats.norm(1 + 0.45 * G, 2)),
    (Normal(1, 2), VarianceScale(1.8), stats.norm(1, 2), stats.norm(1, 2 * 1.8**0.5)),
    (Normal(1, 2), Combined([MeanShift(-1), VarianceScale(0.25)]), stats.norm(1, 2), stats.norm(0, 1)),
    (
        Normal(1, 2),
        Combined([MeanShift(3, where="yes"), VarianceScale(9, where="no")]),
        stats.norm(1, 2),
        stats.norm(4, 2),
    ),
    (Normal(1, 2), LabelShift(0.55), stats.norm(1, 2), stats.norm(1 + 0.55 * 4, 2)),
    (
        Normal(1, 2),
        ExponentialTilt([0.2, 0.1, 0.5], along=["g", None, "yes"], statistic=["residual", "y", "square"]),
        stats.norm(1, 2),
        stats.norm(1 + 2 * (0.2 * G + 0.1 * 4), 2 * 2**0.5),
    ),
    (Normal(0, 1e-150), MeanShift(1e-150), stats.norm(0, 1e-150), stats.norm(1e-150, 1e-150)),
    (Normal(-1e150, 1e150), VarianceScale(1e-4), stats.norm(-1e150, 1e150), stats.norm(-1e150, 1e148)),
    (Normal(1e6, 1), MeanShift(40), stats.norm(1e6, 1), stats.norm(1e6 + 40, 1)),
    (
        StudentT(1, 2, 8),
        Combined([MeanShift(0.4, along="g"), VarianceScale(4)]),
        stats.t(8, 1, 3**0.5),
        stats.t(8, 1 + 0.4 * G, 2 * 3**0.5),
    ),
    (Bernoulli(0.3), LabelShift({True: 3, False: 0.5}), stats.bernoulli(0.3), stats.bernoulli(0.9 / 1.25)),
    (Bernoulli(0.3), MeanShift(0.1, along="g"), stats.bernoulli(0.3), stats.bernoulli(0.45)),
    (Bernoulli(1e-300), LabelShift(690), stats.bernoulli(1e-300), stats.bernoulli(expit(logit(1e-300) + 690))),
    (
        Bernoulli(1 - 2**-50),
        LabelShift(-40),
        stats.bernoulli(1 - 2**-50),
        stats.bernoulli(expit(logit(1 - 2**-50) - 40)),
    ),
    (
        Binomial(20, 0.3),
        ExponentialTilt(0.4, along="g"),
        stats.binom(20, 0.3),
        stats.binom(20, expit(logit(0.3) + 0.6)),
    ),
    (Binomial(20, 0.3), Combined([MeanShift(4), MeanShift(-8)]), stats.binom(20, 0.3), stats.binom(20, 0.1)),
    (Binomial(10**6, 1e-5), MeanShift(5), stats.binom(10**6, 1e-5), stats.binom(10**6, 1.5e-5)),
    (Poisson(3), LabelShift(-0.5), stats.poisson(3), stats.poisson(3 * np.exp(-0.5))),
    (Poisson(3), Combined([LabelShift(np.log(2)), MeanShift(1)]), stats.poisson(3), stats.poisson(7)),
    (Poisson(1e-12), MeanShift(2), stats.poisson(1e-12), stats.poisson(2 + 1e-12)),
    (Poisson(1e6), MeanShift(500), stats.poisson(1e6), stats.poisson(1e6 + 500)),
    (NegativeBinomial(5, 2), MeanShift(2, along="g"), nbinom(5, 2), nbinom(8, 2)),
    (NegativeBinomial(5, 2), LabelShift(0.2), nbinom(5, 2), stats.nbinom(2, 1 - 5 / 7 * np.exp(0.2))),
    (NegativeBinomial(0.5, 0.01), MeanShift(-0.25), nbinom(0.5, 0.01), nbinom(0.25, 0.01)),
    (NegativeBinomial(20, 1e5), MeanShift(5), nbinom(20, 1e5), nbinom(25, 1e5)),
    (Gamma(2, 3), ExponentialTilt(0.1, along="g"), stats.gamma(2, scale=3), stats.gamma(2, scale=3 / 0.55)),
    (Gamma(2, 3), MeanShift(-4), stats.gamma(2, scale=3), stats.gamma(2, scale=1)),
    (Gamma(0.1, 1e-100), MeanShift(1e-101), stats.gamma(0.1, scale=1e-100), stats.gamma(0.1, scale=2e-100)),
    (Gamma(1e6, 1), MeanShift(2000), stats.gamma(1e6), stats.gamma(1e6, scale=1.002)),
    (THREE, LabelShift({"cat": 2.0, "dog": 0.5}), classes(0.2, 0.5, 0.3), classes(0.4, 0.25, 0.3)),
    (THREE, LabelShift({"cat": 1e200, "dog": 1e-50}), classes(0.2, 0.5, 0.3), classes(0.2e200, 0.5e-50, 0.3)),
    (
        THREE,
        ExponentialTilt([1, -1], along="g", statistic=["dog", "bird"]),
        classes(0.2, 0.5, 0.3),
        classes(0.2, 0.5 * np.exp(G), 0.3 * np.exp(-G)),
    ),
    (Categorical({0: 0.33, 1: 0.33, 2: 0.33}), LabelShift({2: 4}), classes(1, 1, 1), classes(1, 1, 4)),
]
every_case = pytest.mark.parametrize(("source", "correction", "before", "after"), CASES)


def log_payoffs(outcomes, source, correction):
    found = sb.arrays.confirm(np.asarray(outcomes, float)[:, None], INPUTS, source=source, correction=correction)
    return found.log_e


def is_discrete(law):
    return hasattr(law, "logpmf")


def log_density(law, outcomes):
    return law.logpmf(outcomes) if is_discrete(law) else law.logpdf(outcomes)


def cover(law):
    """Points that hold all but a trace of a law's mass, and the log of the measure of each."""
    if is_discrete(law):
        spread = 40 * law.std() + 60
        least, most = law.support()
        return np.arange(max(least, np.floor(law.mean() - spread)), min(most, np.ceil(law.mean() + 9 * spread)) + 1), 0
    # The trapezoid rule in the law's own normal scores, which converges very fast.
    scores, gap = np.linspace(-7.5, 7.5, 601, retstep=True)
    points = np.where(scores < 0, law.ppf(stats.norm.cdf(scores)), law.isf(stats.norm.sf(scores)))
    return points, np.log(gap) + stats.norm.logpdf(scores) - law.logpdf(points)


@every_case
def test_the_payoff_is_the_ratio_of_densities(source, correction, before, after):
    outcomes = np.concatenate([cover(before)[0], cover(after)[0]])
    expected = log_density(after, outcomes) - log_density(before, outcomes)
    payoffs = log_payoffs(outcomes, source, correction)
    # An outcome that is all but impossible under both may be taken for a fault of the data, and then pays 1.
    is_remote = np.maximum(log_density(before, outcomes), log_density(after, outcomes)) < np.log(1e-50)
    expected[is_remote & (payoffs == 0)] = 0
    np.testing.assert_allclose(payoffs, expected, rtol=1e-9, atol=3e-7)


@every_case
def test_the_mean_payoff_is_one(source, correction, before, after):
    # The integrand, the source's density times the payoff, has its mass where the corrected predictive does.
    outcomes, measure = cover(after)
    total = logsumexp(measure + log_density(before, outcomes) + log_payoffs(outcomes, source, correction))
    assert total == pytest.approx(0, abs=1e-7)


@every_case
def test_the_corrected_predictive(source, correction, before, after):
    inputs = pl.DataFrame([INPUTS])
    if isinstance(source, Categorical):
        np.testing.assert_allclose(sb.correct(inputs, source=source, correction=correction).row(0), after.pk)
    else:
        found = sb.correct(inputs, source=source, correction=correction, quantiles=[0.05, 0.8])
        assert found.columns == [*vars(source), "q0.05", "q0.8"]
        np.testing.assert_allclose(found.row(0)[-2:], after.ppf([0.05, 0.8]), rtol=1e-9)


@pytest.mark.parametrize(
    ("source", "tolerated", "alarm", "milder", "law"),
    [
        (Normal(0, 1), MeanShift(0.25), MeanShift(0.55), -0.3, lambda size: stats.norm(size)),
        (Normal(0, 1), MeanShift(-0.25), MeanShift(-0.55), 0.0, lambda size: stats.norm(size)),
        (Normal(0, 1), VarianceScale(1.2), VarianceScale(2), 0.9, lambda size: stats.norm(0, size**0.5)),
        (Normal(0, 1), VarianceScale(0.8), VarianceScale(0.5), 1.0, lambda size: stats.norm(0, size**0.5)),
        (Bernoulli(0.2), MeanShift(0.05), MeanShift(0.2), 0.0, lambda size: stats.bernoulli(0.2 + size)),
        (Binomial(10, 0.5), MeanShift(-1), MeanShift(-2), 0.0, lambda size: stats.binom(10, 0.5 + size / 10)),
        (Poisson(4), LabelShift(0.1), LabelShift(0.4), 0.0, lambda size: stats.poisson(4 * np.exp(size))),
        (NegativeBinomial(4, 3), MeanShift(-1), MeanShift(-2), 1.0, lambda size: nbinom(4 + size, 3)),
        (Gamma(2, 1), MeanShift(0.5), MeanShift(1), 0.1, lambda size: stats.gamma(2, scale=1 + size / 2)),
    ],
)
def test_beyond_tolerance_has_mean_one_at_the_boundary_and_less_inside(source, tolerated, alarm, milder, law):
    outcomes, measure = cover(law(alarm.size))
    payoffs = log_payoffs(outcomes, source, BeyondTolerance(tolerated=tolerated, alarm=alarm))
    at_boundary, inside = (
        logsumexp(measure + log_density(law(size), outcomes) + payoffs) for size in (tolerated.size, milder)
    )
    assert at_boundary == pytest.approx(0, abs=1e-7)
    assert inside < -0.01


@pytest.mark.parametrize(
    ("source", "correction", "outcome", "expected"),
    [
        (Categorical({"a": 0, "b": 0.5, "c": 0.5}), LabelShift({"a": 5, "b": 3}), "a", np.log(5 / 2)),
        (Bernoulli(0), LabelShift(2), 1, 2),
    ],
)
def test_an_impossible_class_pays_the_tilt_over_its_normaliser(source, correction, outcome, expected):
    result = sb.confirm(
        pl.DataFrame({"t": [0], "y": [outcome]}), outcome="y", time="t", source=source, correction=correction
    )
    assert result.series["log_e"].item() == pytest.approx(expected)
    assert result.skipped.rows() == [("outcome that the source gave probability 0, used", 1)]


@pytest.mark.parametrize(
    ("source", "outcome"),
    [(Binomial(3, 0.5), 4), (Poisson(0), 3), (Poisson(2), 1.5), (Poisson(2), -9), (Gamma(2, 1), -1)],
)
def test_a_number_outside_the_support_gets_no_bet(source, outcome):
    found = sb.arrays.confirm([[outcome]], source=source, correction=LabelShift(0.5))
    assert (found.log_e[0], found.n[0], found.outliers[0], found.impossible[0]) == (0, 0, 1, 0)
