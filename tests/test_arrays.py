"""Arrays give what frames give."""

import numpy as np
import pytest
import sidebet as sb
from panels import KEYS, long

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 150, 3))
Y = RNG.normal(X[..., 1] * np.linspace(0, 1, 20)[:, None])
QUANTILES = {0.8: 0.84, 0.5: 0.0}


def test_arrays_equal_frames():
    closed, codes, previous = (RNG.random(Y.shape) < 0.1, RNG.integers(0, 4, Y.shape), sb.features.previous_hit())
    features = {"x": X[..., 1], sb.features.category("shelf"): codes, previous: None}
    options = {"horizon": 2, "alpha": 0.2, "tolerance": 0.01}
    arrays = sb.arrays.audit(Y, QUANTILES, features=features, exclude=closed, **options)
    frame = long(y=Y, a=0.0, b=0.84, x=X[..., 1], shelf=codes, closed=closed)
    tables = sb.audit(
        frame, **KEYS, quantiles={0.5: "a", 0.8: "b"}, features=list(features), exclude="closed", **options
    )
    assert 0 < arrays.flagged.sum() < 20
    for name in "n", "log_e", "p_value", "flagged", "rejected_at":
        np.testing.assert_array_equal(getattr(arrays, name), tables.series[name].fill_null(-1))
    assert [[*arrays.directions, None][index] for index in arrays.driver] == tables.series["driver"].to_list()
    np.testing.assert_array_equal(arrays.test_log_e.ravel(), tables.tests["log_e"])
    np.testing.assert_array_equal(arrays.hit_rate.ravel(), tables.tests["hit_rate"])
    np.testing.assert_array_equal(arrays.feature_log_e.ravel(), tables.features["log_e"])
    np.testing.assert_array_equal(arrays.effect.ravel(), tables.features["effect"])


def test_memory_layout_does_not_matter():
    expected = sb.arrays.audit(Y, QUANTILES, horizon=1, features={str(j): X[..., j] for j in range(3)}).log_e
    for y, x in (Y, X), (np.asfortranarray(Y), np.asfortranarray(X)), (Y.astype(">f8"), X.astype(">f8")):
        np.testing.assert_array_equal(sb.arrays.audit(y, QUANTILES, horizon=1, features=x).log_e, expected)


def test_padding_and_masks_shorten_a_series():
    beyond = np.arange(150) >= np.arange(1, 21)[:, None] * 7
    for y in np.where(beyond, np.nan, Y), np.ma.masked_array(Y, beyond):
        result = sb.arrays.audit(y, QUANTILES, horizon=1)
        np.testing.assert_array_equal(result.n, np.arange(1, 21) * 7)
        assert result.log_e[3] == sb.arrays.audit(Y[3, :28], QUANTILES, horizon=1).log_e[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcomes": X}, "must have shape"),
        ({"outcomes": [[1], [1, 2]]}, "pad short series"),
        ({"outcomes": ["a"]}, "must hold booleans, integers"),
        ({"quantiles": {0.5: Y.T}}, r"quantile 0.5 has shape \(150, 20\)"),
        ({"features": Y}, "one more axis"),
        ({"features": {"x": None}}, "takes an array"),
        ({"features": {sb.features.category("c"): Y}}, "must hold whole numbers"),
        ({"exclude": Y}, "exclude must be boolean"),
    ],
)
def test_errors(changes, message):
    with pytest.raises(sb.InputError, match=message):
        sb.arrays.audit(**{"outcomes": Y, "quantiles": QUANTILES, "horizon": 1} | changes)
