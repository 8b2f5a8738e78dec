"""The report of an audit."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._audit import findings, fleet, summary
from .._audit.result import AuditResult
from .._audit.rule import AuditRule
from .._part import Part
from .._verdicts import Verdicts
from .page import (
    MOST_ROWS,
    Fault,
    Gauge,
    Page,
    Picture,
    Section,
    changes,
    closing,
    extent,
    paths_picture,
    shown_parts,
    titled,
)

_SCALE = "Share of outcomes below the forecast"


def page(result: AuditResult) -> Page:
    parts, alpha = shown_parts(result), result._plan.options.alpha
    flagged = [part for part in result._parts if part.flagged.any()]
    is_shared = any(Verdicts(result, part).flagged() for part in result._parts)
    if not flagged and is_shared:
        verdict = "Forecasts are wrong across the fleet, though no one series shows it"
    elif not flagged:
        verdict = "No evidence that the forecasts are wrong"
    elif len(result._parts) == 1:
        verdict = f"Forecasts are wrong in {flagged[0].flagged.sum():,} of {len(flagged[0]):,} series"
    else:
        verdict = f"Forecasts are wrong for {len(flagged):,} of {len(result._parts):,} models"
    leading = [_wrong(result, part) for part, _ in parts if result._findings(part).height]
    unjudged, mapping = closing(result, summary.the_rest, summary.advice(result))
    details = [section for part, is_plotted in parts if is_plotted for section in _details(result, part)]
    method = [
        f"Each series was tested by betting against its forecasts. On average at most {100 * alpha:g}% of the series "
        "flagged are false alarms, and that holds whenever you choose to look.",
        f"The intervals for series hold all at once with probability {100 - 100 * alpha:g}%, as do those for whole "
        "fleets, however often you look and although the worst cases were picked for display. That makes them wide. "
        "One that still includes its target means that something is wrong, but that the size of this particular fault "
        "is not yet known.",
        "A condition is a lead, not a proven cause. No evidence is not proof that forecasts are right.",
    ]
    subject = f"{summary.title(result)}. {extent(result)}."
    return Page(
        verdict,
        bool(flagged) or is_shared,
        subject,
        [*leading, *changes(result), unjudged],
        [*details, mapping, Section("Method", method)],
    )


def _cells(finding: Mapping[str, Any], rule: AuditRule) -> list[object]:
    gauge = Gauge(*(finding[name] for name in ("hit_rate", "low", "high", "quantile")))
    return [Fault(*findings.sentence(finding, rule)), gauge]


def _wrong(result: AuditResult, part: Part[AuditRule]) -> Section:
    every = result._findings(part)
    leads = findings.leads(every).head(MOST_ROWS // 2 if len(result._parts) > 1 else MOST_ROWS * 2 // 3)
    rows = [[*_cells(lead, part.rule), findings.extent(result, part, lead)] for lead in leads.iter_rows(named=True)]
    more = f" {every.height - leads.height:,} more findings are smaller or alike." * (every.height > leads.height)
    text = [f"{part.flagged.sum():,} of {len(part):,} series are flagged."] * (len(result._parts) > 1)
    text += summary.other_causes(leads.to_dicts())
    text += fleet.verdict(result, part)
    legend = "The dot is the share seen, the bar its interval, and the black line what it should be." + more
    return Section(titled("What is wrong", part), text, ["Fault", _SCALE, "Where"], rows, legend)


def _details(result: AuditResult, part: Part[AuditRule]) -> Iterator[Section]:
    rows = []
    for series in part.strongest(MOST_ROWS // 2) if part.keys.width else ():
        for fault in findings.of_series(result, part, series).head(int(part.flagged[series])).iter_rows(named=True):
            since = result._when(part.reports["series"]["crossed_at"][series])
            rows.append([Fault(part.label(series), f"first rejected at {since}"), *_cells(fault, part.rule)])
    if rows:
        yield Section(titled("Series with the most evidence", part), (), ["Series", "Largest fault", _SCALE], rows)
    paths = "Evidence over time. A series is rejected once its line reaches the dashed boundary."
    paths += " The marginal line ignores the features." * bool(part.rule.features)
    pictures = [
        Picture("Where the hit rate is off, with intervals.", lambda: result.plot_hit_rates(model=part.model)),
        Picture("Each quantile and horizon, over all series.", lambda: result.plot_overview(model=part.model)),
        *paths_picture(result, part, paths),
    ]
    yield Section(titled("In detail", part), pictures=pictures)
