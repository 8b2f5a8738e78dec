"""How likely a confirmation is to be late: Corollary 2 of the paper."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from numbers import Real

from ..._base.checks import number
from ..._core import InputError

_METHODS = "cantelli", "sub_gaussian", "bernstein"
_LONGEST = 10**15


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Upper bounds on the chance of no confirmation within `t` independent, identically distributed rows.

    A bound is 1 until `t * drift` exceeds the boundary, and whenever its constant is unknown or infinite.

    >>> bounds = Bounds(drift=0.1, variance=0.2, proxy=0.2)
    >>> round(bounds.cantelli(200), 3), round(bounds.sub_gaussian(200), 3), bounds.sample_size(0.9)
    (0.122, 0.027, 146)
    """

    #: The mean of a row's log payoff.
    drift: float
    #: A bound on its variance.
    variance: float = math.inf
    #: Its sub-Gaussian variance proxy.
    proxy: float = math.inf
    #: A bound on its distance from its mean.
    reach: float = math.inf
    #: The log e-value that confirms.
    boundary: float = math.log(20)

    def __post_init__(self) -> None:
        if not isinstance(self.drift, Real):
            raise InputError(f"drift must be a number, got {self.drift!r}")
        for name in "variance", "proxy", "reach", "boundary":
            if not (isinstance(value := getattr(self, name), Real) and float(value) >= 0):
                raise InputError(f"{name} must be a number that is not negative, got {value!r}")

    def cantelli(self, t: int) -> float:
        """Equation 24. It needs only the variance."""
        noise, margin = t * self.variance, self._margin(t)
        return noise / (noise + margin**2) if margin and math.isfinite(noise) else 1.0

    def sub_gaussian(self, t: int) -> float:
        """Equation 25."""
        return self._exponential(t, 2 * t * self.proxy)

    def bernstein(self, t: int) -> float:
        """Equation 26."""
        return self._exponential(t, 2 * t * self.variance + 2 / 3 * self.reach * self._margin(t))

    def sample_size(self, power: float, method: str | None = None) -> int | None:
        """The fewest rows for which a bound, by default the best, promises this chance of confirmation.

        It is None if there are none.
        """
        if not 0 < number("power", power) < 1:
            raise InputError(f"power must be between 0 and 1, got {power}")
        if method not in (None, *_METHODS):
            raise InputError(f"method must be one of {_METHODS}, got {method!r}")
        bounds = [getattr(self, name) for name in _METHODS if method in (None, name)]
        rows = bisect_left(range(_LONGEST), True, key=lambda t: min(bound(t) for bound in bounds) <= 1 - power)
        return rows if rows < _LONGEST else None

    def _margin(self, t: int) -> float:
        return max(t * self.drift - self.boundary, 0) if number("t", t) > 0 and self.drift > 0 else 0.0

    def _exponential(self, t: int, spread: float) -> float:
        margin = self._margin(t)
        if not margin or not math.isfinite(spread):
            return 1.0
        return math.exp(-(margin**2) / spread) if spread else 0.0
