"""Skeptics: who bets against the forecasts. All are valid; they differ in how soon they find a fault.

The formulas are in `docs/skeptics.md`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from ._base.checks import number
from ._base.codec import saved_as
from ._core import InputError

__all__ = ["FTRL", "OGD", "ONS", "Fixed", "Portfolio", "Skeptic"]


@dataclass(frozen=True)
class Skeptic:
    """The base of the skeptics in this module."""

    def for_core(self, features: Sequence[str]) -> dict[str, object]:
        """The skeptic as the core reads it."""
        numbers = {name: number(name, value) for name, value in vars(self).items()}
        return {"kind": type(self).__name__.lower(), **numbers}


@saved_as("skeptics.Portfolio")
@dataclass(frozen=True)
class Portfolio(Skeptic):
    """The default. It splits its wealth among bettors on each feature, all features and all quantiles."""


@saved_as("skeptics.ONS")
@dataclass(frozen=True, kw_only=True)
class ONS(Skeptic):
    """The online Newton step over all features, with step size `rate` and starting curvature `ridge`."""

    rate: float = 2 / (2 - math.log(3))
    ridge: float = 1.0


@saved_as("skeptics.OGD")
@dataclass(frozen=True, kw_only=True)
class OGD(Skeptic):
    """Online gradient descent over all features. The step size is `rate` over the gradients' running norm."""

    rate: float = 0.25


@saved_as("skeptics.FTRL")
@dataclass(frozen=True, kw_only=True)
class FTRL(Skeptic):
    """Follow the regularised leader over all features, with the same step size as `OGD`."""

    rate: float = 0.25


@saved_as("skeptics.Fixed")
@dataclass(frozen=True)
class Fixed(Skeptic):
    """A bet chosen in advance: `bet` plus each coefficient times its feature, unscaled.

    A positive bet says that the forecast is too high. This one says it is too low on promotions:

    >>> Fixed(coefficients={"promo": -0.5})
    Fixed(bet=0.0, coefficients={'promo': -0.5})
    """

    bet: float = 0.0
    _: KW_ONLY
    coefficients: Mapping[str, float] = field(default_factory=dict)

    def for_core(self, features: Sequence[str]) -> dict[str, object]:
        if not isinstance(self.coefficients, Mapping):
            raise InputError(f"coefficients must map feature names to numbers, got {self.coefficients!r}")
        for name in self.coefficients:
            if name not in features:
                raise InputError(f"Fixed has a coefficient for {name!r}, which is not among features={features}")
        slopes = [number(f"the coefficient of {name!r}", self.coefficients.get(name, 0)) for name in features]
        return {"kind": "fixed", "bet": number("bet", self.bet), "coefficients": slopes}
