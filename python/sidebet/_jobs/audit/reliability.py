"""What a reliability diagram shows: probabilities or means in bins, against their outcomes."""

from typing import TYPE_CHECKING

import polars as pl

from ..._base.outputs import MEAN, PROBABILITY, Claim, claims_of
from ..._core import InputError
from ..._panel.features import outcome_column
from .job import AuditModel

if TYPE_CHECKING:
    from ..._render.plots import Plot

_MOST_BINS = 12
_ROWS_PER_BIN = 30
_MOST_CURVES = 8


def _claims(model: AuditModel) -> list[Claim[str]]:
    return [one for one in claims_of(model.plan.mapping.models[model.rule_name]) if one.kind in (PROBABILITY, MEAN)]


def has_averages(model: AuditModel) -> bool:
    """Whether it has probabilities or means."""
    return bool(_claims(model))


def can_show_reliability(model: AuditModel) -> bool:
    return has_averages(model) and bool(model.history.has_rows(model.positions).all())


def plot_of_reliability(model: AuditModel) -> Plot:
    from ..._render.reliability_plot import reliability_plot

    if not can_show_reliability(model):
        raise InputError("a reliability diagram of probabilities or means needs a result that has kept its rows")
    claims = _claims(model)
    curves = {claim.column: binned(model, claim) for claim in claims[:_MOST_CURVES]}
    return reliability_plot(curves, are_probabilities=all(claim.kind == PROBABILITY for claim in claims))


def binned(model: AuditModel, claim: Claim[str]) -> pl.DataFrame:
    """The mean `forecast` and `outcome` in bins with about equally many rows. Equal forecasts share a bin."""
    mapping, job = model.plan.mapping, model.plan.job
    frame = model.history.sample()
    if mapping.model is not None:
        frame = frame.filter(frame[mapping.model].cast(pl.String) == model.name)
    if job.options.exclude is not None:
        frame = frame.filter(~frame[job.options.exclude].cast(pl.Boolean).fill_null(False))
    outcomes = pl.Series(outcome_column(job.request, frame, mapping).values(), nan_to_null=True)
    if claim.of is not None:
        outcomes = outcomes == mapping.classes.index(claim.of)
    rows = pl.DataFrame({"forecast": frame[claim.column], "outcome": outcomes}).cast(pl.Float64)
    rows = rows.fill_nan(None).drop_nulls()
    bins = min(_MOST_BINS, 1 + rows.height // _ROWS_PER_BIN)
    position = (pl.col("forecast").rank("min").cast(pl.Int64) - 1) * bins // pl.len()
    return rows.group_by(position.alias("bin")).mean().sort("bin")
