"""The leaderboard of each fleet."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import Array, rate
from ..._core import FleetContest, InputError
from ..._results.fleets import FleetResults
from ..._update.fleet.calendar import TOO_LARGE
from .job import Ranked


class Board(NamedTuple):
    """The arrays are by model, in the order of the rule's names."""

    fleet: int
    #: The positions of its series.
    series: Array
    periods: int
    rows: Array
    #: The mean over its rows and levels.
    loss: Array
    #: Its loss over that of the best, on the rows that models share.
    relative_loss: Array
    is_contender: Array
    #: By model and rival, with the fields of `PairReport` in the crate.
    pairs: Array
    #: By model and rival: whether the model has been shown to beat it. None beats a contender.
    beats: Array
    #: The models from the best to the worst.
    order: Array


def boards_of(ranked: Ranked) -> list[Board]:
    """In order of group."""
    fleets = FleetResults(ranked)
    if len(ranked) == 1:
        (report,) = ranked.history.reports_by(None, ranked.positions, ranked.rule.listing_pairs())
        verdict = int(report["series"]["periods"]), report["models"], report["pairs"]
        return [_board(ranked, int(fleets.members[0]), np.zeros(1, np.int64), *verdict, is_void=bool(ranked.void[0]))]
    if not fleets.ledgers:
        raise InputError(f"{TOO_LARGE}; take fewer at a time")
    by_fleet = pl.DataFrame({"fleet": fleets.members}).with_row_index().group_by("fleet").agg("index")
    if ranked.plan.mapping.group is not None:
        by_fleet = by_fleet.sort(pl.lit(fleets.names(by_fleet["fleet"])))
    layout = ranked.rule.report
    boards = []
    for number, series in by_fleet.rows():
        ledger = fleets.ledgers[number]
        contest = FleetContest(ranked.rule.core, ledger.record)
        of_models, of_pairs = contest.reports()
        models = of_models.view(layout["models"].base)
        pairs = of_pairs.view(layout["pairs"].base).reshape(len(models), len(models))
        boards.append(_board(ranked, number, np.array(series), contest.periods, models, pairs, is_void=ledger.is_void))
    return boards


def _board(
    ranked: Ranked, fleet: int, series: Array, periods: int, models: Array, pairs: Array, *, is_void: bool
) -> Board:
    own = ranked.reports["models"][series]
    rows = own["n"].sum(0, dtype=np.int64)
    # Sorting makes the sums the same in any order of the series.
    loss = rate(np.sort(own["loss"], 0).sum(0), rows * len(ranked.rule.levels))
    # If every model has every row, all rows can count, even those that take no part in the fleet's bets.
    have_the_same_rows = not ranked.reports["series"]["missing_forecast"][series].any() and (rows == rows[0]).all()
    scores = loss if have_the_same_rows else np.exp(models["log_relative_loss"])
    best = np.nanmin(scores, initial=math.inf)
    relative_loss = scores / best if 0 < best < math.inf else np.where(scores == 0, 1.0, np.nan)
    is_contender = models["is_contender"].astype(bool) | is_void
    beats = (pairs["log_e"] >= -math.log(ranked.rule.alpha)) & ~is_contender
    order = np.lexsort([np.array(ranked.rule.names), scores])
    return Board(fleet, series, periods, rows, loss, relative_loss, is_contender, pairs, beats, order)


def names_among(ranked: Ranked, board: Board, is_chosen: Array) -> list[str]:
    """The names of some models, the best first."""
    return [ranked.rule.names[model] for model in board.order if is_chosen[model]]
