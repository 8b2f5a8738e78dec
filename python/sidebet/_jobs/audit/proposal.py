"""From an audit to a repair: which forecasts, features and rows it is fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..._base.checks import listed, number
from ..._base.columns import has_fractions, is_present
from ..._base.outputs import MEAN, claims_of, quantiles_among
from ..._core import InputError
from ..._panel.horizons import Schedule
from ..._panel.pairs import PAIR
from ..._panel.table import Table
from ..._schema.keys import to_ticks
from ..._schema.mapping import ColumnMap
from ..._schema.seen import latest_moment
from ..repair.fit import Cost, fit
from ..repair.repair import Repair
from ..repair.rows import RepairedRows
from ..repair.terms import FORECAST, HORIZON
from ..rivals import NO_LEVEL
from .findings.table import faults_by_claim
from .job import AuditModel

_ROLES = "is_named outcome time series model group horizon first lag origin start censored"
_KINDS = {"category": "label", "calendar": "calendar", "number": "number"}
#: The standard errors by which a repair must help on later rows, if the audit has found a fault and if it has not.
_DOUBT_WITH_FAULT = 1.0
_DOUBT_WITHOUT = 4.0


class NothingToRepair(InputError):
    """No fixed change helps."""


def proposed_repair(model: AuditModel, frame: pl.DataFrame, cost: Sequence[float] | None) -> Repair:
    """Fit a repair of one model on a frame that has been gathered as the audit's was."""
    plan, mapping, options = model.plan, model.plan.mapping, model.plan.job.options
    money = None if cost is None else _checked(cost)
    if mapping.variable is not None:
        raise InputError("a repair is for one variable; audit each apart")
    outputs = mapping.models[model.rule_name]
    quantiles = quantiles_among(outputs)
    means = [claim.column for claim in claims_of(outputs) if claim.kind == MEAN]
    if not quantiles and not means:
        raise InputError("a repair is for quantiles, intervals or means")
    if mapping.model is not None:
        frame = frame.filter(frame[mapping.model].cast(pl.String) == model.name)
    frame = frame.filter(is_present(frame[mapping.outcome]))
    if frame.is_empty():
        raise InputError("the table has no outcomes to fit a repair on")

    faults = faults_by_claim(model)
    own = replace(mapping, models={None: quantiles or {NO_LEVEL: means[0]}})
    last_given = to_ticks(frame[mapping.time]).max()
    last_audited = model.reports["series"]["last"]
    seen = plan.times(np.array([last_given, *last_audited]))
    settling = {"exclude": options.exclude, "missing": "zero" if options.missing == "zero" else None}
    of_the_past = [one.name for one in plan.features if one.kind not in (*_KINDS, "forecast", PAIR)]
    blank = Repair(
        terms=[],
        last_time=latest_moment(seen.drop_nulls()),
        forecasts=own.models[None],
        model=model.name,
        is_mean=not quantiles,
        columns={role: getattr(mapping, role) for role in _ROLES.split()} | settling,
        resolution=options.resolution or _whole(frame, own) if quantiles else None,
        unused=sorted(set(faults["feature"]).intersection(of_the_past)),
    )
    blank = replace(blank, features=_features(model), leads=_horizons(blank, frame, own))
    repair = fit(blank, frame, own, money, _DOUBT_WITH_FAULT if faults.height else _DOUBT_WITHOUT)
    if repair is None or not repair.terms:
        raise NothingToRepair(_why_nothing(model, blank, has_faults=faults.height > 0))
    return repair


def _checked(cost: Sequence[float]) -> Cost:
    costs = [number("each of cost", one) for one in listed("cost", cost)]
    if len(costs) != 2 or min(costs) <= 0:
        raise InputError(f"cost must be what a unit too few and a unit too many cost, such as (9, 1), got {cost!r}")
    return costs[0], costs[1]


def _why_nothing(model: AuditModel, blank: Repair, *, has_faults: bool) -> str:
    if not has_faults:
        whose = f" for {model.name}" if model.name else ""
        return (
            f"there is nothing to repair: the audit has no findings{whose}, and no change clearly helps on later rows"
        )
    reason = f": what the audit found is along {list(blank.unused)}, which depend on past outcomes" * bool(blank.unused)
    return f"no fixed change to the forecasts helps on the later part of the rows{reason}"


def _features(model: AuditModel) -> dict[str, str]:
    """The kind of each of the audit's features that a row has by itself, and of those that every table has."""
    plan = model.plan
    always = {FORECAST: "forecast", HORIZON: "horizon"}
    if plan.time_type in (pl.Date, pl.Datetime):
        always["weekday"] = "calendar"
    return always | {
        one.name: "flag" if one.kind == "number" and plan.labels[one.name][0] != "low" else _KINDS[one.kind]
        for one in plan.features
        if one.kind in _KINDS
    }


def _whole(frame: pl.DataFrame, mapping: ColumnMap) -> float | None:
    """1 if outcomes and forecasts are all whole numbers."""
    return None if any(has_fractions(frame[name]) for name in (mapping.outcome, *mapping.forecasts)) else 1.0


def _horizons(blank: Repair, frame: pl.DataFrame, mapping: ColumnMap) -> dict[int, float]:
    """The usual lead of each horizon, if there are several."""
    table = Table.of(frame, mapping.keys)
    table = Schedule.of(table, mapping.outcome, None)[1]
    if table.horizon is None:
        return {}
    ahead = RepairedRows(blank, table.frame, mapping).leads
    leads = pl.DataFrame({"name": table.horizon.column.cast(pl.Int64), "lead": ahead})
    return dict(leads.group_by("name").agg(pl.median("lead")).sort("name").rows())
