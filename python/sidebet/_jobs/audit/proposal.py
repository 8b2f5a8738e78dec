"""From an audit's findings to a repair: which series and features it is fitted on."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..._base.columns import has_fractions, is_present, key_texts, plain_text
from ..._base.outputs import quantiles_among
from ..._core import InputError
from ..._panel.horizons import Schedule
from ..._panel.table import Table
from ..._results.fleets import FleetResults
from ..._schema.keys import to_ticks
from ..._schema.mapping import ColumnMap
from ..._schema.seen import latest_moment
from ..repair.fit import Lead, fit
from ..repair.repair import Repair
from ..repair.rows import RepairedRows
from .findings.table import faults_by_claim, faults_of_flagged
from .job import AuditModel
from .rule import MARGINAL

#: The most sets of series that get terms of their own.
_MOST_COHORTS = 8
_ROLES = "is_named outcome time series model group horizon first lag origin start censored"
_KINDS = {"category": "label", "calendar": "calendar", "number": "number", "forecast": "forecast"}


def proposed_repair(model: AuditModel, frame: pl.DataFrame) -> Repair:
    """Fit a repair of one model on a frame that has been gathered as the audit's was."""
    plan = model.plan
    mapping = plan.mapping
    options = plan.job.options
    if mapping.variable is not None:
        raise InputError("a repair is for one variable; audit each apart")
    quantiles = quantiles_among(mapping.models[model.rule_name])
    if not quantiles:
        raise InputError("a repair is for quantiles or intervals")
    found = FleetResults(model).with_group(faults_by_claim(model).drop_nulls("hit_rate"))
    if found.is_empty():
        whose = f" for {model.name}" if model.name else ""
        raise InputError(f"there is nothing to repair: the audit has no findings{whose}")
    if mapping.model is not None:
        frame = frame.filter(frame[mapping.model].cast(pl.String) == model.name)
    frame = frame.filter(is_present(frame[mapping.outcome]))
    if frame.is_empty():
        raise InputError("the table has no outcomes to fit a repair on")

    kinds = {
        one.name: "flag" if one.kind == "number" and plan.labels[one.name][0] != "low" else _KINDS[one.kind]
        for one in plan.features
        if one.kind in _KINDS
    }
    seen = plan.times(np.array([to_ticks(frame[mapping.time]).max(), *model.reports["series"]["last"]]))
    leads, cohorts = _leads(model, found, list(kinds))
    own = replace(mapping, models={None: quantiles})
    settling = {"exclude": options.exclude, "missing": "zero" if options.missing == "zero" else None}
    blank = Repair(
        terms=[],
        last_time=latest_moment(seen.drop_nulls()),
        forecasts=own.models[None],
        model=model.name,
        columns={role: getattr(mapping, role) for role in _ROLES.split()} | settling,
        features=kinds,
        cohorts=cohorts,
        resolution=options.resolution or _whole(frame, own),
        unused=sorted(set(found["feature"]).difference(kinds, [MARGINAL])),
    )
    repair = fit(replace(blank, leads=_horizons(blank, frame, own)), frame, own, leads)
    if not repair.terms:
        reason = (
            f"is along {list(blank.unused)}, which depend on past outcomes or are pairs"
            if blank.unused
            else "is too slight"
        )
        raise InputError(f"no fixed change to the forecasts helps: what the audit found {reason}")
    return repair


def _leads(model: AuditModel, found: pl.DataFrame, usable: list[str]) -> tuple[list[Lead], list[list[str]]]:
    """The faults of a few series and those of whole fleets, and the keys of each such few."""
    fleets = FleetResults(model)
    name = model.plan.mapping.group
    groups = pl.Series([None] * len(model), dtype=pl.String) if name is None else _texts(fleets.names(fleets.members))
    series = pl.DataFrame({"group": groups, "key": key_texts(model.keys, model.keys.columns, len(model))})
    found = found.with_columns(group=pl.lit(None, pl.String) if name is None else _texts(found[name]))
    found = found.join(series.group_by("group").len(), "group", nulls_equal=True, maintain_order="left")
    is_local = (pl.col("scope") == "series") & (2 * pl.col("series") <= pl.col("len"))
    fault = ["group", "feature", "condition", "direction"]
    faults = faults_of_flagged(model)
    faults = faults.hstack(series[faults["member"]])
    leads: list[Lead] = []
    cohorts: list[list[str]] = []
    for row in found.filter(is_local)[fault].unique(maintain_order=True).head(_MOST_COHORTS).iter_slices(1):
        # A series is in one cohort at most, which has all its faults, so that none is repaired twice.
        own = faults.join(faults.join(row, fault, "semi", nulls_equal=True), "key", "semi")
        if own.height:
            leads.append(Lead(None, len(cohorts), [one for one in usable if one in own["feature"]]))
            cohorts.append(own["key"].unique().sort().to_list())
            faults = faults.join(own, "key", "anti")
    for (group,), own in found.filter(~is_local).group_by("group", maintain_order=True):
        leads.append(Lead(group, None, [one for one in usable if one in own["feature"]]))
    return leads, cohorts


def _texts(groups: pl.Series) -> pl.Series:
    return plain_text(groups).fill_null("")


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
