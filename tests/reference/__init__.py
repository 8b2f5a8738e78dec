"""Slow, plain float64 versions of the formulas in docs/, for one series at a time."""

from .audit import audit_series
from .confirm import confirm_series

__all__ = ["audit_series", "confirm_series"]
