"""Confirmations on arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from .._base.arrays import Array
from .._base.checks import choice
from .._core import InputError
from .._jobs.confirm.rule import ConfirmRule, Predictives
from ..corrections import Correction
from ..sources import Source
from ._grid import Grid, steps_ahead


@dataclass(frozen=True)
class ArrayConfirmation:
    """The result of `confirm`. Names mean what they do in the tables of `sidebet.ConfirmResult`."""

    #: Shape (series,).
    n: Array
    log_e: Array
    p_value: Array
    flagged: Array
    #: Shape (series,): the time index of the first crossing, or -1.
    confirmed_at: Array
    refuted_at: Array
    #: Shape (series,): NaN unless the series was confirmed.
    log_e_at_confirmation: Array
    #: Shape (series,): how many classes or log densities the source gave probability 0. They are used.
    impossible: Array
    #: Shape (series,): how many outcomes neither the source nor the correction could have given. They get no bet.
    outliers: Array
    #: Shape (series, components).
    component_log_e: Array


def confirm(
    outcomes: ArrayLike,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    correction: Correction,
    source: Source | None = None,
    horizon: int = 1,
    lag: int = 0,
    missing: str = "skip",
    alpha: float = 0.05,
    threads: int | None = None,
) -> ArrayConfirmation:
    """Test a correction on arrays. The options are those of `sidebet.confirm`.

    `inputs` has an array for each column that the source and the correction name. The outcomes of a categorical
    source are positions among its labels.

    >>> import numpy as np
    >>> import sidebet as sb
    >>> counts = np.random.default_rng(0).poisson([[4], [6]], size=(2, 50))
    >>> found = confirm(counts, source=sb.sources.Poisson(4), correction=sb.corrections.MeanShift(2))
    >>> found.confirmed_at >= 0, found.refuted_at >= 0
    (array([False,  True]), array([ True, False]))
    """
    predictives = Predictives(source, correction)
    predictives.check_missing(missing)
    grid = Grid(outcomes, choice("missing", missing, ("skip", "zero")))
    if correction.last_times():
        raise InputError(
            "arrays have no times to check a fitted correction against; on later rows, pass its .correction"
        )
    for name in predictives.columns:
        if not isinstance(inputs, Mapping) or name not in inputs:
            raise InputError(f"inputs has no array {name!r}")
        grid.add(name, inputs[name])
    rule = ConfirmRule(predictives, alpha, steps_ahead(horizon, lag))
    reports = grid.play(rule, threads)
    series = reports["series"]
    return ArrayConfirmation(
        n=series["n"],
        log_e=series["log_e"],
        p_value=series["p_value"],
        flagged=rule.flagged(series),
        confirmed_at=grid.steps(series["crossed_at"]),
        refuted_at=grid.steps(series["refuted_at"]),
        log_e_at_confirmation=series["log_e_at_confirmation"],
        impossible=series["impossible"],
        outliers=series["outliers"],
        component_log_e=reports["components"]["log_e"],
    )
