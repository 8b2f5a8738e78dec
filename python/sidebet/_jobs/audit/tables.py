"""The tables that restate an audit's reports."""

import numpy as np
import polars as pl

from ..._base.arrays import NEVER, Array, rate
from ..._results.model import ColumnValues
from .conditions import condition_labels
from .effects import all_totals, directions
from .job import AuditModel
from .rule import FAULTS


def series_table(model: AuditModel) -> pl.DataFrame:
    series = model.in_order(model.reports["series"])
    names = model.rule.feature_names
    driver = np.where(series["crossed_at"] == NEVER, len(names), series["driver"])
    columns = {
        "n": series["n"].astype(np.int64),
        **model.evidence_columns(series),
        "flagged": model.in_order(model.flagged),
        "driver": pl.Series([*names, None])[driver],
    }
    return model.table(model.order, "series", columns)


def tests_table(model: AuditModel) -> pl.DataFrame:
    tests = model.in_order(model.reports["tests"])
    columns = {
        "n": tests["n"].astype(np.int64) + tests["missing"],
        "hit_rate": _if_counted(model, rate(tests["at_most"], tests["n"])),
        "tie_rate": _if_counted(model, rate(tests["at_most"] - tests["below"], tests["n"])),
        **model.evidence_columns(tests),
    }
    return model.table(model.order, "tests", columns)


def features_table(model: AuditModel) -> pl.DataFrame:
    rule = model.rule
    reports = model.in_order(model.reports["features"])
    size = model.in_order(all_totals(rule, model.reports).effect)
    columns = {
        "log_e": reports["log_e"],
        "condition": condition_labels(model, np.arange(len(rule.feature_names)), reports["condition"]),
        "n": reports["n"].astype(np.int64),
        "hit_rate": _if_counted(model, rate(reports["at_most"], reports["n"])),
        "direction": directions(rule, np.arange(len(rule.claims))[:, None], size),
        "effect": size,
    }
    return model.table(model.order, "features", columns)


def _if_counted(model: AuditModel, rates: Array) -> Array:
    """Rates by series, horizon and claim, without those of the claims that have no hits."""
    rates[:, :, model.rule.counted :] = np.nan
    return rates


def causes_of_changes(model: AuditModel, series: Array) -> ColumnValues:
    """The horizon, quantile, feature, condition and direction of the bet behind the latest alarm in these reports.

    A run bet comes after those of the last test, and has no horizon or quantile.
    """
    rule = model.rule
    test, feature = np.divmod(series["cause"], len(rule.feature_names))
    horizon, level = np.divmod(test, len(rule.levels))
    is_run = horizon == len(rule.steps)
    claims = np.where(is_run, len(rule.levels), level)
    of_a_test = directions(rule, level, np.where(series["expert"] == 0, 1, -1))
    return {
        "horizon": pl.Series([*model.plan.horizons, None])[horizon],
        **({"forecast": pl.Series([*rule.names, None])[claims]} if None in rule.quantiles else {}),
        "quantile": pl.Series([*rule.quantiles, None], dtype=pl.Float64)[claims],
        "feature": pl.Series(rule.feature_names)[feature],
        "condition": condition_labels(model, feature, series["condition"]),
        "direction": pl.Series(FAULTS)[series["expert"]].zip_with(pl.Series(is_run), of_a_test),
    }
