"""The result that users hold. It only hands its data to the functions that make tables, sentences and pictures."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from .._base.arrays import Array
from .._base.engine import Rule
from .._core import InputError
from .._render.page import Page
from .._render.sections import plot_of_paths
from .._results.data import ResultData
from .._results.fleets import FleetResults
from .._results.model import ColumnValues, ModelResult
from .._results.paths import Paths, named_series, paths_table
from .._results.tables import changes_table, unjudged_table
from .._schema.mapping import ColumnMap
from .._update.job import AnyJob

if TYPE_CHECKING:
    from .._render.plots import Plot


class Result[J: AnyJob, R: Rule](ABC):
    #: The attributes that are tables.
    TABLES: ClassVar[tuple[str, ...]] = "series", "skipped", "unjudged", "joins", "changes"

    def __init__(self, data: ResultData[J, R]) -> None:
        self._data = data

    @abstractmethod
    def summary(self) -> str:
        """The text that printing the result shows."""

    @abstractmethod
    def _page(self) -> Page:
        """The contents of the report."""

    @staticmethod
    @abstractmethod
    def _paths(model: ModelResult[J, R], series: int) -> Paths:
        """What `plot_paths` shows of one series."""

    @staticmethod
    def _causes(model: ModelResult[J, R], series: Array) -> ColumnValues:
        """The columns of `changes` that name the bet behind the latest alarm in these reports."""
        return {}

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self._page().fragment()

    @property
    def mapping(self) -> ColumnMap:
        """Which column played which role."""
        return self._data.mapping

    @property
    def series_count(self) -> int:
        """How many series there are, over all models."""
        return sum(map(len, self._data.models))

    @property
    def flagged_count(self) -> int:
        """How many series are flagged, over all models."""
        return sum(int(model.flagged.sum()) for model in self._data.models)

    @property
    def fleet_alarm_count(self) -> int:
        """How many fleets are flagged, and not just for misses that come in waves."""
        return sum(len(FleetResults(model).alarming()) for model in self._data.models)

    @property
    def joins(self) -> pl.DataFrame:
        """For each `table` that was joined: how many `rows` of forecasts there were, and how many it `matched`."""
        return self._data.row_counts.join_table()

    @property
    def skipped(self) -> pl.DataFrame:
        """How many `rows` were left out or treated specially, for each `reason` that applied."""
        return pl.DataFrame(list(self._data.skipped.items()), {"reason": pl.String, "rows": pl.Int64}, orient="row")

    @property
    def unjudged(self) -> pl.DataFrame:
        """The series that have too little data, are stale or have void evidence: `status`, `n` and `last_outcome`."""
        return self._data.stacked("unjudged", unjudged_table)

    @property
    def changes(self) -> pl.DataFrame:
        """The series in which the change detector has alarmed: how often, when, and its estimate of when and what.

        Its false alarms are limited by `run_length`, not by `alpha`.
        """
        return self._of_detector("changes", partial(changes_table, causes=self._causes))

    def _of_detector(self, name: str, build: Callable[[ModelResult[J, R]], pl.DataFrame]) -> pl.DataFrame:
        if name not in self.TABLES:
            raise InputError(f"{self._data.plan.job.NOUN} has no change detector")
        if self._data.plan.job.options.run_length is None:
            raise InputError("there is no change detector; pass run_length=, the mean steps between its false alarms")
        return self._data.stacked(name, build)

    def paths(self, ids: Any = None, *, of: str = "series") -> pl.DataFrame:
        """`log_e` after each time, for chosen series, by replaying their rows.

        `ids` is a series' key, a list of them or a frame with the key columns. A key of several columns is a
        tuple. Omit it if there was no `series=`. `of` names the table whose `log_e` is followed.
        """
        return paths_table(self._data.models, ids, of)

    def plot_paths(self, ids: Any = None, *, model: str | None = None) -> Plot:
        """Evidence over time with its boundaries, for chosen series or else those with the most."""
        own = self._data.model(model)
        return plot_of_paths(own, None if ids is None else named_series([own], ids)[0][1], self._paths)

    def report(self, path: str | os.PathLike[str], *, news: Sequence[str] = ()) -> None:
        """Write one self-contained HTML page. Any lines of `news` go at its top."""
        self._page().with_news(news).write(path)


AnyResult = Result[Any, Any]
