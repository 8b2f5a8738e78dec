"""How a later table is read for a repair: as its audit's was, unless the options say otherwise."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..._base.checks import column_name
from ..._read.cells import Kind
from ..._read.input import RUN
from ..._schema.request import ColumnRequest
from ..._schema.rivals import RivalsRequest
from ..quantile_options import QuantileOptions, quantile_request
from .terms import RepairTerms

_ROLES = "outcome", "time", "series", "model", "lag", "censored", "missing", "exclude", "group"
_READ_AS: Mapping[str, Kind] = {"flag": "number", "number": "number", "label": "label"}


def with_roles_of[Q: QuantileOptions](repair: RepairTerms, options: Q) -> Q:
    """Fill in the options that were not given from the repair's audit."""
    roles: dict[str, Any] = {role: repair.columns.get(role) for role in _ROLES if getattr(options, role) is None}
    if options.horizon is None and options.origin is None and not options.runs:
        roles["horizon"] = repair.columns.get("horizon")
        roles["origin"] = repair.columns.get("origin")
        roles["runs"] = repair.columns.get("start") == RUN
    return replace(options, **roles)


def repair_request(
    repair: RepairTerms, options: QuantileOptions, level: float | None = None, reserved: Collection[str] = ()
) -> ColumnRequest:
    """Ask for the forecasts that a repair changes, and for all that its terms depend on."""
    forecasts = RivalsRequest(
        models=[repair.model] if repair.model else None,
        quantiles=list(repair.forecasts),  # Keeping the quantiles in order needs them all.
        level=level,
        columns={None if options.model else repair.model: repair.forecasts},
        model=options.model,
    )
    request = quantile_request(options, forecasts, is_named=bool(repair.columns.get("is_named")), reserved=reserved)

    roles: dict[str, Kind] = {"group": "label", "exclude": "flag"}
    named = {column_name(role, name): kind for role, kind in roles.items() if (name := repair.columns.get(role))}
    features = {name: _READ_AS[kind] for name, kind in repair.features.items() if kind in _READ_AS}
    request = replace(request, others={**request.others, **named, **features}, has_rivals=True)
    if options.horizon == repair.columns.get("horizon") and options.origin is None:
        return replace(request, first=repair.columns.get("first", 1), start=repair.columns.get("start"))
    return request
