"""The report of a ranking, and its plots."""

from functools import partial
from typing import TYPE_CHECKING

from ..._base.words import more_of
from ..._render.page import Fault, Page, Picture, Section
from ..._render.sections import mapping_section, subject, unjudged_section
from ..._results.fleets import FleetResults
from ..._results.paths import Paths, traced
from ..rivals import name_of_periods
from .boards import Board, boards_of
from .job import RankData, Ranked
from .summary import MOST_BOARDS, MOST_LISTED, answer, groups_not_listed, leaderboard, rank_advice, rank_title, whose

if TYPE_CHECKING:
    from ..._render.plots import Plot

_MOST_ROWS = 50


def rank_paths(model: Ranked, series: int) -> Paths:
    times, log_e = traced(model, series, "series")
    return Paths(times, {"that some model is beaten": log_e[:, 0]})


def plot_of_ranking(ranked: Ranked, board: Board) -> Plot:
    from ..._render.ranking_plot import ranking_plot

    shown = board.order[:MOST_LISTED]
    names = [ranked.rule.names[model] for model in shown]
    return ranking_plot(names, board.relative_loss[shown], board.is_contender[shown])


def rank_page(data: RankData) -> Page:
    (ranked,) = data.models
    boards = boards_of(ranked)
    if len(boards) == 1:
        verdict, *lines = answer(ranked, boards[0])
    else:
        verdict = f"The best of {len(ranked.rule.names):,} models in each of {len(boards):,} groups"
        lines = [whose(ranked, board) + " ".join(answer(ranked, board)) for board in boards[:MOST_LISTED]]
        lines += groups_not_listed(boards)
    lines.append(
        "A model is beaten if another has a lower loss in most periods and in total. The chance that any model is ever "
        f"wrongly called so is at most {100 * ranked.rule.alpha:g}%."
    )
    leading = [
        _section(ranked, board, has_plot=number < MOST_BOARDS) for number, board in enumerate(boards[:MOST_LISTED])
    ]
    leading.append(unjudged_section(data, [*FleetResults(ranked).handicaps(), *rank_advice(ranked)]))
    return Page(
        verdict.removesuffix("."), False, subject(data, rank_title(ranked)), leading, [mapping_section(data)], lines
    )


def _section(ranked: Ranked, board: Board, *, has_plot: bool) -> Section:
    _, *rows = leaderboard(ranked, board)
    periods = name_of_periods(ranked, board.periods)
    cells = []
    for name, loss, excess, lost, *best_in, verdict in rows[:_MOST_ROWS]:
        model = Fault(name, loss and f"loss {loss}")
        standing = Fault(verdict.capitalize(), "".join(f"with the lowest loss in {count}" for count in best_in))
        cells.append([model, standing, Fault(excess and f"{excess} loss,", lost and f"and higher in {lost} {periods}")])
    pictures = [Picture("Shorter is better.", partial(plot_of_ranking, ranked, board))] if has_plot else []
    hidden = len(rows) - _MOST_ROWS
    footnote = f"{more_of(hidden, 'model', 'has', 'have')} a higher loss." if hidden > 0 else ""
    columns = ["Model", "Verdict", "Against the best"]
    return Section(f"{whose(ranked, board)}Leaderboard", (), columns, cells, footnote, pictures)
