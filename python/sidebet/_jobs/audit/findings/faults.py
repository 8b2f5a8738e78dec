"""The frames that hold faults until they are described.

`level_index` and `feature_index` give positions in the reports, `code` the condition, and `sign` the direction.
`first` and `last` are the positions of the horizons that a fault spans, and `horizon_index` that of its worst.
Those with the highest `priority` are told first.
"""

import polars as pl

from ...._base.arrays import NEVER
from ..conditions import condition_labels
from ..effects import directions
from ..job import AuditModel

FAULT = "fleet", "level_index", "feature_index", "code", "sign"
COUNTS = "n", "below", "at_most"
#: `effects.py` explains the first two. The `excess` is how far off the rows are in all, and the `size` weighs that.
SUMS = "expected", "observed", "excess", "size"
#: Whether a finding's interval excludes its level.
IS_CLEAR = ((pl.col("low") > pl.col("expected")) | (pl.col("high") < pl.col("expected"))).fill_null(False)
#: A condition is named only if its rows are this many times as far off as the rest, and are at most this share of all.
STANDS_OUT = 1.5
MOST_SHARE = 0.9


def over_horizons() -> list[pl.Expr]:
    """What adds up the rows of one fault. Sorting makes the sums the same in any order of the series."""
    worst = pl.col("horizon_index").sort_by(-pl.col("excess"), "horizon_index").first()
    return [pl.sum(*COUNTS), pl.col(*SUMS).sort().sum(), pl.min("first"), pl.max("last"), worst]


def labelled(model: AuditModel, faults: pl.DataFrame) -> pl.DataFrame:
    """Add the names of each fault's forecast, feature, condition and direction."""
    rule, claims, features = model.rule, faults["level_index"], faults["feature_index"].to_numpy()
    return faults.with_columns(
        forecast=pl.Series(rule.names)[claims],
        quantile=pl.Series(rule.quantiles, dtype=pl.Float64)[claims],
        direction=directions(rule, claims.to_numpy(), faults["sign"].to_numpy()),
        feature=pl.Series(rule.feature_names)[features],
        condition=condition_labels(model, features, faults["code"].to_numpy()),
    )


def described(model: AuditModel, faults: pl.DataFrame) -> pl.DataFrame:
    """Add their rates and horizons too, as the table `findings` has them."""
    rule = model.rule
    is_counted = pl.col("level_index") < rule.counted
    hit_rate = pl.when(pl.col("sign") > 0).then("below").otherwise("at_most") / pl.col("n")
    level = pl.Series(rule.levels)[faults["level_index"]]
    first, last = (pl.lit(pl.Series(model.plan.horizons)[faults[end]]) for end in ("first", "last"))
    is_one, is_all = first == last, pl.col("last") - pl.col("first") == len(rule.steps) - 1
    return labelled(model, faults).with_columns(
        pl.when(is_counted).then(pl.col("low", "high")),
        hit_rate=pl.when(is_counted).then(hit_rate),
        expected=pl.when(is_counted).then(level).otherwise(pl.col("expected") / pl.col("n")),
        observed=pl.when(is_counted).then(hit_rate).otherwise(pl.col("observed") / pl.col("n")),
        since=model.plan.times(faults["since"].fill_null(NEVER).to_numpy()),
        until=model.plan.times(faults["until"].fill_null(NEVER).to_numpy()),
        hit_rate_then=pl.when(is_counted).then((pl.lit(level) + pl.col("sign") * pl.col("effect_then")).clip(0, 1)),
        horizon=pl.when(is_one).then(first),
        horizons=pl.when(~is_one & ~is_all).then(pl.format("{} to {}", first, last)),
    )
