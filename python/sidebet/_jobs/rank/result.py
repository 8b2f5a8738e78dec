"""The result of a ranking, as users hold it."""

from typing import TYPE_CHECKING, Any

import polars as pl

from ..._core import InputError
from ..._render.page import Page
from ..._results.fleets import FleetResults
from ..result import Result
from .boards import boards_of
from .job import RankJob
from .page import plot_of_ranking, rank_page, rank_paths
from .rule import RankRule
from .summary import rank_summary
from .tables import fleet_table, losses_table, models_table, pairs_table, series_table

if TYPE_CHECKING:
    from ..._render.plots import Plot


class RankResult(Result[RankJob, RankRule]):
    """What a ranking found. Print it for a summary. The tables are described in `docs/rank.md`."""

    TABLES = ("models", "series", "skipped", "unjudged", "joins", "losses", "pairs", "fleet")

    @property
    def models(self) -> pl.DataFrame:
        """The leaderboard of each group: `rank`, `n`, `loss`, `relative_loss`, `beaten_by` and `contender`."""
        return self._data.stacked("models", models_table)

    @property
    def series(self) -> pl.DataFrame:
        """One row per series: the `best` model as observed, and the `contenders` there."""
        return self._data.stacked("series", series_table)

    @property
    def fleet(self) -> pl.DataFrame:
        """The same for each group, over all its series."""
        return self._data.stacked("fleet", fleet_table)

    @property
    def pairs(self) -> pl.DataFrame:
        """One row per group, `model` and `rival`, on the rows that both have."""
        return self._data.stacked("pairs", pairs_table)

    @property
    def losses(self) -> pl.DataFrame:
        """One row per series and `model`: `n` and the mean `loss` observed. It is no test."""
        return self._data.stacked("losses", losses_table)

    def plot_ranking(self, group: Any = None) -> Plot:
        """The losses of the 20 best models, with the contenders marked. If there are several groups, name one."""
        (ranked,) = self._data.models
        boards = boards_of(ranked)
        if group is None and len(boards) == 1:
            return plot_of_ranking(ranked, boards[0])
        has_groups = self.mapping.group is not None
        groups = FleetResults(ranked).names([board.fleet for board in boards]).to_list() if has_groups else [None]
        if group not in groups:
            raise InputError(f"group must be one of {groups[:20]}, got {group!r}")
        return plot_of_ranking(ranked, boards[groups.index(group)])

    def summary(self) -> str:
        return rank_summary(self._data)

    def _page(self) -> Page:
        return rank_page(self._data)

    _paths = staticmethod(rank_paths)
