"""The codes by which reports name a condition of a feature, and what results call them.

A level of a category has its position among the labels, or infinity if it shares the last place. A number has its two
sides, its blank rows and its bands.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._core import BAND_CODES, BLANK
from ..._panel.columns import BLANK_LABEL
from .job import AuditModel

LOW, HIGH = 0.0, 1.0
VERY_LOW, MIDDLING, VERY_HIGH = BAND_CODES
#: Both tails together. No report has this code, but a finding may.
EXTREME = VERY_HIGH + 2
BANDS = VERY_LOW, MIDDLING, VERY_HIGH, EXTREME

_SPECIAL = {
    math.inf: "(other)",
    BLANK: BLANK_LABEL,
    VERY_LOW: "very low",
    MIDDLING: "middling",
    VERY_HIGH: "very high",
    EXTREME: "extreme",
}


def condition_labels(model: AuditModel, feature_indices: Array, codes: Array) -> pl.Series:
    """What results call each code of a condition, given the position of its feature in `feature_names`."""
    special = [None, *_SPECIAL.values()]
    by_feature: Sequence[list[str]] = [[], *model.plan.labels.values()]
    starts = np.cumsum([len(special), *map(len, by_feature)])[feature_indices]
    is_special = [np.isnan(codes), *(codes == code for code in _SPECIAL)]
    index = np.select(is_special, range(len(special)), starts + codes.astype("f8"))
    labels = pl.Series([*special, *(label for own in by_feature for label in own)], dtype=pl.String)
    return labels[index.astype(np.int64).reshape(-1)]


def is_condition(codes: Array, code: float) -> Array:
    """Which of these codes from reports stand for that condition, or for one of its two tails."""
    return np.isin(codes, [VERY_LOW, VERY_HIGH] if code == EXTREME else [code])


def banded_features(model: AuditModel) -> list[int]:
    """The positions in `feature_names` of the numbers that are not flags."""
    names = model.rule.feature_names
    return [index for index in model.rule.numbers if model.plan.labels[names[index]][0] == "low"]


def cell_features(model: AuditModel) -> Array:
    """The position in `feature_names` of the feature of each of a fleet's cells."""
    rule = model.rule
    of_bands = np.repeat(rule.numbers, len(BAND_CODES)).astype(np.int64)
    return np.concatenate([np.repeat(np.arange(len(rule.breadths)), rule.breadths), of_bands])


def cell_codes(model: AuditModel) -> Array:
    """The code of each cell's condition. The last place of a category with too many labels is shared."""
    codes = [math.nan]
    for breadth, labels in zip(model.rule.breadths[1:], model.plan.labels.values(), strict=True):
        codes += [*range(breadth - 1), breadth - 1 if len(labels) <= breadth else math.inf]
    return np.array(codes + BAND_CODES * len(model.rule.numbers), "f4")
