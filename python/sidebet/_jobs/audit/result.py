"""The result of an audit, as users hold it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from ..._core import InputError
from ..._read.piece import Tabular
from ..._render.page import Page
from ..._results.fleets import FleetResults
from ..._results.paths import named_series
from ..._schema.gather import Earlier, Tables, gather
from ..repair.repair import Repair
from ..result import Result
from .coverage import plot_of_calibration, plot_of_coverage, plot_of_forecasts
from .findings.table import findings_of
from .fleet_changes import fleet_changes_table
from .job import AuditJob, AuditModel
from .latest import latest_table
from .page import audit_page
from .pictures import audit_paths, plot_of_hit_rates, plot_of_overview
from .proposal import proposed_repair
from .reliability import has_averages, plot_of_reliability
from .rule import AuditRule
from .scorecard import by_loss, scorecard_table
from .summary import audit_summary
from .tables import causes_of_changes, features_table, series_table, tests_table

if TYPE_CHECKING:
    from ..._render.plots import Plot

_FEW_SERIES = 3


class AuditResult(Result[AuditJob, AuditRule]):
    """What an audit found. Print it for a summary. The tables are described in `docs/audit.md`."""

    TABLES = (*Result.TABLES, "scorecard", "tests", "features", "findings", "fleet", "fleet_changes", "latest")

    @property
    def series(self) -> pl.DataFrame:
        """One row per series and model: `n`, `log_e`, `p_value`, `rejected_at`, `flagged` and `driver`."""
        return self._data.stacked("series", series_table)

    @property
    def scorecard(self) -> pl.DataFrame:
        """One row per model and `forecast`, and per central pair of quantiles: what was `expected` and `observed`."""
        return self._data.stacked("scorecard", scorecard_table)

    @property
    def tests(self) -> pl.DataFrame:
        """One row per series, model, `horizon`, and `quantile` or `forecast`: the test that uses all features."""
        return self._data.stacked("tests", tests_table)

    @property
    def features(self) -> pl.DataFrame:
        """One row per test and `feature`: the test that uses that feature alone, or none for "marginal"."""
        return self._data.stacked("features", features_table)

    @property
    def findings(self) -> pl.DataFrame:
        """The faults of flagged series and fleets, largest first, with anytime-valid intervals."""
        return pl.concat(model.named(findings_of(model)) for model in self._data.models)

    @property
    def fleet(self) -> pl.DataFrame:
        """One row per model and group: the verdict on all its series together, however they depend on each other."""
        return self._data.stacked("fleet", lambda model: FleetResults(model).table())

    @property
    def fleet_changes(self) -> pl.DataFrame:
        """Like `changes`, for the fleets in which the detector has alarmed. `run_length` counts a fleet's periods."""
        return self._of_detector("fleet_changes", fleet_changes_table)

    @property
    def latest(self) -> pl.DataFrame:
        """For each fleet and `forecast`: the coverage `observed` in the latest `period`, beside the `usual`."""
        return self._data.stacked("latest", latest_table)

    def summary(self) -> str:
        return audit_summary(self._data)

    def propose(
        self,
        forecasts: Tabular = None,
        actuals: Tabular = None,
        context: Tabular = None,
        *,
        model: str | None = None,
        cost: Sequence[float] | None = None,
    ) -> Repair:
        """A frozen repair of one model's quantiles or mean, to be tested on later rows.

        It is fitted on the audited rows. The result of a monitor, of large files or of Spark has none, so pass it
        some. The default `model` is the one with the most series flagged. `cost` is what a unit too few and a unit too
        many cost, and has the savings told in money.

        Raises:
            InputError: If no fixed change helps on the later part of those rows.
        """
        own = self._data.model(model)
        if forecasts is not None:
            request = own.plan.job.request
            gathered = gather(request, Tables.of(request, forecasts, actuals, context), Earlier(self.mapping))
            return proposed_repair(own, gathered.with_zeros(request).frame, cost)
        if not own.history.has_rows(own.positions).all():
            raise InputError("this result has kept no rows to fit a repair on; pass propose some of those audited")
        return proposed_repair(own, own.history.sample(), cost)

    def plot_hit_rates(
        self, ids: Any = None, *, quantile: float | None = None, horizon: int | None = None, model: str | None = None
    ) -> Plot:
        """The hit rate under each side or level of each feature, with anytime-valid intervals.

        The defaults are the flagged series (or all, if none is) and the test of the largest finding.
        """
        return plot_of_hit_rates(self._data.model(model), ids, quantile, horizon)

    def plot_overview(self, *, model: str | None = None) -> Plot:
        """For each quantile and horizon: the hit rate over all series, and the share of series rejected."""
        return plot_of_overview(self._data.model(model))

    def plot_reliability(self, *, model: str | None = None) -> Plot:
        """The calibration curve: probabilities or means in bins against what happened, or else coverage by level.

        Coverage is shown for every model unless one is named.
        """
        own = self._data.model(model)
        return plot_of_reliability(own) if has_averages(own) else plot_of_calibration(self._chosen(model))

    def plot_coverage(self, *, model: str | None = None) -> Plot:
        """The coverage at each horizon of the interval that is nearest to 80%, for every model unless one is named."""
        return plot_of_coverage(self._chosen(model))

    def plot_forecasts(self, ids: Any = None, *, model: str | None = None) -> Plot:
        """Outcomes beside their latest forecasts with the misses marked, for chosen series or else the worst."""
        own = self._data.model(model)
        return plot_of_forecasts(own, own.strongest(_FEW_SERIES) if ids is None else named_series([own], ids)[0][1])

    def _chosen(self, model: str | None) -> list[AuditModel]:
        return by_loss(self._data.models) if model is None else [self._data.model(model)]

    def _page(self) -> Page:
        return audit_page(self._data)

    _paths = staticmethod(audit_paths)
    _causes = staticmethod(causes_of_changes)
