"""From an audit's findings to a repair: which series and features it is fitted on."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from .. import _tables
from .._core import InputError
from .._layouts import ColumnMap
from .._part import Part
from .._repair import Repair
from .._repair.fit import Lead, fit
from .._repair.terms import Rows
from .._verdicts import Verdicts
from . import findings
from .rule import MARGINAL, AuditRule

if TYPE_CHECKING:
    from .result import AuditResult

#: The most sets of series that get terms of their own.
_MOST_COHORTS = 8
_ROLES = "is_named outcome time series model group horizon first lag origin start censored"
_KINDS = {"category": "label", "calendar": "calendar", "number": "number", "forecast": "forecast"}


def propose(result: "AuditResult", part: Part[AuditRule], frame: pl.DataFrame) -> Repair:
    plan, mapping = result._plan, result.mapping
    if mapping.variable is not None:
        raise InputError("a repair is for one variable; audit each apart")
    if (found := result._findings(part)).is_empty():
        raise InputError(
            f"there is nothing to repair: the audit has no findings{f' for {part.model}' * bool(part.model)}"
        )
    if mapping.model is not None:
        frame = frame.filter(frame[mapping.model].cast(pl.String) == part.model)
    if (frame := frame.filter(_tables.known(frame[mapping.outcome]))).is_empty():
        raise InputError("the table has no outcomes to fit a repair on")
    kinds = {
        one.name: "flag" if one.kind == "number" and plan.labels[one.name][0] != "low" else _KINDS[one.kind]
        for one in plan.features
        if one.kind in _KINDS
    }
    seen = result._times("", np.array([_tables.ticks(frame[mapping.time]).max(), *part.reports["series"]["last"]]))
    leads, cohorts = _leads(result, part, found, list(kinds))
    own = replace(mapping, models={None: mapping.models[part.slot]})
    settling = {"exclude": plan.options.exclude, "missing": "zero" if plan.options.missing == "zero" else None}
    blank = Repair(
        terms=[],
        last_time=_tables.last_time(seen.drop_nulls()),
        forecasts=own.models[None],
        model=part.model,
        columns={role: getattr(mapping, role) for role in _ROLES.split()} | settling,
        features=kinds,
        cohorts=cohorts,
        resolution=plan.options.resolution or _whole(frame, own),
        unused=sorted(set(found["feature"]).difference(kinds, [MARGINAL])),
    )
    repair = fit(replace(blank, leads=_horizons(result, blank, frame, own)), frame, own, leads)
    if not repair.terms:
        reason = f"is along {list(blank.unused)}, which depend on past outcomes" if blank.unused else "is too slight"
        raise InputError(f"no fixed change to the forecasts helps: what the audit found {reason}")
    return repair


def _leads(
    result: "AuditResult", part: Part[AuditRule], found: pl.DataFrame, usable: list[str]
) -> tuple[list[Lead], list[list[str]]]:
    """The faults of a few series and those of whole fleets, and the keys of each such few."""
    fleets, name = Verdicts(result, part), result.mapping.group
    groups = pl.Series([None] * len(part), dtype=pl.String) if name is None else _texts(fleets.names(fleets.members))
    series = pl.DataFrame({"group": groups, "key": _tables.key_texts(part.keys, part.keys.columns, len(part))})
    found = found.with_columns(group=pl.lit(None, pl.String) if name is None else _texts(found[name]))
    found = found.join(series.group_by("group").len(), "group", nulls_equal=True, maintain_order="left")
    is_local = (pl.col("scope") == "series") & (2 * pl.col("series") <= pl.col("len"))
    fault = ["group", "feature", "condition", "direction"]
    faults = findings.of_flagged(result, part)
    faults = faults.hstack(series[faults["member"]])
    leads, cohorts = list[Lead](), list[list[str]]()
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
    return _tables.plain_text(groups).fill_null("")


def _whole(frame: pl.DataFrame, mapping: ColumnMap) -> float | None:
    """1 if outcomes and forecasts are all whole numbers."""
    return None if any(_tables.has_fractions(frame[name]) for name in (mapping.outcome, *mapping.forecasts)) else 1.0


def _horizons(result: "AuditResult", blank: Repair, frame: pl.DataFrame, mapping: ColumnMap) -> dict[int, float]:
    """The usual lead of each horizon, if there are several."""
    table = _tables.Table.of(frame, result.mapping.keys)
    table = _tables.Schedule.of(table, result.mapping.outcome, None)[1]
    if table.horizon is None:
        return {}
    ahead = Rows(blank, table.frame, mapping).leads
    leads = pl.DataFrame({"name": table.horizon.column.cast(pl.Int64), "lead": ahead})
    return dict(leads.group_by("name").agg(pl.median("lead")).sort("name").rows())
