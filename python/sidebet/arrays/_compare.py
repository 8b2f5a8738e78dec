"""Comparisons on arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Array
from .._base.checks import by_level, choice
from .._core import InputError
from .._jobs.compare.rule import CompareRule, mean_losses, total_losses
from .._jobs.compare.usually import PARTS, ROLES, verdicts
from .._jobs.rivals import LOSSES, NO_LEVEL, PINBALL
from ._grid import Grid, steps_ahead


@dataclass(frozen=True)
class ArrayComparison:
    """The result of `compare`. Each has shape (series,), and means what it does in `sidebet.CompareResult.series`."""

    n: Array
    log_e: Array
    p_value: Array
    #: The time index of the first crossing, or -1.
    rejected_at: Array
    flagged: Array
    champion_log_e: Array
    champion_p_value: Array
    champion_preferred_at: Array
    champion_loss: Array
    challenger_loss: Array
    loss_difference: Array
    periods: Array
    periods_won: Array
    #: "challenger", "champion" or None.
    usually: Array


def compare(
    outcomes: ArrayLike,
    *,
    champion: Mapping[float, ArrayLike] | ArrayLike,
    challenger: Mapping[float, ArrayLike] | ArrayLike,
    horizon: int,
    loss: str = PINBALL,
    lag: int = 0,
    alpha: float = 0.05,
    missing: str = "tie",
    censored: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    threads: int | None = None,
) -> ArrayComparison:
    """Compare two forecasters, each an array for every level. The options are those of `sidebet.compare`.

    With the loss "brier" or "squared", each forecaster is one array.

    >>> import numpy as np
    >>> outcomes = np.random.default_rng(0).normal([[0.0], [1.0]], size=(2, 200))
    >>> compare(outcomes, champion={0.5: 0.0}, challenger={0.5: 1.0}, horizon=1).flagged
    array([False,  True])
    """
    grid = Grid(outcomes, missing)
    rivals: dict[str, Any] = {"champion": champion, "challenger": challenger}
    if choice("loss", loss, tuple(LOSSES)) != PINBALL:
        rivals = {role: {NO_LEVEL: array} for role, array in rivals.items()}
    old, new = (
        {level: grid.add(f"{role}[{level}]", array) for level, array in by_level(role, rival).items()}
        for role, rival in rivals.items()
    )
    if list(old) != list(new):
        raise InputError(f"champion and challenger must have the same levels, got {list(old)} and {list(new)}")
    pairs = {level: (old[level], new[level]) for level in old}
    flags = grid.add_flags("exclude", exclude), grid.add_flags("censored", censored)
    rule = CompareRule(pairs, steps_ahead(horizon, lag), alpha, missing, *flags, loss=loss)
    reports = grid.play(rule, threads)
    series, other = reports["series"], reports["champion"]
    losses = mean_losses(total_losses(reports))
    winners = verdicts(np.array([rule.flagged(reports[part]) for part in PARTS]), losses["loss_difference"])
    return ArrayComparison(
        n=series["n"],
        log_e=series["log_e"],
        p_value=series["p_value"],
        rejected_at=grid.steps(series["crossed_at"]),
        flagged=rule.flagged(series),
        champion_log_e=other["log_e"],
        champion_p_value=other["p_value"],
        champion_preferred_at=grid.steps(other["crossed_at"]),
        **losses,
        periods=reports[PARTS[0]]["periods"],
        periods_won=reports[PARTS[0]]["wins"],
        usually=np.array([*ROLES, None])[winners],
    )
