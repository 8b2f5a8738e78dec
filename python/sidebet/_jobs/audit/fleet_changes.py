"""What the change detectors of an audit's fleets have found."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._base.words import plainly, plural
from ..._results.fleets import FleetResults, group_in
from .conditions import cell_codes, condition_labels
from .job import AuditModel
from .rule import FAULTS, MARGINAL
from .wording import plain_name

_TIMES = "first_alarm", "last_alarm", "began"
#: The fields of `Changes` in the crate that are read, after the number of the fleet.
_CHANGES = pl.Schema(
    dict.fromkeys(["fleet", "alarms", *_TIMES, "cause", "expert"], pl.Int64()) | {"condition": pl.Float64()}
)
_MOST_LISTED = 5


def changes_by_fleet(model: AuditModel) -> pl.DataFrame:
    """A row for each `fleet`, by its number, in which the detector has alarmed."""
    rule = model.rule
    reports = [(number, ledger.changes(rule)) for number, ledger in FleetResults(model).ledgers.items()]
    found = pl.DataFrame([{"fleet": number, **own} for number, own in reports if own and own["alarms"]], _CHANGES)
    features = found["cause"].to_numpy()
    cells = np.cumsum([0, *rule.breadths])[features] + found["condition"].cast(pl.Int64).to_numpy()
    return found.select(
        "fleet",
        "alarms",
        *(model.plan.times(found[name].to_numpy(), name) for name in _TIMES),
        feature=pl.Series(rule.feature_names)[features],
        condition=condition_labels(model, features, cell_codes(model)[cells]),
        direction=pl.Series(FAULTS)[found["expert"]],
    )


def fleet_changes_table(model: AuditModel) -> pl.DataFrame:
    return FleetResults(model).by_group(changes_by_fleet(model))


def fleet_change_lines(model: AuditModel) -> Iterator[str]:
    if model.plan.job.options.run_length is None:
        return
    group = model.plan.mapping.group
    changes = fleet_changes_table(model).sort("last_alarm", descending=True, maintain_order=True)
    for change in changes.head(_MOST_LISTED).to_dicts():
        fleet = "The fleet" if group is None else f"The fleet with {group} {group_in(change, group)}"
        feature = change["feature"]
        where = "" if feature == MARGINAL else f" when {plain_name(feature, model.rule)} is {change['condition']}"
        alarms = f"{plural(change['alarms'], 'alarm')}, the latest at {plainly(change['last_alarm'])}"
        since = plainly(change["began"])
        yield f"{fleet} has changed: forecasts have been {change['direction']}{where} since about {since} ({alarms})."
    if changes.height > _MOST_LISTED:
        yield f"{plural(changes.height - _MOST_LISTED, 'more fleet')} changed too."
