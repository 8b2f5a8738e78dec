"""A confirmation's defaults: no assumed horizon beside a sign of one, no verdict from one code, and no unit."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long, skipped
from sidebet.corrections import LearnedShift, LearnedTilt, MeanShift, Mixture, VarianceScale
from sidebet.sources import Gamma, NegativeBinomial, Normal, Poisson

ALPHA = 0.05
SHAPE = 400, 200
SHIFT = {**KEYS, "source": Normal(0, 1), "correction": MeanShift(0.4)}
OUTLIER = "outcome that no predictive in the test could have given"


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def confirmed(result):
    return result.series["confirmed_at"].is_not_null().mean()


@pytest.mark.parametrize("name", ["h", "step", "lead_time", "Lead Time", "steps_ahead", "horizon"])
def test_a_column_of_horizons_is_not_overlooked(rng, name):
    frame = long(y=rng.normal(size=(2, 30)), **{name: 7})
    with pytest.raises(sb.InputError, match=f"pass horizon='{name}'"):
        sb.confirm(frame, **SHIFT)
    assert "horizon 7" in sb.confirm(frame, **SHIFT, horizon=name).summary()
    assert "horizon 1" in sb.confirm(frame, **SHIFT, horizon=1).summary()
    assert "horizon 1" in sb.confirm(frame.with_columns(**{name: 1}), **SHIFT).summary()


def test_nor_are_dates_of_issue_or_horizons_in_a_later_batch(rng):
    frame = long(y=rng.normal(size=(2, 30)), h=1)
    dated = frame.drop("h").with_columns(t=date(2024, 1, 2) + pl.duration(days="t"))
    with pytest.raises(sb.InputError, match="'issue_date', so its forecasts may look more than one step ahead"):
        sb.confirm(dated.with_columns(issue_date=date(2024, 1, 1)), **SHIFT)
    assert "horizon 1" in sb.confirm(dated.with_columns(issue_date=pl.col("t").dt.offset_by("-1d")), **SHIFT).summary()
    monitor = sb.ConfirmMonitor(**SHIFT)
    monitor.update(frame.filter(pl.col("t") < 10))
    with pytest.raises(sb.InputError, match="This monitor has taken horizon 1"):
        monitor.update(frame.filter(pl.col("t") >= 10).with_columns(h=2))


CASES = {
    "normal": (Normal(20, 2), lambda rng: rng.normal(20, 2, SHAPE), [MeanShift(-1), VarianceScale(2), LearnedTilt()]),
    "poisson": (Poisson(5), lambda rng: rng.poisson(5, SHAPE), [MeanShift(1), Mixture([MeanShift(-1), MeanShift(1)])]),
    "negative binomial": (NegativeBinomial(5, 5), lambda rng: rng.negative_binomial(5, 0.5, SHAPE), [MeanShift(-1)]),
    "gamma": (Gamma(4, 2), lambda rng: rng.gamma(4, 2, SHAPE), [MeanShift(1), LearnedShift()]),
}


@pytest.mark.parametrize("code", [-999, 99999])
@pytest.mark.parametrize("family", CASES)
def test_a_code_for_no_reading_counts_as_no_reading(rng, family, code):
    source, draw, corrections = CASES[family]
    y, is_code = draw(rng), np.arange(SHAPE[1]) == 20
    for correction in corrections:
        test = {**KEYS, "source": source, "correction": correction}
        result = sb.confirm(long(y=np.where(is_code, code, y)), **test)
        assert_same(result, sb.confirm(long(y=np.where(is_code, np.nan, y)), **test, missing="skip"), ["series"])
        assert skipped(result) == {OUTLIER: SHAPE[0]}
        assert confirmed(result) <= ALPHA + 0.02


def test_a_far_outcome_that_the_correction_foresees_is_evidence(rng):
    frame = long(y=rng.normal(50, 1, (3, 5)))
    result = sb.confirm(frame, **KEYS, source=Normal(0, 1), correction=MeanShift(50))
    assert (confirmed(result), skipped(result)) == (1, {})


def test_outcomes_in_another_unit_are_pointed_out(rng):
    summary = sb.confirm(long(y=rng.normal(1000, 1, (3, 50))), **SHIFT).summary()
    assert "In 3 series, many outcomes are far beyond" in summary


def test_a_code_does_not_decide_a_proposal(rng):
    y = np.where(np.arange(500) == 20, -999, rng.normal(0.5, 1, (4, 500)))
    fitted = sb.propose(long(y=y), **KEYS, source=Normal(0, 1))
    assert fitted.correction.amount == pytest.approx(0.5, abs=0.1)


LEARNERS = LearnedShift(), LearnedShift(along="g"), LearnedTilt(), LearnedTilt(along=["g", None])


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_learners_do_not_depend_on_any_unit(rng, learner):
    g = rng.uniform(0.5, 1.5, SHAPE)
    y = rng.normal(0.5 * g)

    def evidence(unit, unit_of_g):
        frame = long(y=y * unit, g=g * unit_of_g)
        return sb.confirm(frame, **KEYS, source=Normal(0, unit), correction=learner)

    plain = evidence(1, 1)
    assert confirmed(plain) > 0.95
    for units in (100, 1), (1e-3, 1), (1, 1e4), (1e6, 1e-3):
        np.testing.assert_allclose(evidence(*units).series["log_e"], plain.series["log_e"], rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("learner", LEARNERS[::2], ids=repr)
@pytest.mark.parametrize("mean", [0.3, 10, 10_000])
def test_learners_on_counts_of_any_size(rng, learner, mean):
    test = {**KEYS, "source": Poisson(mean), "correction": learner}
    assert confirmed(sb.confirm(long(y=rng.poisson(mean, (2000, 200))), **test)) <= ALPHA
    assert confirmed(sb.confirm(long(y=rng.poisson(mean + 0.6 * np.sqrt(mean), SHAPE)), **test)) > 0.9


def test_a_student_source_takes_heavy_tails_for_what_they_are():
    noise = np.random.default_rng(0).standard_t(3, (400, 600)) / 3**0.5
    student, c = sb.sources.StudentT(0, 1, 3), sb.corrections

    def confirmed(source, correction, shift=0.0):
        return (sb.arrays.confirm(noise + shift, source=source, correction=correction).confirmed_at >= 0).mean()

    assert confirmed(sb.sources.Normal(0, 1), c.VarianceScale(0.5)) > 0.5
    for correction in c.VarianceScale(0.5), c.MeanShift(0.3), c.LearnedShift(), c.LearnedTilt():
        assert confirmed(student, correction) <= 0.065
    assert confirmed(student, c.LearnedShift(), 0.3) == 1
    for correction in c.LabelShift(0.1), c.BeyondTolerance(tolerated=c.MeanShift(1), alarm=c.MeanShift(2)):
        with pytest.raises(sb.InputError, match="Student's t"):
            confirmed(student, correction)
    table = pl.DataFrame({"t": range(600), "y": noise[0] + 0.5})
    assert "MeanShift" in str(sb.propose(table, source=student))
    assert sb.confirm(
        table, source=student, correction=c.MeanShift(0.5), reference=pl.DataFrame({"y": noise[1]})
    ).flagged_count


def test_student_s_t_is_tested_for_scale_against_a_reference():
    noise = np.random.default_rng(0).standard_t(6, size=(2, 500))
    options = {"source": sb.sources.StudentT(0, 1, 6), "correction": sb.corrections.VarianceScale(4)}
    rows = pl.DataFrame({"t": range(500), "y": 2 * noise[0]})
    result = sb.confirm(rows, time="t", outcome="y", reference=pl.DataFrame({"y": noise[1]}), **options)
    assert result.series["decision"].item() == "confirmed"


def test_arrays_do_not_take_a_missing_class_for_the_first():
    options = {
        "source": sb.sources.Categorical({"a": 0.5, "b": 0.5}),
        "correction": sb.corrections.LabelShift({"a": 2}),
    }
    with pytest.raises(sb.InputError, match="outcomes are numbers"):
        sb.arrays.confirm([0, np.nan, 1], missing="zero", **options)
