"""The result of a comparison, as users hold it."""

import polars as pl

from ..._render.page import Page
from ..result import Result
from .job import CompareJob
from .page import compare_page, compare_paths
from .rule import CompareRule
from .summary import compare_summary
from .tables import fleet_table, losses_table, series_table


class CompareResult(Result[CompareJob, CompareRule]):
    """What a comparison found. Print it for a summary. The tables are described in `docs/compare.md`."""

    TABLES = ("series", "skipped", "unjudged", "joins", "losses", "fleet")

    @property
    def series(self) -> pl.DataFrame:
        """One row per series: the evidence for each forecaster, which is `preferred`, and their mean losses."""
        return self._data.stacked("series", series_table)

    @property
    def losses(self) -> pl.DataFrame:
        """One row per series, `horizon` and `quantile`: `n` and the mean losses observed. It is no test."""
        return self._data.stacked("losses", losses_table)

    @property
    def fleet(self) -> pl.DataFrame:
        """One row per group: the same test on the total loss of all its series, however they depend on each other."""
        return self._data.stacked("fleet", fleet_table)

    def summary(self) -> str:
        return compare_summary(self._data)

    def _page(self) -> Page:
        return compare_page(self._data)

    _paths = staticmethod(compare_paths)
