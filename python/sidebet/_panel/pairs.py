"""Pairs of features, which show a fault that needs two conditions at once."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product

from .._core import InputError
from ..features import Feature

PAIR = "pair"
#: These make 66 pairs.
_MOST_NUMBERS = 12


def with_pairs(features: Sequence[Feature]) -> tuple[Feature, ...]:
    """Add a feature for each two that are numbers or flags."""
    names = [feature.name for feature in features if not feature.levels]
    if len(names) > _MOST_NUMBERS:
        raise InputError(
            f"interactions=True takes at most {_MOST_NUMBERS} numbers and flags as features, got {len(names)}"
        )
    return (*features, *(Feature(f"{one} and {other}", PAIR, levels=4) for one, other in combinations(names, 2)))


def members_of_pairs(features: Sequence[Feature]) -> dict[Feature, tuple[Feature, Feature]]:
    numbers = [feature for feature in features if not feature.levels]
    return dict(zip((one for one in features if one.kind == PAIR), combinations(numbers, 2), strict=False))


def labels_of_pairs(features: Sequence[Feature], labels: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """What to call the four levels of each pair, given what the sides of its members are called."""
    return {
        pair.name: [" and ".join(sides) for sides in product(labels[one.name], labels[other.name])]
        for pair, (one, other) in members_of_pairs(features).items()
    }
