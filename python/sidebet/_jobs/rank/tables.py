"""The tables of a ranking."""

from collections.abc import Callable

import numpy as np
import polars as pl

from ..._base.arrays import Array, rate
from ..._results.fleets import FleetResults
from .boards import Board, boards_of, names_among
from .job import Ranked

_NAMES = pl.List(pl.String)


def models_table(ranked: Ranked) -> pl.DataFrame:
    def of_board(board: Board) -> pl.DataFrame:
        columns = {
            "model": ranked.rule.names,
            "rank": np.argsort(board.order) + 1,
            "n": board.rows,
            "loss": board.loss,
            "relative_loss": board.relative_loss,
            "beaten_by": pl.Series([names_among(ranked, board, rivals) for rivals in board.beats.T], dtype=_NAMES),
            "contender": board.is_contender,
        }
        return pl.DataFrame(columns, nan_to_null=True)[board.order]

    return _by_fleet(ranked, of_board)


def pairs_table(ranked: Ranked) -> pl.DataFrame:
    def of_board(board: Board) -> pl.DataFrame:
        models, rivals = (board.order[positions] for positions in np.nonzero(~np.eye(len(board.order), dtype=bool)))
        own, names = board.pairs[models, rivals], pl.Series(ranked.rule.names)
        columns = {
            "model": names[models],
            "rival": names[rivals],
            "relative_loss": rate(own["loss"], board.pairs["loss"][rivals, models]),
            "periods": np.full(len(own), board.periods),
            "periods_won": own["wins"].astype(np.int64),
            "log_e": np.where(np.isfinite(own["log_e"]), own["log_e"], np.nan),
        }
        return pl.DataFrame(columns, nan_to_null=True)

    return _by_fleet(ranked, of_board)


def fleet_table(ranked: Ranked) -> pl.DataFrame:
    def of_board(board: Board) -> pl.DataFrame:
        row = {
            "series": len(board.series),
            "n": int(ranked.reports["series"]["n"][board.series].sum(dtype=np.int64)),
            "periods": board.periods,
            "best": ranked.rule.names[board.order[0]] if board.rows.any() else None,
            "contenders": names_among(ranked, board, board.is_contender),
        }
        return pl.DataFrame([row], schema_overrides={"best": pl.String, "contenders": _NAMES})

    return _by_fleet(ranked, of_board)


def _by_fleet(ranked: Ranked, of_board: Callable[[Board], pl.DataFrame]) -> pl.DataFrame:
    tables = (of_board(board).with_columns(fleet=board.fleet) for board in boards_of(ranked))
    return FleetResults(ranked).with_group(pl.concat(tables))


def series_table(ranked: Ranked) -> pl.DataFrame:
    series, models = (ranked.in_order(ranked.reports[part]) for part in ("series", "models"))
    order = order_in_each_series(ranked, models)
    names = pl.Series([*ranked.rule.names, None])
    is_contender = np.take_along_axis(models["is_contender"], order, 1).astype(bool)
    is_contender |= ranked.in_order(ranked.void)[:, None]
    # Every series has a contender, so each has a row here.
    listed = pl.DataFrame({"series": is_contender.nonzero()[0], "contenders": names[order[is_contender]]})
    columns = {
        "n": series["n"].astype(np.int64),
        "periods": series["periods"].astype(np.int64),
        "best": names[np.where(models["n"].any(1), order[:, 0], len(ranked.rule.names))],
        "contenders": listed.group_by("series", maintain_order=True).agg("contenders")["contenders"],
    }
    return ranked.table(ranked.order, "series", columns)


def scores_in_each_series(models: Array) -> Array:
    """Lower is better, and NaN is for a model with no rows. Rounding keeps ties."""
    return np.asarray(models["log_relative_loss"].round(9))


def order_in_each_series(ranked: Ranked, models: Array) -> Array:
    """The models from the best to the worst, given their reports. Their names break ties."""
    by_name = np.argsort(ranked.rule.names)
    return np.asarray(by_name[np.argsort(scores_in_each_series(models)[:, by_name], 1, kind="stable")])


def losses_table(ranked: Ranked) -> pl.DataFrame:
    models = ranked.in_order(ranked.reports["models"])
    rows = models["n"].astype(np.int64)
    return ranked.table(
        ranked.order, "models", {"n": rows, "loss": rate(models["loss"], rows * len(ranked.rule.levels))}
    )
