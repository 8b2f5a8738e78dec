"""The plan and the fleets that all the parts of an update would have had together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from .._core import InputError
from .._panel.features import Labels
from .._panel.horizons import Schedule
from .._schema.mapping import ColumnMap
from ..features import Feature
from .fleet.calendar import Fleets, all_dates
from .plan import AnyPlan, Plan


class Outlook(NamedTuple):
    """What the parts must agree on, as one of them sees it. Its fleets are numbered as in its own `fleet_keys`."""

    plan: AnyPlan
    fleet_keys: pl.DataFrame
    #: See `dates_in`.
    dates: pl.DataFrame | None


def agreed_plan(plans: Sequence[AnyPlan], fixed: AnyPlan | None) -> AnyPlan:
    first = max(plans, key=lambda plan: (len(plan.mapping.forecasts), plan.mapping.slack or 0))
    if any(plan.time_type != first.time_type or plan.features != first.features for plan in plans):
        raise InputError("the parts of the table do not all have the same types for the time and the features")
    horizons = sorted({horizon for plan in plans for horizon in plan.horizons})
    steps = {horizon: max(plan.schedule.steps.get(horizon, 0) for plan in plans) for horizon in horizons}
    labels = all_labels(first.features, [plan.labels for plan in plans], {} if fixed is None else fixed.labels)
    mapping = _with_all_models(first.mapping, plans)
    if steps == first.schedule.steps and mapping == first.mapping:
        return replace(first, labels=labels)
    return Plan.made(first.job, mapping, Schedule(steps), first.time_type, first.features, labels)


def _with_all_models(mapping: ColumnMap, plans: Sequence[AnyPlan]) -> ColumnMap:
    """Where a column names the rivals, each part may have only some of them."""
    found = {name: own for plan in plans for name, own in plan.mapping.models.items() if name not in mapping.models}
    return replace(mapping, models={**mapping.models, **{name: found[name] for name in sorted(found, key=str)}})


def all_labels(features: Sequence[Feature], found: Sequence[Labels], earlier: Labels) -> Labels:
    """The labels that the parts have found, after the earlier ones, whose codes must not change."""
    labels = {}
    for feature in features:
        lists = [own[feature.name] for own in found]
        if feature.kind == "category":
            known = earlier.get(feature.name, [])
            labels[feature.name] = [*known, *sorted({label for own in lists for label in own}.difference(known))]
        else:
            # A number is a flag only if it is one in every part.
            labels[feature.name] = max(lists, key=lambda sides: sides[0].count("low"))
    return labels


def fleets_and_dates(fleets: Fleets, outlooks: Sequence[Outlook]) -> tuple[Fleets, pl.DataFrame | None, list[pl.Expr]]:
    """Add every part's fleets. Also return the dates of all, and what renumbers the column `fleet` of each part."""
    dates = []
    renumberings = []
    for outlook in outlooks:
        fleets, numbers = fleets.admit(outlook.fleet_keys)
        renumbered = pl.lit(pl.Series(numbers)).gather(pl.col("fleet")).alias("fleet")
        dates.append(None if outlook.dates is None else outlook.dates.with_columns(renumbered))
        renumberings.append(renumbered)
    return fleets, all_dates(dates), renumberings
