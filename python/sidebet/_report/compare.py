"""The report of a comparison."""

import numpy as np

from .._compare.result import CompareResult
from .._verdicts import Verdicts
from .._words import plainly
from .page import MOST_ROWS, Page, Section, closing, extent, paths_picture

_PATHS = "Evidence for each forecaster over time. It has been shown better once its line reaches the dashed boundary."


def page(result: CompareResult) -> Page:
    (part,), names = result._parts, result._names
    fleets, table = Verdicts(result, part), result.series
    counts = [int(side.sum()) for side in result._sides(part)]
    winners = [name for side, name in enumerate(names) if fleets.flagged(side)]
    if len(winners) == 1 and result.mapping.group is None:
        verdict = f"Over all series, {winners[0]} is better"
    elif any(counts):
        verdict = f"In {max(counts):,} of {len(part):,} series, {names[int(np.argmax(counts))]} is better"
    else:
        verdict = "No evidence that either forecaster is better in any one series"
    rows, strength = [], np.maximum(table["log_e"].to_numpy(), table["champion_log_e"].to_numpy())
    for row in table[np.argsort(-strength, kind="stable")[:MOST_ROWS]].iter_rows(named=True):
        key = ", ".join(f"{name} {row[name]}" for name in part.keys.columns) or "the series"
        sides = {"challenger": (names[0], row["rejected_at"]), "champion": (names[1], row["champion_preferred_at"])}
        name, since = sides.get(row["preferred"], ("no evidence", None))
        losses = ("" if row[one] is None else f"{row[one]:.4g}" for one in ("challenger_loss", "champion_loss"))
        rows.append([key, name, plainly(since), *losses, f"{row['n']:,}"])
    columns = "Series", "Better", "First shown at", *(f"Loss of {name}" for name in names), "Rows"
    footnote = "These are the series with the most evidence either way." * (len(part) > MOST_ROWS)
    pictures = paths_picture(result, part, _PATHS)
    found = Section("What was found", list(result._verdict(part)), columns, rows, footnote, pictures)
    unjudged, mapping = closing(result, lambda part: (), result._advice())
    repair = result._plan.options.repair
    changes = (
        [] if repair is None else [Section("The repair", [line.strip() for line in str(repair).splitlines()[:60]])]
    )
    is_alarm = bool(counts[0] or names[0] in winners)
    return Page(verdict, is_alarm, f"{result._title()}. {extent(result)}.", [found, unjudged], [*changes, mapping])
