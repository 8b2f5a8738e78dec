"""The report of a comparison."""

import numpy as np

from ..._base.words import amount, plainly
from ..._render.page import Page, Section
from ..._render.sections import MOST_ROWS, mapping_section, pictures_of_paths, subject, unjudged_section
from ..._results.fleets import FleetResults
from ..._results.paths import Paths, traced
from .job import CompareData, CompareModel
from .summary import answer, compare_advice, compare_title, details, rival_names
from .tables import flagged_sides, fleet_table, series_table
from .usually import ROLES, periods_by_fleet

_PATHS = "Evidence that each has the lower expected loss. That is shown once its line reaches the dashed threshold."
_MOST_LINES_OF_A_REPAIR = 60


def compare_paths(model: CompareModel, series: int) -> Paths:
    times, log_e = traced(model, series, "series", "champion")
    return Paths(times, {f"for {name}": path for name, path in zip(rival_names(model), log_e.T, strict=True)})


def compare_page(data: CompareData) -> Page:
    (model,) = data.models
    names = rival_names(model)
    fleets = FleetResults(model)
    counts = [int(side.sum()) for side in flagged_sides(model)]
    winners = [name for side, name in enumerate(names) if fleets.flagged(side)]
    usually = model.cached("fleet", fleet_table)["usually"].item() if len(periods_by_fleet(model)) == 1 else None
    if len(winners) == 1 and data.mapping.group is None:
        verdict = f"Over all series, {winners[0]} is better"
    elif usually is not None:
        verdict = f"In most periods, {names[ROLES.index(usually)]} is better"
    elif any(counts):
        verdict = f"In {max(counts):,} of {len(model):,} series, {names[int(np.argmax(counts))]} is better"
    else:
        verdict = "No evidence that either forecaster is better in any one series"
    others = [mapping_section(data)]
    if (repair := data.plan.job.repair) is not None:
        lines = str(repair).splitlines()[:_MOST_LINES_OF_A_REPAIR]
        others.insert(0, Section("The repair", [line.strip() for line in lines]))
    leading = [_what_was_found(model), unjudged_section(data, compare_advice(model))]
    is_alarm = bool(counts[0] or names[0] in winners)
    return Page(verdict, is_alarm, subject(data, compare_title(model)), leading, others, list(answer(model)))


def _what_was_found(model: CompareModel) -> Section:
    names = rival_names(model)
    table = model.cached("series", series_table)
    strength = np.maximum(table["log_e"].to_numpy(), table["champion_log_e"].to_numpy())
    rows = []
    for row in table[np.argsort(-strength, kind="stable")[:MOST_ROWS]].iter_rows(named=True):
        key = ", ".join(f"{name} {row[name]}" for name in model.keys.columns) or "the series"
        sides = {"challenger": (names[0], row["rejected_at"]), "champion": (names[1], row["champion_preferred_at"])}
        usual = {role: (f"usually {name}", row["usually_at"]) for role, name in zip(ROLES, names, strict=True)}
        better, since = sides.get(row["preferred"]) or usual.get(row["usually"], ("no evidence", None))
        losses = ("" if row[loss] is None else amount(row[loss]) for loss in ("challenger_loss", "champion_loss"))
        rows.append([key, better, plainly(since), *losses, f"{row['n']:,}"])
    columns = "Series", "Better", "First shown at", *(f"Loss of {name}" for name in names), "Rows"
    footnote = "These are the series with the most evidence either way." if len(model) > MOST_ROWS else ""
    pictures = pictures_of_paths(model, _PATHS, compare_paths)
    return Section("What was found", list(details(model)), columns, rows, footnote, pictures)
