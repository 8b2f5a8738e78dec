"""The core agrees with the NumPy reference at every step."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import COLUMN_FEATURES, KEYS, OWN_FEATURES, QUANTILES, SKEPTICS, messy
from reference import audit_series

CASES = {
    "columns": {"horizons": (1,), "features": COLUMN_FEATURES},
    "own features": {"horizons": (1,), "features": ["promo", "price", *OWN_FEATURES], "missing": "skip"},
    "overlap": {"horizons": (1, 2, 7), "features": COLUMN_FEATURES, "exclude": "closed"},
    "overlap and own features": {"horizons": (3,), "features": [*COLUMN_FEATURES, *OWN_FEATURES]},
    "sparse": {"horizons": (1, 3, 9, 140), "density": 0.3, "features": [*COLUMN_FEATURES, *OWN_FEATURES]},
    "forgiving": {"horizons": (1, 4), "features": ["promo", "price"], "tolerance": 0.02, "resolution": 1},
    "exact": {"horizons": (1,), "features": ["promo", "price"], "resolution": 0},
    "censored and late": {
        "horizons": (1, 2),
        "features": ["promo", "price", *OWN_FEATURES],
        "censored": "closed",
        "lag": 2,
    },
    "pairs": {"horizons": (1,), "features": ["promo", "price", "shelf"], "interactions": True},
    "pairs under overlap": {"horizons": (3,), "features": ["promo", "price", "region"], "interactions": True},
    "flags that are set or blank": {"horizons": (1, 3), "features": ["event", "promo", "price"]},
}


def check(horizons, density=0.85, **options):
    frame = messy(len(horizons), steps=round(100 / density), horizons=horizons, density=density)
    frame = frame.with_columns(event=pl.when("promo").then(1.0))
    options = {"outcome": "y", "time": "t", "quantiles": QUANTILES, "horizon": "h"} | options
    result = sb.audit(frame, series="id", **options)
    for (key,), rows in frame.partition_by("id", as_dict=True).items():
        series, tests, features = audit_series(rows, **options)
        tables = {"series": ({(): series}, []), "tests": (tests, ["horizon", "quantile"])}
        tables["features"] = features, ["horizon", "quantile", "feature"]
        for table, (expected, by) in tables.items():
            paths, finals = result.paths(key, of=table), getattr(result, table).filter(id=key)
            assert finals.height == len(expected)
            for group, wealth in expected.items():
                where = {"id": key, **dict(zip(by, group, strict=True))}
                path, final = paths.filter(**where), finals.filter(**where).row(0, named=True)
                np.testing.assert_allclose(path["log_e"], np.log(wealth), rtol=2e-4, atol=2e-4)
                assert final["log_e"] == path["log_e"][-1]
                if table != "features":
                    assert final["p_value"] == pytest.approx(min(1, 1 / wealth.max()), rel=2e-3)
                    assert final["rejected_at"] == path["t"].filter(wealth >= 20).first()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("skeptic", SKEPTICS, ids=lambda skeptic: type(skeptic).__name__)
def test_every_skeptic(skeptic, case):
    check(skeptic=skeptic, **CASES[case])


@pytest.mark.parametrize("features", [[], ["region"]])
@pytest.mark.parametrize("levels", [(0.5,), (0.5, 0.9), (0.1, 0.9)])
def test_portfolio_with_few_parts(levels, features):
    check((1, 3), features=features, quantiles={level: QUANTILES[level] for level in levels})


def test_more_features_than_are_unrolled():
    lags = [sb.features.previous_error(lag=lag) for lag in range(1, 15)]
    check((1,), features=lags, quantiles={0.5: "q0.5"})


def test_rates_are_plain_counts_of_the_outcomes_seen():
    frame = messy(0).filter(pl.col("q0.5").is_not_nan())
    result = sb.audit(frame, **KEYS, quantiles={0.5: "q0.5"}, horizon=1, features=["promo", "region"])
    error = pl.col("y") - pl.col("q0.5")
    frame = frame.filter(pl.col("y").is_not_nan()).with_columns(
        pl.col("region").fill_null("(blank)"), hit=error <= 0.5, tie=error.abs() <= 0.5
    )
    for test in result.tests.iter_rows(named=True):
        rows = frame.filter(id=test["id"])
        assert (test["hit_rate"], test["tie_rate"]) == (rows["hit"].mean(), rows["tie"].mean())
    for found in result.features.filter(pl.col("feature") != "marginal").iter_rows(named=True):
        rows = frame.filter(pl.col(found["feature"]).cast(pl.String) == found["condition"], id=found["id"])
        assert (found["n"], found["hit_rate"]) == (rows.height, rows["hit"].mean())
        strict = rows["hit"].mean() - rows["tie"].mean()
        assert found["effect"] == pytest.approx(np.clip(0.5, strict, rows["hit"].mean()) - 0.5)
