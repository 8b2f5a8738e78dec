"""Comparisons of probabilities, means and intervals."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, assert_same, long
from reference import claims
from reference.compare import compare_series
from scipy.special import expit

RIVALS = KEYS | {"champion": "old", "challenger": "new"}


def rivals(loss, shape, old, new, horizon=1, seed=0):
    """The two forecasters are off by these amounts."""
    rng = np.random.default_rng(seed)
    if loss == "brier":
        p = expit(rng.normal(size=shape)) / 2 + 0.25
        return long(y=(rng.random(shape) < p) * 1.0, old=p + old / 4, new=p + new / 4)
    steps = rng.exponential(size=(shape[0], shape[1] + horizon - 1)) - 1
    noise = np.lib.stride_tricks.sliding_window_view(steps, horizon, 1).sum(-1)
    return long(y=5 + noise, old=5.0 + old, new=5.0 + new)


@pytest.mark.parametrize("loss", ["brier", "squared"])
@pytest.mark.parametrize("horizon", [1, 3])
def test_the_core_agrees_with_the_reference(loss, horizon):
    frame = rivals(loss, (1, 120), 0.9, -0.2).with_columns(y=pl.when(pl.col("t") % 40 != 20).then("y"), h=horizon)
    y, old, new = (frame[name].to_numpy() for name in ("y", "old", "new"))
    ends, slack = (0, 1), 0
    if loss == "squared":
        middle = (old + new) / 2
        cap = claims.caps(middle, y, horizon + (horizon > 1), about_zero=True)
        ends, slack = (middle - cap, middle + cap), 2 * np.abs(new - old) * cap / 400

    def gain(outcome):
        return (old - outcome) ** 2 - (new - outcome) ** 2

    margins = {}
    for side, sign in enumerate((1, -1)):
        risk = margins[f"risk{side}"] = slack - np.minimum(*(sign * gain(end) for end in ends))
        margins[f"gain{side}"] = np.where(np.isnan(y), -risk, sign * gain(np.clip(y, *ends)) - slack)
    expected = compare_series(frame.with_columns(**margins), frame["t"].to_list(), [horizon])
    result = sb.compare(frame, **RIVALS, horizon=horizon, loss=loss)
    for path, of in zip(expected, ("series", "champion"), strict=True):
        np.testing.assert_allclose(result.paths([0], of=of)["log_e"], path, atol=1e-4)
    assert result.series["loss_difference"].item() == pytest.approx(np.nanmean(gain(y)))


@pytest.mark.parametrize(("loss", "horizon"), [("brier", 1), ("squared", 1), ("squared", 4)])
def test_equally_bad_forecasters_are_not_told_apart(loss, horizon):
    frame = rivals(loss, (1000, 500), 0.5, -0.5, horizon).with_columns(zone=pl.col("id") // 5)
    result = sb.compare(frame, **RIVALS, horizon=horizon, loss=loss, group="zone")
    for table in result.series, result.fleet:
        assert max(table[name].is_not_null().mean() for name in ("rejected_at", "champion_preferred_at")) <= 0.06


@pytest.mark.parametrize(("loss", "words"), [("brier", "Brier score"), ("squared", "squared error")])
def test_the_better_one_is_preferred_through_every_interface(loss, words, tmp_path):
    frame = rivals(loss, (5, 600), 1, 0)
    result = sb.compare(frame, **RIVALS, horizon=1, loss=loss)
    assert set(result.series["preferred"]) == {"challenger"}
    assert f"in {words} on y, horizon 1" in str(result)
    sb.CompareMonitor(**RIVALS, horizon=1, loss=loss).save(tmp_path)
    for rows in frame.filter(pl.col("t") < 99), frame:
        (monitor := sb.load(tmp_path)).update(rows)
        monitor.save(tmp_path)
    assert_same(monitor.result(), result, ["series", "losses", "fleet"])
    y, old, new = (frame[name].to_numpy().reshape(5, -1) for name in ("y", "old", "new"))
    found = sb.arrays.compare(y, champion=old, challenger=new, horizon=1, loss=loss)
    assert found.log_e.tolist() == result.series["log_e"].to_list()


def test_the_loss_of_an_interval_is_in_proportion_to_its_score():
    frame = long(y=np.random.default_rng(0).normal(size=500), a=-0.3, b=0.3, c=-1.3, d=1.3)
    result = sb.compare(frame, **KEYS, horizon=1, champion={0.8: ("a", "b")}, challenger={0.8: ("c", "d")})
    score = 2.6 + 2 / 0.2 * np.maximum(frame["y"].abs().to_numpy() - 1.3, 0).mean()
    assert result.series["preferred", "challenger_loss"].row(0) == ("challenger", pytest.approx(score * 0.2 / 4))


@pytest.mark.parametrize(("column", "message"), [("y", "must be 0 or 1"), ("new", "between 0 and 1")])
def test_bad_probabilities(column, message):
    frame = rivals("brier", (2, 9), 0, 0.5).with_columns(pl.col(column) * 0.5 + 0.75 * (column == "new"))
    with pytest.raises(sb.InputError, match=f"{message}, but id 0 at t"):
        sb.compare(frame, **RIVALS, horizon=1, loss="brier")
