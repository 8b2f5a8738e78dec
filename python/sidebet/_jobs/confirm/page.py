"""The report of a confirmation."""

import numpy as np

from ..._render.page import Page, Section
from ..._render.sections import (
    MOST_ROWS,
    change_sections,
    mapping_section,
    pictures_of_paths,
    shown_models,
    subject,
    titled,
    unjudged_section,
)
from ..._results.paths import Paths, traced
from .job import ConfirmData, ConfirmModel
from .summary import confirm_advice, confirm_title, confirm_verdict
from .tables import DECISIONS, REFUTED, causes_of_changes, decisions

_COLUMNS = "Series", "Decision", "Confirmed at", "Refuted at", "Rows"
_PATHS = "Evidence for the correction over time. It is confirmed once a line reaches the upper boundary."


def confirm_paths(model: ConfirmModel, series: int) -> Paths:
    times, log_e = traced(model, series, "series")
    # A mixture, or a test with overlap, is refuted on other accounts than the one whose path is shown.
    is_plain = len(model.plan.job.predictives.components) == 1 and model.rule.steps == [1]
    return Paths(times, {"evidence": log_e[:, 0]}, has_lower_boundary=is_plain and model.rule.core.can_refute())


def confirm_page(data: ConfirmData) -> Page:
    total = sum(map(len, data.models))
    flagged = sum(model.flagged.sum() for model in data.models)
    refuted = sum(np.sum(decisions(model.reports["series"]) == REFUTED) for model in data.models)
    if flagged:
        verdict = f"The correction is confirmed in {flagged:,} of {total:,} series"
    elif refuted:
        verdict = f"The correction is refuted in {refuted:,} of {total:,} series"
    else:
        verdict = "No series is flagged"
    leading = [_what_was_found(model, is_plotted=is_plotted) for model, is_plotted in shown_models(data)]
    leading += change_sections(data, causes_of_changes)
    leading.append(unjudged_section(data, confirm_advice(data)))
    return Page(verdict, bool(flagged), subject(data, confirm_title(data)), leading, [mapping_section(data)])


def _what_was_found(model: ConfirmModel, *, is_plotted: bool) -> Section:
    chosen = model.strongest(MOST_ROWS)
    reports = model.reports["series"][chosen]
    rows = []
    for series, report, decision in zip(chosen, reports, decisions(reports), strict=True):
        times = model.when(report["crossed_at"]), model.when(report["refuted_at"])
        rows.append([model.label(series), DECISIONS[decision], *times, f"{report['n']:,}"])
    footnote = "These are the series with the most evidence for it." if len(model) > MOST_ROWS else ""
    pictures = pictures_of_paths(model, _PATHS, confirm_paths) if is_plotted else []
    text = [line.strip() for line in confirm_verdict(model)]
    return Section(titled("What was found", model), text, _COLUMNS, rows, footnote, pictures)
