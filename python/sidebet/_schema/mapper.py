"""From a request and the names in a table to the role of each column, and the roles that a column cannot have."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from .._core import InputError
from .._read.input import Input
from .actuals import lag_of_versions
from .horizon_signs import lack_of_horizon, signs_of_horizons
from .layouts.catalogue import Layout, layout_of
from .layouts.forms import Form
from .mapping import ColumnMap, Incomplete
from .outcomes_later import UNKNOWN_OUTCOME, is_plainly_without_outcomes
from .request import ColumnRequest
from .roles import lack_of_time, recognise


class Waits(Enum):
    """Whether a first table may come without its outcomes."""

    NEVER = auto()
    IF_PLAINLY_WITHOUT = auto()
    ALWAYS = auto()


def first_mapping(
    request: ColumnRequest, table: Input, actuals: Input | None, waits: Waits = Waits.NEVER
) -> tuple[ColumnMap, Form | None]:
    """The roles of a table's columns, and the form of its forecasts.

    Raises:
        Incomplete: If some role cannot be filled. It lists all that is lacking.
    """
    layout = _layout(request, table)
    lacking = []
    try:
        form = _form(request, table, layout)
    except InputError as error:
        if layout is not None and layout.refusal:
            raise
        form = None
        lacking.append(str(error))

    prefixes = list(form.prefixes) if form else []
    mapping = recognise(
        request.keys,
        table,
        actuals,
        layout,
        is_named=request.is_named,
        forecasts=form.kinds if form else (),
        prefixes=prefixes,
        inputs=request.inputs,
    )
    mapping = _with_requested_roles(request, mapping)
    if layout is not None and layout.by_variable and len(prefixes) > 1 and not mapping.variables:
        lacking.append(
            f"the table forecasts several variables, {prefixes[:20]}; pass actuals with a column for each, or choose "
            f"one with models=[{prefixes[0]!r}]"
        )
    if not mapping.time:
        lacking.append(lack_of_time(table))
    if mapping.horizon is None and mapping.keys.origin is None:
        if request.assumes_one_step:
            lacking += signs_of_horizons(request, mapping, table, is_first=True)
            mapping = replace(mapping, horizon=1)
        else:
            lacking.append(lack_of_horizon(table))
    taken = [*(form.kinds if form else ()), *request.inputs]
    if actuals is None and mapping.outcome not in table and waits is not Waits.NEVER:
        if waits is Waits.ALWAYS or is_plainly_without_outcomes(mapping, table, taken):
            mapping = replace(mapping, outcome=mapping.outcome or UNKNOWN_OUTCOME)
        elif mapping.outcome:
            table.pieces[0].need(mapping.outcome)
    if not mapping.outcome:
        cure = "pass outcome=, or the outcomes as actuals=" if actuals is None else "pass outcome="
        lacking.append(f"no column of {(actuals or table).name} was recognised as the outcome; {cure}")
    if lacking:
        raise Incomplete(mapping, lacking)

    if request.keys.lag is None and layout is not None and layout.is_hub and actuals is not None:
        mapping = replace(mapping, lag=max(mapping.lag, lag_of_versions(mapping, table, actuals)))
    is_audit = request.forecasts is not None and not request.has_rivals
    if is_audit and layout is not None and layout.is_hub and mapping.group is None:
        # Cases and deaths are forecast apart, so a fault in one says nothing of the other.
        mapping = replace(mapping, group="target" if "target" in mapping.series else None)
    return mapping, form


def later_form(request: ColumnRequest, table: Input, mapping: ColumnMap) -> Form | None:
    """The form of the forecasts in a later table, which keeps the first one's mapping."""
    form = _form(request, table, _layout(request, table))
    has_assumed_one_step = request.keys.horizon is None and mapping.horizon == 1 and mapping.keys.origin is None
    if request.assumes_one_step and has_assumed_one_step:
        for sign in signs_of_horizons(request, mapping, table, is_first=False):
            raise InputError(f"{sign}. This monitor has taken horizon 1, so that needs a new one")
    return form


def _layout(request: ColumnRequest, table: Input) -> Layout | None:
    return None if request.is_named else layout_of([name for name in table.names if name not in request.inputs])


def _form(request: ColumnRequest, table: Input, layout: Layout | None) -> Form | None:
    return None if request.forecasts is None else request.forecasts.form(table, layout, list(request.inputs))


def _with_requested_roles(request: ColumnRequest, mapping: ColumnMap) -> ColumnMap:
    """Add the roles that are never recognised."""
    return replace(
        mapping,
        model=None if request.has_rivals else mapping.model,
        group=request.group,
        weight=request.weight,
        censored=request.censored,
        first=mapping.first if request.first is None else request.first,
        start=mapping.start or request.start,
    )


def check_roles(request: ColumnRequest, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
    """Refuse a column in a role that it cannot have."""
    if mapping.group is not None and mapping.group == mapping.model:
        raise InputError(f"each model of {mapping.group!r} has a fleet of its own already, so leave out group=")
    _refuse_look_ahead(request, mapping, forecasts)
    has_models = mapping.model is not None or any(mapping.models)
    for name in mapping.keys.of_outcomes:
        if name in request.reserved or (name == "model" and has_models):
            raise InputError(f"results have a column {name!r} of their own, so rename the key column {name!r}")


def _refuse_look_ahead(request: ColumnRequest, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
    """What comes with the outcome cannot also be something that was known at the origin."""
    if request.forecasts is None:
        inputs = "an input of the prediction"
        cure = ""
    else:
        inputs = "a feature, a group or exclude="
        cure = ". For past outcomes, use the feature sidebet.features.previous_error()"
    outcomes = {mapping.outcome, *mapping.variables} - {request.stand_in}
    for role, columns in {"a forecast": forecasts, inputs: request.bet_on, "a key": mapping.keys.columns}.items():
        for outcome in outcomes.intersection(columns):
            raise InputError(
                f"the outcome {outcome!r} is also given as {role}. That is look-ahead: it was not known when the "
                f"forecast was made{cure}"
            )
        if mapping.censored in columns:
            raise InputError(
                f"censored={mapping.censored!r} is also given as {role}. That is look-ahead: whether an outcome is "
                "censored is known only with the outcome"
            )
    if mapping.censored == mapping.outcome:
        raise InputError(f"censored={mapping.censored!r} is the outcome; name a column of true and false")
