"""The conditions that a repair's terms may have, and the scales that they are measured on."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.words import rounded
from .rows import RepairedRows
from .terms import FORECAST, USUAL, Condition, Scale, scale_name

MOST_LABELS = 64
#: Bands are cut at these quantiles.
_CUTS = 0.1, 0.3, 0.5, 0.7, 0.9
_MOST_CUTS_OF_HORIZONS = 6
#: Larger values count as blank.
LARGEST = 1e150


def scales_of(rows: RepairedRows) -> dict[str, Scale]:
    values = {name: rows.numbers(name) for name, kind in rows.repair.features.items() if kind == "number"}
    values |= {scale_name(FORECAST, "forecast", level): own for level, own in rows.forecasts.items()}
    return {name: _scale(rows.keys, own) for name, own in (values | {USUAL: rows.centres}).items()}


def _scale(keys: pl.Series, values: Array) -> Scale:
    value = pl.col("value")
    frame = pl.DataFrame({"key": keys, "value": values}).filter(value.abs() < LARGEST)
    step, mean = frame.select(step=(value - value.mean().over("key")).std(), mean=value.mean()).row(0)
    # Six digits are enough, and keep the JSON short.
    means = frame.group_by("key").agg(value.mean().round_sig_figs(6)).sort("key")
    is_constant = not step or step < 1e-9 * abs(mean)
    return Scale(step=1.0 if is_constant else rounded(step, 2), mean=rounded(mean or 0, 6), means=dict(means.rows()))


def conditions_for(rows: RepairedRows, level: float) -> list[Condition]:
    """Those that hold in some of these rows but not in all. Labels come first."""
    features = rows.repair.features
    conditions = [
        one for name, kind in features.items() if kind not in ("forecast", "horizon") for one in _labels(rows, name)
    ]
    for name, kind in features.items():
        if kind in ("number", "forecast", "horizon"):
            cuts = _cuts_of_horizons(rows) if kind == "horizon" else _cuts(rows.measure(name, level))
            conditions += [Condition(feature=name, above=cut) for cut in cuts]
            conditions += [Condition(feature=name, up_to=cut) for cut in cuts]
    return [one for one in conditions if 0 < rows.meets(one, level).sum() < rows.frame.height]


def _labels(rows: RepairedRows, feature: str) -> Iterator[Condition]:
    counts = rows.labels(feature).drop_nulls().alias("label").value_counts()
    for label in counts.sort("count", "label", descending=[True, False])["label"].head(MOST_LABELS):
        yield Condition(feature=feature, label=label)


def _cuts(values: Array) -> list[float]:
    """Each is rounded to about a tenth of the spread. There are none if values hardly differ."""
    values = values[np.abs(values) < LARGEST]
    cuts = np.quantile(values, _CUTS) if len(values) else np.zeros(1)
    if np.ptp(cuts) < 1e-4 * max(np.abs(cuts).max(), 1e-2):
        return []
    return sorted({round(float(cut), 1 - int(np.floor(np.log10(np.ptp(cuts))))) + 0.0 for cut in cuts})


def _cuts_of_horizons(rows: RepairedRows) -> list[float]:
    """If runs are weekly, each horizon is one weekday. Only whole weeks are then set apart."""
    leads = np.array(sorted(rows.repair.leads.values()))
    cuts = (leads[:-1] + leads[1:]) / 2
    if rows.repair.features.get("weekday") == "calendar":
        days = pl.DataFrame({"lead": rows.leads, "day": rows.labels("weekday")}).unique()
        if days.height == days["lead"].n_unique() and days["day"].n_unique() > 1:
            is_first_day = np.isin(leads, days.filter(day=days.sort("lead")["day"][0])["lead"].to_numpy())
            cuts = cuts[is_first_day[1:] & ~is_first_day[:-1]]
    if len(cuts) > _MOST_CUTS_OF_HORIZONS:
        cuts = cuts[np.unique(np.geomspace(1, len(cuts), _MOST_CUTS_OF_HORIZONS).round()).astype(int) - 1]
    return [float(cut) for cut in cuts]
