"""The report of a confirmation."""

import numpy as np

from .._confirm.result import DECISIONS, ConfirmResult, decisions
from .page import MOST_ROWS, Page, Section, changes, closing, extent, paths_picture, shown_parts, titled

_COLUMNS = "Series", "Decision", "Confirmed at", "Refuted at", "Rows"
_PATHS = "Evidence for the correction over time. It is confirmed once a line reaches the upper boundary."


def page(result: ConfirmResult) -> Page:
    leading = []
    for part, is_plotted in shown_parts(result):
        series, chosen = part.reports["series"], part.strongest(MOST_ROWS)
        rows = [
            [
                part.label(at),
                DECISIONS[decision],
                result._when(one["crossed_at"]),
                result._when(one["refuted_at"]),
                f"{one['n']:,}",
            ]
            for at, one, decision in zip(chosen, series[chosen], decisions(series[chosen]), strict=True)
        ]
        footnote = "These are the series with the most evidence for it." * (len(part) > MOST_ROWS)
        pictures = paths_picture(result, part, _PATHS) if is_plotted else []
        text = [line.strip() for line in result._verdict(part)]
        leading.append(Section(titled("What was found", part), text, _COLUMNS, rows, footnote, pictures))
    flagged, total = sum(part.flagged.sum() for part in result._parts), sum(map(len, result._parts))
    refuted = sum(np.sum(decisions(part.reports["series"]) == 1) for part in result._parts)
    if flagged:
        verdict = f"The correction is confirmed in {flagged:,} of {total:,} series"
    else:
        verdict = f"The correction is refuted in {refuted:,} of {total:,} series" if refuted else "No series is flagged"
    unjudged, mapping = closing(result, lambda part: (), result._advice())
    return Page(
        verdict,
        bool(flagged),
        f"{result._title()}. {extent(result)}.",
        [*leading, *changes(result), unjudged],
        [mapping],
    )
