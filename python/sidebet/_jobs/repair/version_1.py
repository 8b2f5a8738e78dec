"""Repairs as release 0.3.0 saved them, in JSON or in a monitor's options, in today's terms."""

from collections.abc import Mapping, Sequence
from typing import Any

from .terms import HORIZON, Condition, Term


def upgraded(entries: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a repair, given the old ones. Each old term is a mapping."""
    fields = {name: value for name, value in entries.items() if name != "cohorts"}
    fields["terms"] = [_term(term, entries["cohorts"], entries["leads"]) for term in entries["terms"]]
    if entries["leads"]:
        fields["features"] = {**entries["features"], HORIZON: "horizon"}
    return fields


def _term(old: Mapping[str, Any], cohorts: Sequence[Sequence[str]], leads: Mapping[int, float]) -> Term:
    """A term had one feature and one horizon at most, and might be confined to a group or to a cohort of series."""
    conditions = [] if old["condition"] is None else [Condition(feature=old["feature"], label=old["condition"])]
    if old["horizon"] is not None and len(leads) > 1:
        conditions.append(_nearest_to(leads[old["horizon"]], list(leads.values())))
    owners: dict[str, Any] = {"size": old["size"]}
    if old["cohort"] is not None:
        owners = {"per": "series", "sizes": dict.fromkeys(cohorts[old["cohort"]], old["size"])}
    elif old["group"] is not None:
        owners = {"per": "group", "sizes": {old["group"]: old["size"]}}
    slope = old["feature"] if old["condition"] is None else None
    return Term(quantile=old["quantile"], unit=old["unit"], conditions=conditions, slope=slope, **owners)


def _nearest_to(lead: float, leads: Sequence[float]) -> Condition:
    above = max(((lead + other) / 2 for other in leads if other < lead), default=None)
    up_to = min(((lead + other) / 2 for other in leads if other > lead), default=None)
    return Condition(feature=HORIZON, above=above, up_to=up_to)
