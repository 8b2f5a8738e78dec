"""The table `findings`, put together from the faults of series and of fleets."""

import numpy as np
import polars as pl

from ...._base.arrays import NEVER
from ...._core import BLANK
from ...._results.fleets import FleetResults
from ..job import AuditModel
from .across_quantiles import across_quantiles
from .faults import FAULT, IS_CLEAR, described
from .of_fleets import fleet_faults, largest_gap
from .of_series import merged_faults

_COLUMNS = (
    *("forecast", "horizon", "quantile", "feature", "condition", "direction", "hit_rate", "low", "high", "n"),
    *("series", "size", "scope", "expected", "observed", "horizons", "quantiles", "range"),
    *("since", "until", "hit_rate_then"),
)
#: Among many series, a few show any fault by chance. One under this share of the largest must be clear to be told.
_SLIGHT = 0.01
#: A fleet's fault only mirrors that of a few series if, row for row, it is under this share of theirs.
_FAINT = 0.25
#: With more fleets than this, none is searched for a gap that is not proven.
_MOST_FLEETS = 100
#: A longer series would take too long as a fleet.
_MOST_STEPS_ALONE = 20_000


def findings_of(model: AuditModel) -> pl.DataFrame:
    """The faults of the flagged series and fleets, each told once."""
    return model.cached(
        "findings", lambda model: _table(model, _without_slight(across_quantiles(faults_by_claim(model))))
    )


def findings_of_series(model: AuditModel, series: int) -> pl.DataFrame:
    return _table(model, across_quantiles(described(model, merged_faults(model, np.array([series])))))


def unproven_gap(model: AuditModel) -> pl.DataFrame:
    """Like a finding, for the largest gap in any fleet. It has one row at most."""
    fleets = FleetResults(model)
    if not 0 < len(fleets.ledgers) <= _MOST_FLEETS:
        return findings_of(model).clear()
    gaps = pl.concat(largest_gap(model, fleets, number) for number in fleets.ledgers)
    return _table(model, across_quantiles(described(model, gaps))).head(1)


def faults_by_claim(model: AuditModel) -> pl.DataFrame:
    """The findings before the quantiles are merged, with the columns of `faults.py` too. The largest come first."""
    return model.cached("faults", lambda model: _in_order(model, described(model, _told_once(model))))


def _told_once(model: AuditModel) -> pl.DataFrame:
    """A fault is told through its series if they are few and account for it, and otherwise through the fleet."""
    own = merged_faults(model, np.flatnonzero(model.flagged)).drop("tracks")
    if len(model) == 1:
        return _of_lone_series(model, own)
    fleets = FleetResults(model)
    shared = _of_fleets(model, fleets)
    if shared is None:
        return own
    own = own.with_row_index("own")
    shared = shared.with_row_index("shared")
    both = own.join(shared, ["fleet", "level_index", "sign"], suffix="_fleet")
    # A number's bands overlap its sides.
    overlaps = pl.col("feature_index").is_in(model.rule.numbers) & (pl.max_horizontal("code", "code_fleet") > BLANK)
    is_same = pl.col("feature_index").eq(pl.col("feature_index_fleet")) & (
        pl.col("code").eq(pl.col("code_fleet")) | overlaps
    )
    is_local = (2 * pl.col("series") <= pl.col("members")) & (2 * pl.col("excess") >= pl.col("excess_fleet"))
    # A series often cannot tell which condition is behind its fault, where its fleet can.
    is_covered = is_same | (pl.col("feature_index") == 0)
    through_series = own.join(both.filter(is_covered & ~is_local), "own", "anti")
    through_fleets = shared.join(both.filter(is_same & is_local), "shared", "anti")
    through_fleets = through_fleets.join(_mirrored(model, own, shared).filter(is_local), "shared", "anti")
    return pl.concat([through_series.drop("own"), through_fleets[own.columns[1:]]], how="vertical_relaxed")


def _of_lone_series(model: AuditModel, own: pl.DataFrame) -> pl.DataFrame:
    """As a fleet of one, a series is counted under every condition and over time, which names its faults better."""
    (report,) = model.reports["series"]
    if not model.flagged.any() or report["steps"] > _MOST_STEPS_ALONE:
        return own
    fleets = FleetResults(model, even_alone=True)
    for number, ledger in fleets.ledgers.items():
        if not ledger.is_void and 2 * ledger.rows >= report["n"]:
            faults = fleet_faults(model, fleets, number).with_columns(series=1, scope=pl.lit("series"))
            return faults[own.columns].cast(own.schema) if faults.height else own
    return own


def _of_fleets(model: AuditModel, fleets: FleetResults) -> pl.DataFrame | None:
    """The faults of the flagged fleets. For an only fleet that was once rejected, those that have passed."""
    if flagged := fleets.flagged():
        return pl.concat(fleet_faults(model, fleets, number) for number in flagged)
    if len(fleets.ledgers) == 1:
        ((number, ledger),) = fleets.ledgers.items()
        if ledger.crossed_at[0] != NEVER:
            return fleet_faults(model, fleets, number).drop_nulls("until")
    return None


def _mirrored(model: AuditModel, own: pl.DataFrame, shared: pl.DataFrame) -> pl.DataFrame:
    """Faults on the two sides of one number. One side may stand out in a fleet only because the other is off."""
    both = own.join(shared, ["fleet", "level_index", "feature_index"], suffix="_fleet")
    is_opposite = (pl.col("sign") != pl.col("sign_fleet")) & (pl.col("code") != pl.col("code_fleet"))
    is_faint = pl.col("excess_fleet") / pl.col("n_fleet") < _FAINT * pl.col("excess") / pl.col("n")
    return both.filter(is_opposite, is_faint, pl.col("feature_index").is_in(model.rule.numbers))


def _without_slight(findings: pl.DataFrame) -> pl.DataFrame:
    is_large = pl.col("size") >= _SLIGHT * pl.max("size").over("fleet", pl.col("hit_rate").is_null())
    return findings.filter(IS_CLEAR | is_large | (pl.col("scope") == "fleet"))


def _in_order(model: AuditModel, findings: pl.DataFrame) -> pl.DataFrame:
    # Fleets are numbered as they came, so their names break ties.
    fleets = FleetResults(model)
    names = findings["fleet"] if model.plan.mapping.group is None else fleets.names(findings["fleet"])
    findings = findings.with_columns(pl.col("size", "priority").round_sig_figs(9))
    return findings.sort(
        ~(IS_CLEAR | (pl.col("scope") == "fleet")), -pl.col("priority"), pl.lit(names), *FAULT, "first"
    )


def _table(model: AuditModel, findings: pl.DataFrame) -> pl.DataFrame:
    return FleetResults(model).with_group(_in_order(model, findings).select("fleet", *_COLUMNS))
