"""Bets on pairs of features find a fault that neither shows alone."""

import numpy as np
import pytest
import sidebet as sb
from panels import KEYS, long

OPTIONS = {**KEYS, "quantiles": {0.5: "q"}, "features": ["a", "b"]}


def test_a_fault_in_a_product_needs_interactions():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 40, 600))
    frame = long(y=noise + np.sign(a * b), q=0, a=a, b=b)
    assert not sb.audit(frame, **OPTIONS, horizon=1).series["flagged"].any()
    result = sb.audit(frame, **OPTIONS, horizon=1, interactions=True)
    assert result.series["flagged"].all()
    assert result.findings["feature"][0] == "a and b"


@pytest.mark.parametrize("horizon", [1, 4])
def test_pairs_keep_the_error_rate(horizon):
    a, b, shocks = np.random.default_rng(1).normal(size=(3, 2000, 300))
    errors = sum(np.roll(shocks, step, axis=1) for step in range(horizon))
    frame = long(y=a * b + errors, q=a * b, a=a, b=b)
    result = sb.audit(frame, **OPTIONS, horizon=horizon, interactions=True)
    assert result.series["rejected_at"].is_not_null().mean() <= 0.05


def test_too_many_pairs_are_refused():
    numbers = {f"x{index}": 1.0 for index in range(13)}
    frame = long(y=np.zeros((1, 5)), q=0, **numbers)
    with pytest.raises(sb.InputError, match="at most 12 numbers"):
        sb.audit(frame, **OPTIONS | {"features": list(numbers)}, horizon=1, interactions=True)
