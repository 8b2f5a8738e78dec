"""The result of a confirmation, as users hold it."""

import polars as pl

from ..._render.page import Page
from ..result import Result
from .job import ConfirmJob
from .page import confirm_page, confirm_paths
from .rule import ConfirmRule
from .summary import confirm_summary
from .tables import causes_of_changes, components_table, crossings_table, series_table


class ConfirmResult(Result[ConfirmJob, ConfirmRule]):
    """What a confirmation found. Print it for a summary. The tables are described in `docs/confirm.md`."""

    TABLES = (*Result.TABLES, "components", "crossings")

    @property
    def series(self) -> pl.DataFrame:
        """One row per series: `n`, `log_e`, `p_value`, `confirmed_at`, `refuted_at`, `decision` and `flagged`."""
        return self._data.stacked("series", series_table)

    @property
    def components(self) -> pl.DataFrame:
        """One row per series and `component` of a mixture: `correction`, `weight`, `log_e` and `estimate`.

        It is a diagnostic: picking the best row voids the error rate.
        """
        return self._data.stacked("components", components_table)

    @property
    def crossings(self) -> pl.DataFrame:
        """One row per series ever confirmed: `confirmed_at`, `log_e` then, and the `largest_step` on the way."""
        return self._data.stacked("crossings", crossings_table)

    def summary(self) -> str:
        return confirm_summary(self._data)

    def _page(self) -> Page:
        return confirm_page(self._data)

    _paths = staticmethod(confirm_paths)
    _causes = staticmethod(causes_of_changes)
