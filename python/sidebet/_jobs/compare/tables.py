"""The tables of a comparison."""

import math
from typing import Any

import numpy as np
import polars as pl

from ..._base.arrays import NEVER, Array
from ..._results.fleets import FleetResults
from ..._results.model import ColumnValues
from .job import CompareModel
from .rule import mean_losses, total_losses
from .usually import usually_by_fleet, usually_by_series


def flagged_sides(model: CompareModel) -> tuple[Array, Array]:
    """Where the challenger is flagged, and where the champion is."""
    return model.flagged, model.rule.flagged(model.reports["champion"])


def series_table(model: CompareModel) -> pl.DataFrame:
    reports = model.in_order(model.reports)
    challenger, champion = (
        {**model.evidence_columns(reports[part]), "flagged": model.in_order(flagged)}
        for part, flagged in zip(("series", "champion"), flagged_sides(model), strict=True)
    )
    gains = (reports["losses"]["champion"] - reports["losses"]["challenger"]).sum(1)
    driver = np.where(reports["series"]["crossed_at"] == NEVER, gains.shape[1], gains.argmax(1))
    losses = mean_losses(total_losses(reports))
    columns = {
        "n": reports["series"]["n"].astype(np.int64),
        **challenger,
        "driver": pl.Series([*(level and f"q{level:g}" for level in model.rule.levels), None], dtype=pl.String)[driver],
        **_for_champion(challenger, champion),
        **losses,
        **usually_by_series(model, losses["loss_difference"]),
    }
    return model.table(model.order, "series", columns)


def losses_table(model: CompareModel) -> pl.DataFrame:
    losses = model.in_order(model.reports["losses"])
    return model.table(model.order, "losses", {"n": losses["n"].astype(np.int64), **mean_losses(losses)})


def fleet_table(model: CompareModel) -> pl.DataFrame:
    fleets = FleetResults(model)
    order = np.argsort(fleets.members, kind="stable")
    cuts = np.flatnonzero(np.diff(fleets.members[order])) + 1
    # The sums are exact, since the order of the series depends on how the table was divided.
    sums = {
        name: np.array([math.fsum(own) for own in np.split(values[order], cuts)])
        for name, values in total_losses(model.reports).items()
    }
    losses = mean_losses(sums)
    preferred = _for_champion(fleets.evidence(), fleets.evidence(1, "champion"))
    return fleets.table(**preferred, **losses, **usually_by_fleet(model, losses["loss_difference"]))


def _for_champion(challenger: ColumnValues, champion: ColumnValues) -> dict[str, Any]:
    preferred = np.select([challenger["flagged"], champion["flagged"]], [0, 1], 2)
    return {
        "preferred": pl.Series(["challenger", "champion", None])[preferred],
        "champion_log_e": champion["log_e"],
        "champion_p_value": champion["p_value"],
        "champion_preferred_at": champion["rejected_at"],
    }
