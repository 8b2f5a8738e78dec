"""The report of an audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._base.outputs import INTERVAL
from ..._base.words import more_of, plural
from ..._render.page import Fault, Gauge, Page, Picture, Section
from ..._render.sections import (
    MOST_MODELS,
    MOST_PLOTTED,
    MOST_ROWS,
    change_sections,
    mapping_section,
    pictured_series,
    pictures_of_paths,
    subject,
    unjudged_section,
)
from ..._results.fleets import FleetResults
from .coverage import plot_of_calibration, plot_of_coverage, plot_of_forecasts
from .findings.table import findings_of, findings_of_series
from .fleet import fleet_verdict
from .fleet_changes import fleet_change_lines
from .job import AuditData, AuditModel
from .pictures import audit_paths, plot_of_hit_rates
from .reliability import can_show_reliability, plot_of_reliability
from .rule import AuditRule
from .scorecard import are_comparable, by_loss, leading_scores, scorecard_lines, side_by_side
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
    models = by_loss(data.models)
    alpha = data.plan.job.options.alpha
    if len(models) == 1:
        verdict, answer = _verdict_on_one(models[0]), list(scorecard_lines(models[0]))
        leading = [_what_is_wrong(models[0], MOST_ROWS * 2 // 3)]
        unjudged = unjudged_section(data, audit_advice(data), the_rest)
        details = [
            *_worst_series(models[0]),
            Section("In detail", pictures=[*_of_coverage(models), *_of_one(models[0])]),
        ]
    else:
        verdict, answer = _verdict_on_many(models), list(_answer_on_best(models))
        leading = [_side_by_side(models[:MOST_MODELS]), _model_by_model(models[:MOST_MODELS])]
        unjudged = replace(unjudged_section(data, audit_advice(data)), is_folded=True)
        details = []
    is_alarm = any(map(_is_wrong, models))
    if is_alarm and len(models) == 1:
        answer.append(_how_sure(models[0]))
    if is_alarm:
        answer.append(
            f"Proven means beyond chance: right forecasts fail such a test {100 * alpha:g}% of the time at most."
        )
    leading += [*change_sections(data, causes_of_changes), unjudged]
    others = [*details, *(replace(section, is_folded=True) for section in (mapping_section(data), _method(alpha)))]
    return Page(verdict, is_alarm, subject(data, audit_title(data)), leading, others, answer)


def _is_wrong(model: AuditModel) -> bool:
    return bool(model.flagged.any()) or _is_wrong_overall(model)


def _is_wrong_overall(model: AuditModel) -> bool:
    return bool(FleetResults(model).flagged()) or "fleet" in findings_of(model)["scope"]


def _has_passed(model: AuditModel) -> bool:
    """Whether its largest fault is over."""
    return any(lead["until"] is not None for lead in leads_of(model, 1))


def _verdict_on_one(model: AuditModel) -> str:
    if model.flagged.any():
        return f"Forecasts are wrong in {model.flagged.sum():,} of {len(model):,} series"
    if _is_wrong(model):
        return (
            f"Forecasts {'were' if _has_passed(model) else 'are'} wrong across the fleet, though no one series shows it"
        )
    return "No evidence that the forecasts are wrong"


def _verdict_on_many(models: Sequence[AuditModel]) -> str:
    if are_comparable(models):
        when = "were wrong for a time" if _has_passed(models[0]) else "are wrong"
        fault = f"but its forecasts {when}" if _is_wrong(models[0]) else "and no proven fault"
        return f"{models[0].name} has the lowest loss of {len(models):,} models, {fault}"
    wrong = sum(map(_is_wrong, models))
    if wrong:
        return f"Forecasts are wrong for {wrong:,} of {len(models):,} models"
    return "No evidence that the forecasts are wrong"


def _answer_on_best(models: Sequence[AuditModel]) -> Iterator[str]:
    if are_comparable(models):
        best = models[0]
        for lead in leads_of(best, 1):
            yield f"{_sentence(lead, best.rule)}: {size_in_words(lead, best.rule)}. {_how_sure(best)}"
        yield from unproven_lines(best)


def _how_sure(model: AuditModel) -> str:
    flagged = f"{model.flagged.sum():,} of {len(model):,} series"
    if not _is_wrong_overall(model):
        return f"Faults are proven in {flagged}." if model.flagged.any() else ""
    return "Faults are proven overall" + (f", and in {flagged}." if model.flagged.any() else ".")


def _sentence(finding: Finding, rule: AuditRule) -> str:
    """A column's name keeps its case."""
    words = fault_in_words(finding, rule)
    return words if finding["quantile"] is not None or not words.startswith("the ") else f"T{words[1:]}"


def _seen(model: AuditModel) -> list[Fault]:
    """A model's name and loss, and what its leading forecast promised."""
    for name, forecast, promised, seen, loss in side_by_side([model]):
        is_interval = leading_scores(model)[0].kind == INTERVAL
        coverage = Fault(f"{seen} covered", f"by the {forecast}")
        return [
            Fault(name, loss and f"loss {loss}"),
            coverage if is_interval else Fault(f"{seen} seen", f"for {promised} from {forecast}"),
        ]
    return [Fault(str(model.name), ""), Fault("No outcome yet", "")]


def _side_by_side(models: Sequence[AuditModel]) -> Section:
    rows = []
    for model in models:
        faults = [_sentence(lead, model.rule) for lead in leads_of(model, 1)] or ["No fault is proven"]
        rows.append([*_seen(model), Fault(f"{faults[0]}.", _how_sure(model))])
    note = "A lower loss is better. Each is that of the forecast shown, and is no test. To test models, rank them."
    if not are_comparable(models):
        note = "The models were scored on different rows or forecasts, so their losses cannot be compared."
    columns = ["Model", "Seen and promised", "Largest fault"]
    return Section("The models side by side", (), columns, rows, note, list(_of_coverage(models)))


def _model_by_model(models: Sequence[AuditModel]) -> Section:
    parts = []
    for rank, model in enumerate(models):
        own = _what_is_wrong(model, MOST_ROWS // 2)
        details = [*_worst_series(model), Section("In detail", pictures=list(_of_one(model)))]
        title = f"{model.name}: {plural(findings_of(model).height, 'finding')}"
        text = [*scorecard_lines(model), *own.text, *the_rest(model)]
        parts.append(replace(own, title=title, text=text, is_folded=True, parts=details * (rank < MOST_PLOTTED)))
    return Section("Each model", parts=parts)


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
    return [Fault(_sentence(finding, rule), size_in_words(finding, rule)), gauge]


def _what_is_wrong(model: AuditModel, most: int) -> Section:
    leads = leads_of(model, most)
    text = [*other_causes(leads, model.rule), *unproven_lines(model), *fleet_verdict(model), *fleet_change_lines(model)]
    if not leads:
        return Section("What was seen", text or ["No fault is proven."])
    rows = [[*_cells(lead, model.rule), extent_in_words(lead, model)] for lead in leads]
    legend = _GAUGE_LEGEND if model.rule.counted else ""
    if more := findings_of(model).height - len(leads):
        legend += f" {more_of(more, 'finding', 'is', 'are')} smaller."
    return Section("What is wrong", text, ["Fault", _scale(model.rule), "Where"], rows, legend)


def _worst_series(model: AuditModel) -> Iterator[Section]:
    rows = []
    for series in model.strongest(MOST_ROWS // 2, among=model.flagged) if model.keys.width else ():
        since = model.when(model.reports["series"]["crossed_at"][series])
        for largest in findings_of_series(model, series).head(1).to_dicts():
            rows.append([Fault(model.label(series), f"first found wrong at {since}"), *_cells(largest, model.rule)])
    if rows:
        yield Section("Series with the most evidence", (), ["Series", "Largest fault today", _scale(model.rule)], rows)


def _of_coverage(models: Sequence[AuditModel]) -> Iterator[Picture]:
    if not all(model.rule.counted for model in models):
        return
    if len(models[0].plan.horizons) > 1:
        yield Picture("How coverage holds up further ahead.", lambda: plot_of_coverage(models))
    if any(model.rule.counted > 1 for model in models):
        yield Picture("Right forecasts lie along the dashed line.", lambda: plot_of_calibration(models))


def _of_one(model: AuditModel) -> Iterator[Picture]:
    if can_show_reliability(model):
        yield Picture("What was forecast, against what happened.", lambda: plot_of_reliability(model))
    if model.rule.counted and len(series := pictured_series(model)):
        caption = "The worst series at their worst, with the latest forecast of each outcome."
        yield Picture(caption, lambda: plot_of_forecasts(model, series))
    caption = "A series is found wrong once its evidence reaches the dashed threshold."
    if model.rule.features:
        caption += " The marginal line ignores the features."
    yield from pictures_of_paths(model, caption, audit_paths)
    if model.rule.counted:
        yield Picture("Where the share of hits is off, with intervals.", lambda: plot_of_hit_rates(model))
