"""The report of an audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._render.page import Fault, Gauge, Page, Picture, Section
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
from ..._results.fleets import FleetResults
from .findings.table import findings_of, findings_of_series
from .fleet import fleet_verdict
from .fleet_changes import fleet_change_lines
from .job import AuditData, AuditModel
from .pictures import audit_paths, plot_of_hit_rates, plot_of_overview
from .reliability import can_show_reliability, plot_of_reliability
from .rule import AuditRule
from .scorecard import by_loss, scorecard_lines, side_by_side
from .summary import audit_advice, audit_title, the_rest
from .tables import causes_of_changes
from .wording import Finding, extent_in_words, fault_in_words, leads_of, other_causes, size_in_words, unproven_lines

_GAUGE_LEGEND = "The dot is the share seen, the bar its interval, and the black line what it should be."


def _scale(rule: AuditRule) -> str:
    """The heading of the gauges."""
    if not rule.counted:
        return ""
    return "Share of outcomes covered" if None in rule.quantiles else "Share of outcomes below the forecast"


def audit_page(data: AuditData) -> Page:
    shown = shown_models(data)
    flagged = [model for model in data.models if model.flagged.any()]
    is_shared = any(FleetResults(model).flagged() for model in data.models)
    if not flagged and is_shared:
        verdict = "Forecasts are wrong across the fleet, though no one series shows it"
    elif not flagged:
        verdict = "No evidence that the forecasts are wrong"
    elif len(data.models) == 1:
        verdict = f"Forecasts are wrong in {flagged[0].flagged.sum():,} of {len(flagged[0]):,} series"
    else:
        verdict = f"Forecasts are wrong for {len(flagged):,} of {len(data.models):,} models"
    is_alone = len(data.models) == 1
    leading = [] if is_alone else [_side_by_side([model for model, _ in shown])]
    for model, _ in shown:
        section = _what_is_wrong(model, is_alone=is_alone) if findings_of(model).height else _what_was_seen(model)
        leading.append(replace(section, is_folded=not is_alone))
    leading += change_sections(data, causes_of_changes)
    leading.append(unjudged_section(data, audit_advice(data), the_rest))
    details = [section for model, is_plotted in shown if is_plotted for section in _details(model)]
    others = [
        *(replace(section, is_folded=not is_alone) for section in details),
        mapping_section(data),
        _method(data.plan.job.options.alpha),
    ]
    return Page(verdict, bool(flagged) or is_shared, subject(data, audit_title(data)), leading, others)


def _side_by_side(models: Sequence[AuditModel]) -> Section:
    rows = []
    for model in by_loss(models):
        scores = side_by_side([model]) or [[str(model.name), "", "", "", ""]]
        name, forecast, promised, seen, loss = scores[0]
        rows.append(
            [Fault(name, loss and f"loss {loss}"), Fault(seen, f"{forecast}: {promised} promised"), _answer(model)]
        )
    note = "The lowest loss comes first. It is as observed, on each model's own rows: to test two models, compare them."
    return Section("The models side by side", (), ["Model", "Promised and seen", "What is proven"], rows, note)


def _answer(model: AuditModel) -> Fault:
    """A model's largest fault, in a few words."""
    flagged = f"{model.flagged.sum():,} of {len(model):,} series are flagged."
    for lead in leads_of(model, 1):
        return Fault(fault_in_words(lead, model.rule), flagged)
    return Fault("No fault is proven", flagged)


def _what_was_seen(model: AuditModel) -> Section:
    return Section(
        titled("What was seen", model), [*scorecard_lines(model), *unproven_lines(model), *fleet_verdict(model)]
    )


def _method(alpha: float) -> Section:
    paragraphs = [
        f"Each series was tested by betting against its forecasts. On average at most {100 * alpha:g}% of the series "
        "flagged are false alarms, and that holds whenever you choose to look.",
        f"The intervals for series hold all at once with probability {100 - 100 * alpha:g}%, as do those for whole "
        "fleets, however often you look and although the worst cases were picked for display. That makes them wide. "
        "One that still includes its target means that something is wrong, but that the size of this particular fault "
        "is not yet known.",
        "A condition is a lead, not a proven cause. No evidence is not proof that forecasts are right.",
    ]
    return Section("Method", paragraphs)


def _cells(finding: Finding, rule: AuditRule) -> list[object]:
    is_counted = finding["hit_rate"] is not None
    gauge = Gauge(finding["hit_rate"], finding["low"], finding["high"], finding["expected"]) if is_counted else ""
    return [Fault(fault_in_words(finding, rule), size_in_words(finding, rule)), gauge]


def _what_is_wrong(model: AuditModel, *, is_alone: bool) -> Section:
    leads = leads_of(model, MOST_ROWS * 2 // 3 if is_alone else MOST_ROWS // 2)
    rows = [[*_cells(lead, model.rule), extent_in_words(lead, model)] for lead in leads]
    text = [] if is_alone else [f"{model.flagged.sum():,} of {len(model):,} series are flagged."]
    text += scorecard_lines(model)
    text += other_causes(leads)
    text += fleet_verdict(model)
    text += fleet_change_lines(model)
    legend = _GAUGE_LEGEND if model.rule.counted else ""
    if more := findings_of(model).height - len(leads):
        legend += f" {more:,} more findings are smaller."
    return Section(titled("What is wrong", model), text, ["Fault", _scale(model.rule), "Where"], rows, legend)


def _details(model: AuditModel) -> Iterator[Section]:
    rows = []
    for series in model.strongest(MOST_ROWS // 2, among=model.flagged):
        since = model.when(model.reports["series"]["crossed_at"][series])
        for largest in findings_of_series(model, series).head(1).to_dicts():
            rows.append([Fault(model.label(series), f"first rejected at {since}"), *_cells(largest, model.rule)])
    if rows and model.keys.width:
        yield Section(
            titled("Series with the most evidence", model), (), ["Series", "Largest fault", _scale(model.rule)], rows
        )

    caption = "Evidence over time. A series is rejected once its line reaches the dashed boundary."
    if model.rule.features:
        caption += " The marginal line ignores the features."
    pictures = []
    if can_show_reliability(model):
        pictures.append(Picture("What was forecast, against what happened.", lambda: plot_of_reliability(model)))
    if model.rule.counted:
        pictures.append(Picture("Where the hit rate is off, with intervals.", lambda: plot_of_hit_rates(model)))
        pictures.append(Picture("Each quantile and horizon, over all series.", lambda: plot_of_overview(model)))
    pictures += pictures_of_paths(model, caption, audit_paths)
    yield Section(titled("In detail", model), pictures=pictures)
