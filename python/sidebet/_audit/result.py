"""The tables of an audit."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .._core import BLANK, InputError
from .._engine import NEVER, Array, rate
from .._gather import gather
from .._part import Part
from .._read import Tabular
from .._results import Result
from .._tables import BLANK_LABEL
from .._verdicts import Verdicts
from . import findings
from .options import AuditOptions
from .rule import AuditRule, effect
from .summary import summarise, verdict

if TYPE_CHECKING:
    from .._repair import Repair
    from .._report.page import Page
    from .._report.plots import Plot


class AuditResult(Result[AuditOptions, AuditRule]):
    """What an audit found. Print it for a summary. The tables are described in `docs/audit.md`."""

    TABLES = (*Result.TABLES, "tests", "features", "findings", "fleet")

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

    @property
    def findings(self) -> pl.DataFrame:
        """The faults of flagged series and fleets, largest first, with anytime-valid intervals."""
        return pl.concat(part.named(self._findings(part)) for part in self._parts)

    @property
    def fleet(self) -> pl.DataFrame:
        """One row per model and group: the verdict on all its series together, however they depend on each other."""
        return self._cached("fleet", lambda: pl.concat(Verdicts(self, part).table() for part in self._parts))

    def summary(self) -> str:
        return summarise(self)

    def propose(
        self, forecasts: Tabular = None, actuals: Tabular = None, context: Tabular = None, *, model: str | None = None
    ) -> "Repair":
        """A frozen repair of one model's forecasts along the features found at fault, to be tested on later rows.

        It is fitted on the audited rows. The result of a monitor, of large files or of Spark has none, so pass it
        some. The default `model` is the one with the most series flagged.

        Raises:
            InputError: If the audit found nothing that a fixed change would help.
        """
        from .proposal import propose

        part = self._part(model)
        if forecasts is not None:
            gathered = gather(self._plan.options, forecasts, actuals, context, (self.mapping, None))
            return propose(self, part, gathered.with_zeros(self._plan.options).frame)
        if not self._history.has_rows(part.positions).all():
            raise InputError("this result has kept no rows to fit a repair on; pass propose some of those audited")
        return propose(self, part, self._history.sample())

    def plot_hit_rates(
        self, ids: Any = None, *, quantile: float | None = None, horizon: int | None = None, model: str | None = None
    ) -> "Plot":
        """The hit rate under each side or level of each feature, with anytime-valid intervals.

        The defaults are the flagged series (or all, if none is) and the test of the largest finding.
        """
        from .._report import audit_plots

        return audit_plots.hit_rates(self, ids, quantile, horizon, model)

    def plot_overview(self, *, model: str | None = None) -> "Plot":
        """For each quantile and horizon: the hit rate over all series, and the share of series rejected."""
        from .._report import audit_plots

        return audit_plots.overview(self, self._part(model))

    def _findings(self, part: Part[AuditRule]) -> pl.DataFrame:
        return self._cached(("findings", part.model), lambda: findings.across_series(self, part))

    def _causes(self, part: Part[AuditRule], series: Array) -> dict[str, Any]:
        axes = self._axes(part.rule)["features"]
        positions = np.unravel_index(series["cause"], [len(axis) for axis in axes])
        return {
            **{axis.name: axis[own] for axis, own in zip(axes, positions, strict=True)},
            "condition": self._conditions(positions[-1], series["condition"]),
            "direction": pl.Series(["too high", "too low"])[series["expert"] % 2],
        }

    def _verdict(self, part: Part[AuditRule]) -> Iterator[str]:
        return verdict(self, part)

    def _page(self) -> "Page":
        from .._report.audit import page

        return page(self)

    def _lines(self, part: Part[AuditRule], series: int) -> tuple[pl.Series, dict[str, Array]]:
        times, lines = super()._lines(part, series)
        if not part.rule.features:
            return times, {"marginal": lines["evidence"]}
        # The mean of the tests' marginal wealth is an e-process too.
        log_e = part.rule.trace(self._replay(part, np.array([series])), "features", where=(..., 0))[2]
        tests = len(part.rule.steps) * len(part.rule.levels)
        marginal = np.logaddexp.reduce(log_e.reshape(-1, tests), axis=1) - np.log(tests)
        return times, {"with features": lines["evidence"], "marginal": marginal}

    def _axes(self, rule: AuditRule) -> dict[str, list[pl.Series]]:
        tests = [pl.Series("horizon", list(self._plan.schedule.steps)), pl.Series("quantile", rule.levels)]
        return {"series": [], "tests": tests, "features": [*tests, pl.Series("feature", rule.directions)]}

    def _reasons(self) -> dict[str, str]:
        tied = not self._plan.options.skips_missing
        return {
            "excluded": "excluded",
            "missing_forecast": "missing forecast",
            "missing_outcome": "missing outcome" + (", settled as a tie" if tied else ""),
            "crossing": "crossing quantiles, audited as issued",
            "censored": "censored outcome, a tie unless above its forecast",
        }

    def _series(self, part: Part[AuditRule]) -> dict[str, Any]:
        rule, series = part.rule, part.sorted("series")
        driver = np.where(series["crossed_at"] == NEVER, len(rule.directions), series["driver"])
        return {
            "n": series["n"].astype(np.int64),
            **self._evidence(series),
            "flagged": rule.flagged(series),
            "driver": pl.Series([*rule.directions, None])[driver],
        }

    def _tests(self, part: Part[AuditRule]) -> dict[str, Any]:
        tests = part.sorted("tests")
        return {
            "n": tests["n"].astype(np.int64) + tests["missing"],
            "hit_rate": rate(tests["at_most"], tests["n"]),
            "tie_rate": rate(tests["at_most"] - tests["below"], tests["n"]),
            **self._evidence(tests),
        }

    def _features(self, part: Part[AuditRule]) -> dict[str, Any]:
        rule, features = part.rule, part.sorted("features")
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
        starts = np.cumsum([3, *map(len, labels)])[directions]
        index = np.select([np.isnan(codes), np.isinf(codes), codes == BLANK], [0, 1, 2], starts + codes.astype("f8"))
        names = pl.Series(
            [None, "(other)", BLANK_LABEL, *(label for some in labels for label in some)], dtype=pl.String
        )
        return names[index.astype(np.int64).reshape(-1)]
