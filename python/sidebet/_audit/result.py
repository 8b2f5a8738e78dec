"""The tables of an audit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from .._engine import NEVER, Array
from .._results import Result
from .options import AuditOptions
from .rule import AuditRule, effect, rate
from .summary import summarise


class AuditResult(Result[AuditOptions, AuditRule]):
    """What an audit found. Print it for a summary. The tables are described in `docs/audit.md`."""

    @property
    def series(self) -> pl.DataFrame:
        """One row per series and model: `n`, `log_e`, `p_value`, `rejected_at`, `flagged` and `driver`."""
        return self._once("series", self._series)

    @property
    def tests(self) -> pl.DataFrame:
        """One row per series, model, `horizon` and `quantile`: the test that uses all features."""
        return self._once("tests", self._tests)

    @property
    def features(self) -> pl.DataFrame:
        """One row per test and `feature`: the test that uses that feature alone, or none for "marginal"."""
        return self._once("features", self._features)

    def summary(self) -> str:
        return summarise(self)

    def _axes(self, rule: AuditRule) -> dict[str, list[pl.Series]]:
        tests = [pl.Series("horizon", list(self._plan.schedule.steps)), pl.Series("quantile", rule.levels)]
        return {"series": [], "tests": tests, "features": [*tests, pl.Series("feature", rule.directions)]}

    def _reasons(self) -> dict[str, str]:
        tied = self._plan.options.betting.missing == "tie"
        return {
            "excluded": "excluded",
            "missing_forecast": "missing forecast",
            "missing_outcome": "missing outcome" + (", settled as a tie" if tied else ""),
            "crossing": "crossing quantiles, audited as issued",
        }

    def _evidence(self, reports: Array) -> dict[str, Any]:
        crossed = self._times("rejected_at", reports["crossed_at"])
        return {"log_e": reports["log_e"], "p_value": reports["p_value"], "rejected_at": crossed}

    def _series(self, rule: AuditRule, series: Array) -> dict[str, Any]:
        driver = np.where(series["crossed_at"] == NEVER, len(rule.directions), series["driver"])
        return {
            "n": series["n"].astype(np.int64),
            **self._evidence(series),
            "flagged": rule.flagged(series),
            "driver": pl.Series([*rule.directions, None])[driver],
        }

    def _tests(self, rule: AuditRule, tests: Array) -> dict[str, Any]:
        return {
            "n": tests["n"].astype(np.int64),
            "hit_rate": rate(tests["at_most"], tests["n"]),
            "tie_rate": rate(tests["at_most"] - tests["below"], tests["n"]),
            **self._evidence(tests),
        }

    def _features(self, rule: AuditRule, features: Array) -> dict[str, Any]:
        size = effect(features, np.array(rule.levels)[:, None])
        direction = np.where(size > 0, 0, np.where(size < 0, 1, 2)).reshape(-1)
        return {
            "log_e": features["log_e"],
            "condition": self._conditions(np.arange(len(rule.directions)), features["condition"]),
            "n": features["n"].astype(np.int64),
            "hit_rate": rate(features["at_most"], features["n"]),
            "direction": pl.Series(["too high", "too low", None])[direction],
            "effect": size,
        }

    def _conditions(self, directions: Array, codes: Array) -> pl.Series:
        """The label of each code, given the direction it belongs to."""
        labels: Sequence[list[str]] = [[], *self._plan.labels.values()]
        starts = np.cumsum([2, *map(len, labels)])[directions]
        index = np.where(np.isnan(codes), 0, np.where(np.isinf(codes), 1, starts + codes.astype("f8")))
        names = pl.Series([None, "(other)", *(label for some in labels for label in some)], dtype=pl.String)
        return names[index.astype(np.int64).reshape(-1)]
