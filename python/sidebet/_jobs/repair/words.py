"""A repair as a planner would say it."""

from collections.abc import Iterator

from ..._base.words import amount, first_few, forecast_name, plural
from .terms import Condition, RepairTerms, Term, scale_name

_MOST_SHOWN = 10
_MOST_OWNERS = 4


def repair_lines(repair: RepairTerms) -> Iterator[str]:
    last = str(repair.last_time).removesuffix("T00:00:00")
    yield f"Repair of {repair.model or 'the forecasts'}, from outcomes up to {last}"
    yield from _validation(repair)
    largest = sorted(repair.terms, key=lambda term: (term.saving is None, -(term.saving or 0)))
    for term in largest[:_MOST_SHOWN]:
        yield f"  {_sentence(repair, term)}" + ("" if term.saving is None else f" (saves {amount(term.saving, 2)})")
    if len(largest) > _MOST_SHOWN:
        yield f"  and {len(largest) - _MOST_SHOWN:,} more, in `terms`"
    if repair.unused:
        yield f"Not repaired: {first_few(repair.unused)}. To repair along past outcomes, add them as a column."


def _validation(repair: RepairTerms) -> Iterator[str]:
    if (found := repair.validation) is None:
        return
    what = "the mean loss" if found.ordered is None else f"the cost of ordering {_name(repair, found.ordered)}"
    change = f"from {amount(found.before)} to {amount(found.after)}"
    yield f"Fitted without the latest {plural(found.rows, 'row')}, it cut {what} there {change}."


def _name(repair: RepairTerms, level: float) -> str:
    return repair.forecasts[level] if repair.is_mean else forecast_name(level, repair.forecasts[level])


def _sentence(repair: RepairTerms, term: Term) -> str:
    name = _name(repair, term.quantile)
    words = [_change(term, name) if term.per is None else f"adjust {name}"]
    if term.slope is not None:
        kind = repair.features[term.slope]
        step = repair.scales[scale_name(term.slope, kind, term.quantile)].step
        words.append(f"for each {step:g} that {'it' if kind == 'forecast' else term.slope} is above its usual level")
    if term.conditions:
        # Such as "on Mondays when promo is true", or "when promo is true and price is above 5".
        phrases = [_condition(repair, one) for one in term.conditions]
        clauses = [phrase.removeprefix("when ") for phrase in phrases if phrase.startswith("when ")]
        words += [phrase for phrase in phrases if not phrase.startswith("when ")]
        words += [f"when {' and '.join(clauses)}"] if clauses else []
    if term.per is not None:
        words.append(_own_sizes(repair, term))
    return " ".join(words)


def _size(term: Term, size: float) -> str:
    return amount(size, 2) if term.unit == "amount" else f"{amount(100 * size, 2)}%"


def _change(term: Term, name: str) -> str:
    size = _size(term, abs(term.size))
    if term.unit == "excess":
        return f"move {name} {size} {'further from' if term.size > 0 else 'of the way to'} its usual level"
    whole = {"gap": " of the interval's width", "usual": " of its series' usual size"}
    return f"{'raise' if term.size > 0 else 'lower'} {name} by {size}{whole.get(term.unit, '')}"


def _own_sizes(repair: RepairTerms, term: Term) -> str:
    largest = sorted(term.sizes.items(), key=lambda pair: -abs(pair[1]))[:_MOST_OWNERS]
    listed = [f"{key.replace(chr(0x1F), '/')}: {'+' * (size > 0)}{_size(term, size)}" for key, size in largest]
    more = ", ..." * (len(term.sizes) > _MOST_OWNERS)
    owners = (
        f"{len(term.sizes):,} series"
        if term.per == "series"
        else f"{plural(len(term.sizes), 'group')} of {repair.columns['group']}"
    )
    return f"in {owners} ({', '.join(listed)}{more})"


def _condition(repair: RepairTerms, condition: Condition) -> str:
    feature, kind = condition.feature, repair.features[condition.feature]
    if kind == "calendar" and feature == "weekday":
        return f"on {condition.label}s"
    if condition.label is not None:
        return f"when {feature} is {condition.label}"
    if kind == "horizon":
        names = [name for name, lead in repair.leads.items() if _is_within(lead, condition)] or [0]
        return f"at horizon {names[0]}" if len(names) == 1 else f"at horizons {min(names)} to {max(names)}"
    ends = [(is_above, end) for is_above, end in ((True, condition.above), (False, condition.up_to)) if end is not None]
    if kind == "forecast":
        return "when it is " + " and ".join(_beside_usual(end, is_above=is_above) for is_above, end in ends)
    return f"when {feature} is " + " and ".join(f"{'above' if up else 'at most'} {end:,.10g}" for up, end in ends)


def _beside_usual(share: float, *, is_above: bool) -> str:
    if not share:
        return "above usual" if is_above else "not above usual"
    return f"{'above' if is_above else 'at most'} {100 * (1 + share):g}% of usual"


def _is_within(value: float, band: Condition) -> bool:
    return (band.above is None or band.above < value) and (band.up_to is None or value <= band.up_to)
