"""Confirmations agree with the reference, keep their error rates and say what they found."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from hypothesis import given
from hypothesis import strategies as st
from panels import KEYS, assert_same, long, skipped
from reference import confirm_series
from scipy import stats
from sidebet import _core, corrections, sources
from sidebet.corrections import LabelShift, LearnedShift, LearnedTilt, MeanShift, Mixture, VarianceScale

ALPHA, SHAPE = 0.05, (3000, 300)
NORMAL, STANDARD = sources.Normal("mu", "sd"), sources.Normal(0, 1)
FIXED = [MeanShift(0.3, along="g"), MeanShift(-0.2, along="x"), MeanShift(0.6, along="g")]
LEARNED = [
    LearnedShift(along="g", prior=2, bound=0.4),
    LearnedTilt(along=["g", "x", None], prior=1, bound=0.7),
    LearnedShift(along="g"),
    LearnedTilt(along=["g", "x", None]),
    LearnedShift(along="g", bound=0.3),
    LearnedTilt(along=["g", None], prior=2),
]
TABLES = "series", "components", "crossings", "skipped"


@pytest.fixture
def rng():
    return np.random.default_rng(40)


def shifted(seed, series, steps, horizons, density=0.85):
    """Shifts of many sizes, with holes, uneven lengths and missing values."""
    rng, shape = np.random.default_rng(seed), (series, steps)
    mu, sd, g, x = rng.uniform(0.5, 1.5, (4, *shape))
    y = rng.normal(mu + rng.uniform(-0.3, 0.8, (series, 1)) * g, sd)
    y[:, 1:][rng.random((series, steps - 1)) < 0.05], mu[rng.random(shape) < 0.03] = np.nan, np.nan
    alive = np.arange(steps) < rng.integers(steps // 2 + 1, steps + 1, (series, 1))
    keep = lambda: (alive & ((rng.random(shape) < density) | (np.arange(steps) == 0))).ravel()  # noqa: E731
    return pl.concat(long(y=y, mu=mu, sd=sd, g=g, x=x, h=horizon).filter(keep()) for horizon in horizons)


@pytest.mark.parametrize("horizons", [(1,), (4,), (1, 2, 7)])
@pytest.mark.parametrize("parts", [FIXED[:1], FIXED, *([one] for one in LEARNED), [FIXED[0], *LEARNED]])
def test_agreement_with_the_reference(parts, horizons):
    frame, weights = shifted(len(parts), 6, 400, horizons), np.arange(1, len(parts) + 1)
    result = sb.confirm(frame, **KEYS, horizon="h", source=NORMAL, correction=Mixture(parts, weights))
    for (key,), rows in frame.partition_by("id", as_dict=True).items():
        wealth, components, against = confirm_series(rows, parts, weights)
        path, final = result.paths(key), result.series.row(key, named=True)
        np.testing.assert_allclose(path["log_e"], np.log(wealth), rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(
            result.paths(key, of="components")["log_e"], np.log(components.T.ravel()), rtol=1e-4, atol=1e-4
        )
        assert final["log_e"] == path["log_e"][-1]
        assert final["p_value"] == pytest.approx(min(1, 1 / wealth.max()), rel=1e-2)
        confirmed, refuted = (path["t"].filter(side >= 20).first() for side in (wealth, against))
        refuted = None if any(part in LEARNED for part in parts) else refuted
        assert (final["confirmed_at"], final["refuted_at"]) == (confirmed, refuted)
        times = {"confirmed": confirmed, "refuted": refuted, "inconclusive": 10**6}
        assert final["decision"] == min((name for name in times if times[name] is not None), key=times.get)
        if confirmed is not None:
            start = np.mean([(1 - 1 / horizon) ** (horizon - 1) for horizon in horizons])
            upto = np.log([start, *wealth[: np.argmax(wealth >= 20) + 1]])
            assert result.crossings.filter(id=key).row(0)[2:] == pytest.approx(
                (upto[-1], np.diff(upto).max()), abs=1e-3
            )


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([(1,), (3,), (1, 2, 70)]),
    st.sampled_from([NORMAL, sources.Gamma("mu", "sd"), sources.NegativeBinomial("mu", "sd")]),
    st.sampled_from([FIXED[0], Mixture(FIXED), *LEARNED]),
    st.sets(st.integers(1, 200), max_size=4),
    st.sampled_from([0.85, 0.05]),
)
def test_results_depend_on_the_rows_alone(seed, horizons, source, correction, cuts, density):
    frame = shifted(seed, 20, 200, horizons, density).with_columns(pl.col("x") / 2)
    options = {**KEYS, "horizon": "h", "source": source, "correction": correction}
    expected = sb.confirm(frame, **options)
    assert_same(sb.confirm(frame.sample(fraction=1, shuffle=True, seed=seed), **options, threads=2), expected, TABLES)
    monitor = sb.ConfirmMonitor(**options, horizons=horizons)
    for start, end in pairwise([0, *sorted(cuts), 300]):
        monitor.update(frame.filter((pl.col("t") + pl.col("id")).is_between(start, end, closed="left")))
    assert_same(monitor.result(), expected, TABLES)
    for name in _core.instruction_sets():
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SIDEBET_INSTRUCTIONS", name)
            assert_same(sb.confirm(frame, **options), expected, TABLES)


def rates(outcomes, source, correction, **options):
    """How often a series is ever confirmed, and ever refuted."""
    found = sb.arrays.confirm(outcomes, source=source, correction=correction, **options)
    return (found.confirmed_at >= 0).mean(), (found.refuted_at >= 0).mean()


@pytest.mark.parametrize(
    ("source", "correction", "before", "after"),
    [
        (STANDARD, MeanShift(0.4), stats.norm(), stats.norm(0.4)),
        (STANDARD, VarianceScale(0.5), stats.norm(), stats.norm(0, 0.5**0.5)),
        (STANDARD, Mixture([MeanShift(size) for size in (-1, -0.5, 0.4, 1.5, 3)]), stats.norm(), stats.norm(0.4)),
        (STANDARD, corrections.Combined([MeanShift(0.3), VarianceScale(1.44)]), stats.norm(), stats.norm(0.3, 1.2)),
        (STANDARD, corrections.ExponentialTilt(0.5, statistic="square"), stats.norm(), stats.norm(0, 2**0.5)),
        (
            STANDARD,
            corrections.BeyondTolerance(tolerated=MeanShift(0.2), alarm=MeanShift(0.6)),
            stats.norm(0.2),
            stats.norm(0.6),
        ),
        (
            STANDARD,
            corrections.BeyondTolerance(tolerated=VarianceScale(0.81), alarm=VarianceScale(0.36)),
            stats.norm(0, 0.9),
            stats.norm(0, 0.6),
        ),
        (sources.Bernoulli(0.2), MeanShift(0.2), stats.bernoulli(0.2), stats.bernoulli(0.4)),
        (sources.Binomial(10, 0.2), MeanShift(0.6), stats.binom(10, 0.2), stats.binom(10, 0.26)),
        (sources.Poisson(3), MeanShift(0.8), stats.poisson(3), stats.poisson(3.8)),
        (sources.NegativeBinomial(2, 2), MeanShift(1), stats.nbinom(2, 0.5), stats.nbinom(2, 0.4)),
        (sources.Gamma(2, 1), MeanShift(0.7), stats.gamma(2), stats.gamma(2, scale=1.35)),
        (sources.Categorical({0: 0.5, 1: 0.5}), LabelShift({1: 3}), stats.bernoulli(0.5), stats.bernoulli(0.75)),
    ],
)
def test_false_confirmation_and_refutation(rng, source, correction, before, after):
    # Some true rates are as high as 0.045, and it takes this many series to tell that from alpha.
    under_source, under_correction = (
        rates(law.rvs((20_000, 300), random_state=rng), source, correction) for law in (before, after)
    )
    assert max(under_source[0], under_correction[1]) <= ALPHA
    assert min(under_source[1], under_correction[0]) > 0.95


@pytest.mark.parametrize(
    "correction",
    [MeanShift(0.6), Mixture([MeanShift(size) for size in (-1, 0.6, 2)]), LearnedShift(), LearnedTilt(along=[None])],
)
@pytest.mark.parametrize("horizon", [2, 7, 28])
def test_overlap(rng, horizon, correction):
    walk = rng.normal(size=(SHAPE[0], 600 + horizon)).cumsum(1)
    errors = (walk[:, horizon:] - walk[:, :-horizon]) / np.sqrt(horizon)
    assert rates(errors, STANDARD, correction, horizon=horizon)[0] <= ALPHA
    confirmed, refuted = rates(errors + 0.6, STANDARD, correction, horizon=horizon)
    assert refuted <= ALPHA
    assert confirmed > {2: 0.95, 7: 0.8, 28: 0.05}[horizon]
    assert rates(errors, STANDARD, correction)[0] > 2 * ALPHA


@pytest.mark.parametrize("correction", [LearnedShift(along="g"), LearnedTilt(along=["g", None], bound=5)])
@pytest.mark.parametrize(
    ("source", "law"),
    [
        (STANDARD, lambda g: stats.norm(0.3 * g)),
        (sources.Bernoulli(0.3), lambda g: stats.bernoulli(0.3 + 0.15 * g)),
        (sources.Poisson(3), lambda g: stats.poisson(3 + 0.6 * g)),
        (sources.NegativeBinomial(2, 2), lambda g: stats.nbinom(2, 0.5 - 0.1 * g)),
        (sources.Gamma(2, 1), lambda g: stats.gamma(2, scale=1 + 0.3 * g)),
    ],
)
def test_learned_corrections(rng, source, law, correction):
    inputs = {"g": rng.choice([-1.0, 1.0], SHAPE)}
    under_source, moved = (
        rates(law(size * inputs["g"]).rvs(random_state=rng), source, correction, inputs=inputs) for size in (0, 1)
    )
    assert under_source[0] <= ALPHA
    assert moved[0] > 0.85
    assert under_source[1] == moved[1] == 0


def test_estimates_belong_to_their_series_and_component(rng):
    g, x = rng.normal(size=(2, 2, 4000))
    frame = long(y=rng.normal(np.array([[0.3], [-0.2]]) * g + 0.1 * x), g=g, x=x).reverse()
    mixture = Mixture([LearnedTilt(along=["x", "g"]), MeanShift(0.1), LearnedShift(along="g")])
    found = sb.confirm(frame, **KEYS, source=STANDARD, correction=mixture).components
    assert found["correction"][1] == "MeanShift(0.1)"
    for estimate, truth in zip(
        found["estimate"].to_list(), [[0.1, 0.3], None, [0.3], [0.1, -0.2], None, [-0.2]], strict=True
    ):
        assert estimate == (truth and pytest.approx(truth, abs=0.05))


def test_log_densities_and_tilts_equal_the_built_in_family(rng):
    y = rng.normal(rng.choice([0, 0.5], (8, 1)), size=(8, 150))
    y[:, 70] = np.nan
    frame = long(y=y, old=stats.norm.logpdf(y), new=stats.norm.logpdf(y, 0.5), tilt=0.5 * y)
    expected = sb.confirm(frame, **KEYS, source=STANDARD, correction=MeanShift(0.5)).series
    keys = {"series": "id", "time": "t"}
    pair = sb.confirm(frame, **keys, source=sources.LogDensity("old"), correction=corrections.LogDensity("new"))
    exact = sb.confirm(
        frame, **keys, correction=corrections.Tilt(log_tilt="tilt", log_normaliser=0.125, normaliser="exact")
    )
    for found in pair.series, exact.series:
        assert found.drop("log_e", "p_value").equals(expected.drop("log_e", "p_value"))
        np.testing.assert_allclose(found["log_e"], expected["log_e"])

    bound = sb.confirm(
        frame, **keys, correction=corrections.Tilt(log_tilt="tilt", log_normaliser=0.135, normaliser="upper_bound")
    )
    np.testing.assert_allclose(bound.series["log_e"], expected["log_e"] - 149 * 0.01)
    assert bound.series["refuted_at"].count() == 0 < expected["refuted_at"].count()
    assert "Refutation is off" in str(bound)


@pytest.mark.parametrize(
    ("source", "correction"),
    [
        (sources.LogDensity("old"), corrections.LogDensity("new")),
        (None, corrections.Tilt(log_tilt="h", log_normaliser=0, normaliser="exact")),
        (None, corrections.Tilt(log_tilt="h", log_normaliser=0.01, normaliser="upper_bound")),
    ],
)
def test_payoffs_worked_out_by_the_caller_keep_their_error_rates(rng, source, correction):
    def given(y):
        old, new = stats.laplace.logpdf(y), stats.laplace.logpdf(y, 0.5)
        return rates(y, source, correction, inputs={"old": old, "new": new, "h": new - old})

    under_source, under_correction = (given(rng.laplace(centre, size=SHAPE)) for centre in (0, 0.5))
    assert max(under_source[0], under_correction[1]) <= ALPHA
    assert under_correction[0] > 0.95


def test_densities_of_zero():
    never = -np.inf
    frame = long(old=np.array([[never, 0], [0, never], [never, 0]]), new=np.array([[0, never], [never, 0], [never, 1]]))
    result = sb.confirm(
        frame, series="id", time="t", source=sources.LogDensity("old"), correction=corrections.LogDensity("new")
    )
    assert result.series.select("log_e", "decision").rows() == [
        (np.inf, "confirmed"),
        (never, "refuted"),
        (1, "inconclusive"),
    ]
    assert skipped(result) == {"outcome that the source gave probability 0, used": 3}


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_class_weight_of_zero_never_refutes(horizon):
    frame = long(y=np.array(["b", "a"] * 30))
    source = sources.Categorical({"a": 0.5, "b": 0.5})
    found = sb.confirm(
        frame.with_columns(y=pl.lit("a")), **KEYS, horizon=horizon, source=source, correction=LabelShift({"a": 0})
    )
    assert found.series["decision"].item() == "inconclusive"
    assert found.series["log_e"].item() < -10


def test_missing_values_are_skipped_and_counted():
    frame = long(y=[1, np.nan, 1, 1, np.nan], mu=[0, 0, np.nan, 0, 0], sd=1)
    result = sb.confirm(frame, **KEYS, source=NORMAL, correction=MeanShift(1))
    assert result.series.select("n", "log_e").row(0) == (2, 1)
    assert skipped(result) == {"missing outcome": 1, "missing input": 1, "pending": 1}
    assert "missing at random" in str(result)


def test_one_observation_at_a_time():
    monitor = sb.ConfirmMonitor(**KEYS, source=STANDARD, correction=MeanShift(1, along="g"))
    seen = [monitor.observe(id=name, t=t, y=y, g=2) for name, t, y in (("a", 1, 3.0), ("b", 1, 0), ("a", 2, 1.5))]
    assert seen == [4, -2, 5]
    lone = sb.ConfirmMonitor(outcome="y", time="t", source=STANDARD, correction=MeanShift(1))
    assert lone.observe(t=1, y=2) == 1.5


def test_the_summary_says_what_a_crossing_means():
    steady, sudden, both = np.full(40, 1.5), np.append(np.full(39, 1.15), 6), np.repeat([1.5, 0], 20)
    text = str(
        sb.confirm(
            long(y=np.array([steady, sudden, both * 1.1, steady * 0])),
            **KEYS,
            source=STANDARD,
            correction=VarianceScale(1.8),
        )
    )
    assert "Confirmed in 3 series: the correction predicts better than the source" in text
    assert "or name the cause" in text
    assert "In 1 of them one observation supplied most of the evidence" in text
    assert "Refuted in 1 series" in text
    faded = long(y=np.repeat([1, -1], [10, 30]))
    assert "1 of them were refuted later" in str(sb.confirm(faded, **KEYS, source=STANDARD, correction=MeanShift(1)))


ROWS = long(y=np.ones((20, 70)), good=0.5, label="cat").with_columns(bad=pl.when(id=17, t=66).then(-1.0).otherwise(0.5))
PETS = sources.Categorical({"cat": "good", "dog": "good"})


@pytest.mark.parametrize(
    ("source", "correction", "message"),
    [
        (
            sources.Normal(0, "bad"),
            MeanShift(1),
            "column 'bad' must be positive and finite, but id 17 at t 66 has -1.0",
        ),
        (sources.Normal(0, 0), MeanShift(1), "sd must be positive and finite, got 0"),
        (sources.Normal(0, None), MeanShift(1), "sd, unless it names a column, must be a finite number"),
        (sources.Normal("y", 1), MeanShift(1), "look-ahead"),
        (sources.Bernoulli("bad"), LabelShift(1), "column 'bad' must be between 0 and 1"),
        (sources.Binomial("good", 0.5), LabelShift(1), "column 'good' must be a whole number"),
        (
            sources.Poisson(0.5),
            MeanShift(1, along="bad"),
            "moves the mean out of its range: see id 17 at t 66, where bad is -1.0",
        ),
        (sources.Gamma(2, 1), corrections.ExponentialTilt(-1, along="bad"), "no finite normaliser"),
        (sources.NegativeBinomial(5, 2), LabelShift(0.4), "no finite normaliser"),
        (sources.Poisson(1), LabelShift(800), "no finite normaliser"),
        (STANDARD, corrections.ExponentialTilt(1, statistic="square"), "no finite normaliser"),
        (sources.Poisson(1), VarianceScale(2), "a variance scale needs a normal source"),
        (STANDARD, VarianceScale(-1), "a variance scale must be positive"),
        (STANDARD, MeanShift(1, where="good"), "column 'good' must be 0 or 1"),
        (STANDARD, LabelShift({"cat": 2}), "class weights need a Categorical or Bernoulli source"),
        (STANDARD, Mixture([MeanShift(1)], [1, 2]), "a positive weight for each of its 1 corrections"),
        (STANDARD, Mixture([]), "one or more"),
        (STANDARD, corrections.Combined([LearnedShift()]), "not one fixed change"),
        (
            STANDARD,
            corrections.BeyondTolerance(tolerated=MeanShift(1), alarm=VarianceScale(2)),
            "the same kind of change",
        ),
        (STANDARD, corrections.BeyondTolerance(tolerated=MeanShift(1), alarm=MeanShift(1.0)), "in two sizes"),
        (STANDARD, corrections.LogDensity("good"), "needs source=sources.LogDensity"),
        (None, MeanShift(1), "needs a source of a known family"),
        (None, corrections.Tilt(log_tilt="good", log_normaliser=0, normaliser="monte_carlo"), "unbiased Monte Carlo"),
        (STANDARD, "shift", "correction must be one of sidebet.corrections"),
        (PETS, LabelShift({"cow": 2}), "names the label 'cow', but the source has ['cat', 'dog']"),
        (PETS, LabelShift({"cat": -1}), "a class weight must be finite and not negative"),
        (PETS, MeanShift(1), "a mean shift needs a numeric source"),
        (sources.Categorical({"cat": "good", "dog": 0.48}), LabelShift({"cat": 2}), "must sum to 1: see id 0 at t 0"),
        (
            sources.Categorical({"cow": 0.5, "dog": 0.5}),
            LabelShift({}),
            "labels ['cow', 'dog'], but id 0 at t 0 has 'cat'",
        ),
    ],
)
def test_errors(source, correction, message):
    options = {**KEYS, "source": source, "correction": correction}
    options |= {"outcome": "label"} if isinstance(source, sources.Categorical) else {}
    with pytest.raises(sb.InputError) as error:
        sb.confirm(ROWS, **options)
    assert message in str(error.value)


def test_errors_in_a_lone_series_and_in_arrays():
    with pytest.raises(sb.InputError, match="id 17 at t 66 has -1"):
        sb.confirm(ROWS.filter(id=17), **KEYS, source=sources.Normal(0, "bad"), correction=MeanShift(1))
    with pytest.raises(sb.InputError, match=r"at index \(1, 2\): outcomes must be 0 or 1, got 2"):
        sb.arrays.confirm([[0, 1, 1], [1, 0, 2]], source=sources.Bernoulli(0.5), correction=LabelShift(1))


def test_a_bad_row_is_refused_before_it_can_wait_in_a_monitor():
    monitor = sb.ConfirmMonitor(**KEYS, source=sources.Normal(0, "sd"), correction=MeanShift(1))
    with pytest.raises(sb.InputError, match="'sd' must be positive and finite, but id 0 at t 1 has 0"):
        monitor.update(long(y=[1, np.nan], sd=[1, 0]))
    monitor.update(long(y=[1, 1], sd=[1, 1]))
    assert monitor.result().series["n"].item() == 2
