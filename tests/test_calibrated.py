"""Confirmation against a reference, and corrections that are fitted on an early window."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, run
from reference import ranks
from scipy import stats
from sidebet import corrections as c
from sidebet import sources as s

NORMAL, SHIFT, WIDER = s.Normal("mu", 0.8), c.MeanShift(0.45, along="g"), c.VarianceScale(1.8)
t = pl.col("t")
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "t5": lambda rng, shape: rng.standard_t(5, shape) * np.sqrt(0.6),
    "wide": lambda rng, shape: rng.normal(0, np.sqrt(1.8), shape),
    "biased": lambda rng, shape: rng.normal(0.5, 1, shape),
}


def paper(noise, series, before, after=200, shift=0.0, seed=0):
    """The paper's design: a reference, and then the rows to test."""
    rng, shape = np.random.default_rng(seed), (series, before + after)
    x = rng.normal(size=shape)
    mu, g = np.sin(1.5 * x) + 0.3 * x, 1 + 0.5 * np.tanh(x)
    frame = long(y=mu + shift * g * (np.arange(shape[1]) >= before) + 0.8 * NOISES[noise](rng, shape), mu=mu, g=g)
    return frame.filter(t < before), frame.filter(t >= before)


def confirmed(frame, **options):
    return sb.confirm(frame, **KEYS, **options).series["confirmed_at"].is_not_null().mean()


def test_it_matches_the_reference_at_every_step():
    before, after = paper("t5", 1, 300, 400, shift=0.3)
    monitor = sb.ConfirmMonitor(
        **KEYS, source=NORMAL, correction=c.Combined([SHIFT, WIDER]), reference=before, keep_paths=True
    )
    monitor.update(after)
    result = monitor.result()
    draws = monitor._job.options.reference.placement(after, result.mapping, NORMAL, 0)[1]
    assert stats.kstest(draws, "uniform").pvalue > 0.01
    z = ranks.scores(*((rows["y"] - rows["mu"]).to_numpy() for rows in (before, after)), draws)
    expected = stats.norm.logpdf(z, 0.45 * after["g"] / 0.8, np.sqrt(1.8)) - stats.norm.logpdf(z)
    np.testing.assert_allclose(result.paths([0])["log_e"], expected.cumsum(), atol=1e-6)


@pytest.mark.parametrize("before", [3, 50, 1000])
@pytest.mark.parametrize("noise", ["t5", "wide", "biased"])
def test_a_wrong_source_confirms_nothing(noise, before):
    reference, after = paper(noise, 2000, before)
    for correction in SHIFT, WIDER, c.Mixture([WIDER, c.LearnedShift(along="g")]):
        assert confirmed(after, source=NORMAL, correction=correction, reference=reference) <= 0.05
    assert confirmed(after, source=NORMAL, correction=WIDER) > 0.15


def test_ties():
    frame = long(y=np.random.default_rng(0).poisson(0.2, (2000, 300)), mu=0.0)
    options = {
        "source": NORMAL,
        "correction": c.Mixture([c.MeanShift(-0.4), c.MeanShift(0.4)]),
        "reference": frame.filter(t < 100),
    }
    assert 0.01 < confirmed(frame.filter(t >= 100), **options) <= 0.05
    first, again, other = (sb.confirm(frame.filter(t >= 100), **KEYS, **options, seed=seed) for seed in (7, 7, 8))
    assert first.series.equals(again.series)
    assert not first.series.equals(other.series)
    assert "seed 7" in str(first)


@pytest.mark.parametrize("family", ["Poisson", "gamma", "Bernoulli"])
def test_other_families(family):
    rng, shape = np.random.default_rng(0), (1000, 500)
    m = rng.uniform(0.1, 0.5, shape)
    source, draw = {
        "Poisson": (s.Poisson("m"), rng.poisson),
        "gamma": (s.Gamma(2, "m"), lambda scale: rng.gamma(2, scale)),
        "Bernoulli": (s.Bernoulli("p"), lambda p: rng.random(shape) < p),
    }[family]
    rates = []
    for factor in 1, 1.9:
        frame = long(y=draw(m * np.where(np.arange(500) < 300, 1, factor)), m=m, p=m)
        rates.append(
            confirmed(
                frame.filter(t >= 300), source=source, correction=c.MeanShift(0.2), reference=frame.filter(t < 300)
            )
        )
    assert rates[0] <= 0.05
    assert rates[1] > 0.85


@pytest.mark.parametrize("noise", ["normal", "t5"])
def test_power(noise):
    reference, after = paper(noise, 1000, 1000, shift=0.45)
    result = sb.confirm(after, **KEYS, source=NORMAL, correction=SHIFT, reference=reference).series
    assert result["confirmed_at"].is_not_null().mean() >= 0.99
    assert result["refuted_at"].is_null().all()


def test_any_order_or_split_gives_the_same_bits(tmp_path):
    reference, after = (rows.with_columns(pl.col("y", "mu").round()) for rows in paper("t5", 40, 60, shift=0.45))
    after = after.with_columns(y=pl.when(t % 17 > 0).then("y"))
    options = {**KEYS, "source": NORMAL, "correction": c.Mixture([SHIFT, c.LearnedShift()]), "reference": reference}
    whole = sb.confirm(after, **options)
    shuffled = [rows.sample(fraction=1, shuffle=True, seed=0) for rows in (after, reference)]
    assert_same(sb.confirm(shuffled[0], **options | {"reference": shuffled[1]}), whole, ["series"])
    assert sb.confirm(after.filter(id=5), **options).series["log_e"].item() == whole.series["log_e"][5]
    sb.ConfirmMonitor(**options).save(tmp_path)
    for _, batch in after.group_by(t // 50, maintain_order=True):
        (monitor := sb.load(tmp_path, **options)).update(batch)
        monitor.save(tmp_path)
    assert_same(monitor.result(), whole, ["series", "skipped"])
    with pytest.raises(sb.InputError, match="was made with reference=a reference of 2,400 rows"):
        sb.load(tmp_path, reference=reference.head(2000))


def test_one_reference_for_all_from_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference, after = paper("wide", 3, 400, shift=0.8)
    reference["y", "mu"].write_csv("before.csv")
    after.write_csv("after.csv")
    expected = sb.confirm(after, source=NORMAL, correction=SHIFT, reference=reference["y", "mu"], seed=3)
    done = run(f'confirm after.csv --source "{NORMAL}" --correction "{SHIFT}" --reference before.csv --seed 3')
    assert (done.exit_code, done.stdout.strip()) == (3, str(expected))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": 2}, "needs horizon 1"),
        ({"correction": c.BeyondTolerance(tolerated=c.MeanShift(1), alarm=c.MeanShift(2))}, "takes the source's place"),
        ({"correction": c.Fitted(SHIFT, last_time=3)}, "leave out the 8 rows up to then from the reference"),
        ({"reference": paper("t5", 1, 10)[0]}, "for id 1 at t 10 it has none"),
        ({"reference": paper("t5", 2, 11)[0]}, "for id 0 at t 10 it has one that is no earlier"),
        ({"reference": pl.DataFrame({"y": [1.0]})}, "the reference has no column 'mu'"),
        ({"reference": pl.DataFrame({"y": [np.inf], "mu": 0})}, "must be finite"),
        ({"reference": pl.DataFrame({"y": [np.nan], "mu": 0})}, "no row with an outcome"),
        ({"reference": pl.DataFrame({"t": [], "y": [], "mu": []})}, "the reference has no rows"),
        ({"reference": long(y=[1, 2], mu=0, horizon=[1, 2])}, "several horizons"),
        ({"reference": long(y=[1, 2], mu=0).with_columns(t=0)}, "different rows for id 0 at t 0"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_input(changes, message):
    reference, after = paper("t5", 2, 10)
    with pytest.raises(sb.InputError, match=message):
        sb.confirm(after, **{**KEYS, "source": NORMAL, "correction": SHIFT, "reference": reference} | changes)


@pytest.mark.parametrize("family", ["normal", "Poisson", "binomial", "negative binomial", "gamma", "classes"])
def test_a_fitted_correction_is_confirmed_on_later_rows(family):
    rng, shape = np.random.default_rng(0), (4, 1000)
    m, flag = rng.uniform(2, 6, shape), rng.random(shape) < 0.4
    true = m * (1 + 0.4 * flag)
    source, y = {
        "normal": (s.Normal("m", 1), rng.normal(m + 0.5 * flag, np.sqrt(1.8))),
        "Poisson": (s.Poisson("m"), rng.poisson(true)),
        "binomial": (s.Binomial(10, "p"), rng.binomial(10, true / 10)),
        "negative binomial": (s.NegativeBinomial("m", 5), rng.negative_binomial(5, 5 / (5 + true))),
        "gamma": (s.Gamma(3, "m"), rng.gamma(3, true)),
        "classes": (s.Categorical({"a": "p", "b": "rest"}), np.where(rng.random(shape) < true / 10, "a", "b")),
    }[family]
    frame = long(y=y, m=m, p=m / 10, rest=1 - m / 10, flag=flag, noise=rng.random(shape) < 0.5)
    fitted = sb.propose(frame.filter(t < 500), source=source, along=["flag", "noise"], **KEYS)
    assert "flag" in str(fitted)
    assert "noise" not in str(fitted)
    if family == "normal":
        sizes = {type(one): one.size for one in fitted.correction.corrections}
        assert sizes == pytest.approx({c.MeanShift: 0.5, c.VarianceScale: 1.8}, rel=0.2)
    assert str(again := c.Correction.from_json(fitted.to_json())) == str(fitted)
    assert confirmed(frame.filter(t >= 500), source=source, correction=again) == 1
    for correction in fitted, c.Mixture([fitted]):
        with pytest.raises(sb.InputError, match="saw outcomes up to 499"):
            confirmed(frame.filter(t >= 499), source=source, correction=correction)
    with pytest.raises(sb.InputError, match="arrays have no times"):
        sb.arrays.confirm([1], source=source, correction=fitted)


def test_a_shared_reference_keeps_rows_that_look_alike():
    frame = long(y=np.random.default_rng(0).poisson(3, (400, 400)))
    options = {"source": s.Poisson(3), "correction": c.MeanShift(-0.5), "reference": frame.filter(t < 200).drop("id")}
    assert confirmed(frame.filter(t >= 200), **options) <= 0.06


def test_a_slope_along_a_column_that_is_far_from_zero():
    z, noise = np.random.default_rng(0).normal(size=(2, 2000))
    slope, constant = sb.propose(
        long(y=2 * z + noise, x=z + 20), source=s.Normal(0, 1), along="x"
    ).correction.corrections
    assert (slope.amount, constant.amount) == pytest.approx((2, -40), rel=0.05)
