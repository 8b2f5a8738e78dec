"""A ranking in a few lines."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..._base.words import aligned, amount, first_few, more_of, plural
from ..._results.fleets import FleetResults
from ..._results.sentences import staleness, summary_of
from ..rivals import advice_on_missing, judged_on, name_of_periods, share_in_words
from .boards import Board, boards_of, names_among
from .job import RankData, Ranked
from .tables import scores_in_each_series

MOST_LISTED = 20
#: With more groups than this, each gets a line and no table.
MOST_BOARDS = 4


def rank_summary(data: RankData) -> str:
    (ranked,) = data.models
    return summary_of(data, [rank_title(ranked)], _verdict, rank_advice(ranked))


def rank_title(ranked: Ranked) -> str:
    return f"Ranking of {plural(len(ranked.rule.names), 'model')} {judged_on(ranked)}"


def _verdict(ranked: Ranked) -> Iterator[str]:
    boards = boards_of(ranked)
    for board in boards[:MOST_LISTED]:
        yield whose(ranked, board) + " ".join(answer(ranked, board))
        if len(boards) <= MOST_BOARDS:
            yield from aligned(leaderboard(ranked, board)[: 1 + MOST_LISTED])
            if (more := len(board.order) - MOST_LISTED) > 0:
                yield f"  and {more:,} more"
    yield from groups_not_listed(boards)
    yield from FleetResults(ranked).handicaps()
    yield from staleness(ranked)


def groups_not_listed(boards: Sequence[Board]) -> Iterator[str]:
    if len(boards) > MOST_LISTED:
        yield f"{more_of(len(boards) - MOST_LISTED, 'group', 'is', 'are')} in the table `fleet`."


def whose(ranked: Ranked, board: Board) -> str:
    """Such as "region north: ", if there are groups."""
    group = ranked.plan.mapping.group
    return "" if group is None else f"{group} {FleetResults(ranked).names([board.fleet]).item()}: "


def answer(ranked: Ranked, board: Board) -> list[str]:
    """Which model is best, and how sure that is."""
    if not board.rows.any():
        return ["No model has had an outcome yet."]
    where = "" if (board.rows == board.rows[0]).all() else " on the rows that models share"
    lowest = names_among(ranked, board, board.relative_loss == 1) or [ranked.rule.names[board.order[0]]]
    best = f"{first_few(lowest)} {'has' if len(lowest) == 1 else 'share'} the lowest loss{where}."
    contenders = names_among(ranked, board, board.is_contender)
    beaten = len(board.order) - len(contenders)
    if not beaten:
        periods = plural(board.periods, name_of_periods(ranked, board.periods).removesuffix("s"))
        return [best, f"No model is beaten beyond chance, in the {periods} so far."]
    if len(contenders) == 1:
        return [best, f"Every model but {contenders[0]} is beaten beyond chance."]
    others = f"{plural(beaten, 'other')} {'is' if beaten == 1 else 'are'} beaten beyond chance"
    return [best, f"The contenders are {first_few(contenders)}; {others}."]


def leaderboard(ranked: Ranked, board: Board) -> list[list[str]]:
    """A table with its headings."""
    best = board.order[0]
    models = ranked.reports["models"][board.series]
    scores = scores_in_each_series(models)
    best_in = (scores == np.nanmin(scores, 1, keepdims=True, initial=math.inf)).sum(0)
    periods = name_of_periods(ranked, board.periods).capitalize()
    rows = [["Model", "Loss", "Over the best", f"{periods} lost to it", "Best in", "Verdict"]]
    for model in board.order:
        loss, excess = board.loss[model], board.relative_loss[model] - 1
        rows.append(
            [
                ranked.rule.names[model],
                amount(loss) if math.isfinite(loss) else "",
                f"+{share_in_words(excess)}" if model != best and math.isfinite(excess) else "",
                f"{board.pairs['wins'][best, model]:,} of {board.periods:,}" if model != best else "",
                f"{best_in[model]:,} series",
                "contender" if board.is_contender[model] else "beaten",
            ]
        )
    return rows if len(board.series) > 1 else [[*row[:4], row[5]] for row in rows]


def rank_advice(ranked: Ranked) -> Iterator[str]:
    yield from advice_on_missing(ranked)
    rows = ranked.reports["models"]["n"].sum(0, dtype=np.int64)
    if (rows != rows[0]).any():
        yield "Models have different rows. Each loss is on the model's own, but the order is by the rows they share."
