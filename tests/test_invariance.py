"""Results depend on the rows and the options, and on nothing else."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from hypothesis import given
from hypothesis import strategies as st
from panels import COLUMN_FEATURES, KEYS, OWN_FEATURES, QUANTILES, SKEPTICS, assert_same, long, messy
from polars.testing import assert_frame_equal
from sidebet import _core
from sidebet._jobs.audit.job import AuditJob
from sidebet._panel import table

seeds = st.integers(0, 2**32 - 1)


@st.composite
def audits(draw, series=20):
    horizons = tuple(draw(st.sets(st.sampled_from([1, 2, 5, 70]), min_size=1, max_size=3)))
    frame = messy(
        draw(seeds), series, draw(st.sampled_from([1, 20, 150, 160])), horizons, draw(st.sampled_from([0.85, 0.05]))
    )
    extra = st.lists(st.sampled_from([*COLUMN_FEATURES[2:], *OWN_FEATURES]), unique=True, max_size=3)
    options = {
        "quantiles": dict(draw(st.sets(st.sampled_from(list(QUANTILES.items())), min_size=1))),
        "features": ["promo", "price", *draw(extra)],
        "skeptic": draw(st.sampled_from(SKEPTICS)),
        "missing": draw(st.sampled_from(["tie", "skip"])),
        "exclude": draw(st.sampled_from([None, "closed"])),
        "resolution": draw(st.sampled_from([None, 1])),
    }
    return frame, {**KEYS, "horizon": "h", **options}


@given(audits(), seeds)
def test_row_order(audit, seed):
    frame, options = audit
    expected = sb.audit(frame, **options)
    for other in frame.sample(fraction=1, shuffle=True, seed=seed), frame.sort("t"), frame.reverse():
        assert_same(sb.audit(other, **options), expected)


@given(audits(), st.sets(st.integers(0, 19), min_size=1))
def test_neighbours(audit, chosen):
    frame, options = audit
    some, together = sb.audit(frame.filter(pl.col("id").is_in(chosen)), **options), sb.audit(frame, **options)
    for name in "series", "tests", "features":
        tables = getattr(some, name), getattr(together, name).filter(pl.col("id").is_in(chosen))
        assert_frame_equal(*(table.drop("flagged", strict=False) for table in tables), check_exact=True)


@given(audits(), st.sets(st.integers(1, 150), max_size=6), seeds)
def test_batches(audit, cuts, seed):
    frame, options = audit
    # Each series has its own cuts, so lanes resume at different points and series start late.
    delay = pl.Series(np.random.default_rng(seed).integers(0, 40, 20))[frame["id"]]
    monitor = sb.AuditMonitor(**options, horizons=frame["h"].unique().to_list())
    for start, end in pairwise([0, *sorted(cuts), 200]):
        monitor.update(frame.filter((frame["t"] + delay).is_between(start, end, closed="left")))
    assert_same(monitor.result(), sb.audit(frame, **options))


@given(audits())
def test_instruction_sets(audit):
    frame, options = audit
    expected = sb.audit(frame, **options)
    for name in _core.instruction_sets():
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SIDEBET_INSTRUCTIONS", name)
            assert_same(sb.audit(frame, **options), expected)


def test_a_very_long_series_alone_and_among_others():
    """Alone, its steps are packed into vectors once least squares has stopped learning its matrix."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2, 70_001, 5))
    y = rng.normal(0.05 * features.sum(2))
    together = sb.arrays.audit(y, {0.5: 0}, horizon=1, features=features)
    alone = sb.arrays.audit(y[:1], {0.5: 0}, horizon=1, features=features[:1])
    assert alone.log_e[0] == together.log_e[0] > 100


def test_a_backtest_in_any_order_and_in_one_pass_or_two(monkeypatch):
    frame = sb.simulate.backtest(series=40, runs=40).filter(
        (pl.col("unique_id") % 7 > 0) | (pl.col("cutoff").dt.week() % 5 > 0)
    )
    tables = "series", "tests", "features", "fleet", "findings"
    expected = sb.audit(frame.sort("unique_id", "ds", "cutoff"))
    assert expected.fleet["flagged"].any()
    for order in ["cutoff", "unique_id", "ds"], ["unique_id", "cutoff", "ds"], ["ds", "cutoff", "unique_id"]:
        assert_same(sb.audit(frame.sort(order)), expected, tables)
    monkeypatch.setattr(AuditJob, "can_survey_as_it_bets", False)
    assert_same(sb.audit(frame), expected, tables)


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("SIDEBET_INSTRUCTIONS", "mmx")
    with pytest.raises(sb.InputError, match=r"must be one of .*scalar"):
        sb.arrays.audit([1.0], {0.5: 0}, horizon=1)


@pytest.mark.parametrize("horizons", [(1,), (1, 3)])
def test_threads_and_slabs(horizons, monkeypatch):
    frame = messy(0, 700, 400, horizons)
    options = {**KEYS, "quantiles": QUANTILES, "horizon": "h", "features": COLUMN_FEATURES}
    expected = sb.audit(frame, **options, threads=1)
    for threads in 2, 7:
        assert_same(sb.audit(frame, **options, threads=threads), expected)
    monkeypatch.setattr(table, "_SLAB_VALUES", 10_000)
    assert_same(sb.audit(frame, **options), expected)


def test_an_excluded_row_is_as_if_absent_one_step_ahead():
    frame = messy(1).filter(pl.col("y").is_not_nan())
    options = {**KEYS, "quantiles": QUANTILES, "horizon": 1, "features": [*COLUMN_FEATURES, *OWN_FEATURES]}
    for skeptic in SKEPTICS:
        excluded = sb.audit(frame, **options, skeptic=skeptic, exclude="closed")
        absent = sb.audit(frame.filter(~pl.col("closed")), **options, skeptic=skeptic)
        assert_same(excluded, absent, ["series", "tests", "features"])


@given(st.sampled_from(SKEPTICS), st.sampled_from([1, 2, 7]), st.integers(20, 79), st.booleans(), seeds)
def test_no_look_ahead(skeptic, horizon, row, by_origin, seed):
    rng = np.random.default_rng(seed)

    def draw():
        numbers = {name: rng.normal(size=80) for name in ("y", "q", "price")}
        return {**numbers, "promo": rng.random(80) < 0.3, "region": rng.choice(["a", "b", "c"], 80)}

    def stakes(columns):
        """What the test and each feature's bettors staked on the row: their gain over the centred hit."""
        frame = long(**columns).with_columns(cutoff=pl.col("t") - horizon)
        timing = {"origin": "cutoff"} if by_origin else {"horizon": horizon}
        features = ["price", "promo", "region", *OWN_FEATURES]
        result = sb.audit(frame, **KEYS, quantiles={0.7: "q"}, features=features, skeptic=skeptic, **timing)
        paths = pl.concat([result.paths(0, of=table)["t", "log_e"] for table in ("tests", "features")])
        before, after = (np.exp(paths.filter(t=step)["log_e"].to_numpy()) for step in (row - 1, row))
        return (after - before) / ((columns["y"][row] <= columns["q"][row]) - 0.7), before

    original, changed = draw(), draw()
    for name, values in original.items():
        known = row - horizon + 1 if name == "y" else row + 1
        changed[name][:known] = values[:known]
    expected, wealth = stakes(original)
    assert (np.abs(stakes(changed)[0] - expected) <= 2e-6 * wealth).all()

    # The latest outcome that was known does move the stakes.
    changed["y"][row - horizon] = 2 * original["q"][row - horizon] - original["y"][row - horizon]
    assert (np.abs(stakes(changed)[0] - expected) > 1e-4 * wealth).any()
