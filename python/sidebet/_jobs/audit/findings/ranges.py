"""The conditions of numbers in their own units, such as "above 8,400"."""

import math

import numpy as np
import polars as pl

from ...._base.arrays import Array
from ...._core import MIDDLE_ENDS, TAIL_BEGINS
from ..conditions import EXTREME, HIGH, LOW, MIDDLING, VERY_HIGH, VERY_LOW, banded_features
from ..job import AuditModel

#: By condition: its words, and its cuts in standard deviations from the mean.
_RANGES = {
    LOW: ("below {}", [0.0]),
    HIGH: ("above {}", [0.0]),
    VERY_LOW: ("below {}", [-TAIL_BEGINS]),
    VERY_HIGH: ("above {}", [TAIL_BEGINS]),
    MIDDLING: ("between {} and {}", [-MIDDLE_ENDS, MIDDLE_ENDS]),
    EXTREME: ("below {} or above {}", [-TAIL_BEGINS, TAIL_BEGINS]),
}
#: Series share a range if this many of them have their cuts within that many standard deviations of the median.
_MOST_SERIES = 0.8
_NEAR = 0.5


def with_ranges(model: AuditModel, faults: pl.DataFrame, series: Array) -> pl.DataFrame:
    """Add each fault's `range`, if those of these series that are in its fleet have much the same one."""
    banded = banded_features(model)
    fleets = model.history.traits.members[model.positions[series]]
    ranges: list[str | None] = []
    for fleet, claim, feature, code in faults["fleet", "level_index", "feature_index", "code"].rows():
        if feature in banded and code in _RANGES:
            scales = model.reports["scales"][series[fleets == fleet], claim, model.rule.numbers.index(feature)]
            ranges.append(_shared_range(scales[np.isfinite(scales["mean"] + scales["deviation"])], code))
        else:
            ranges.append(None)
    return faults.with_columns(range=pl.Series(ranges, dtype=pl.String))


def _shared_range(scales: Array, code: float) -> str | None:
    words, distances = _RANGES[code]
    deviation = float(np.median(scales["deviation"])) if len(scales) else 0
    if not deviation:
        return None
    cuts = scales["mean"][:, None] + scales["deviation"][:, None] * np.array(distances)
    usual = np.median(cuts, 0)
    if (np.abs(cuts - usual) <= _NEAR * deviation).all(1).mean() < _MOST_SERIES:
        return None
    # The cuts moved as the rows came, so they are known to about a tenth of a standard deviation.
    decimals = -math.floor(math.log10(deviation / 4))
    return words.format(*(f"{round(cut, decimals) + 0.0:,.10g}" for cut in usual.tolist()))
