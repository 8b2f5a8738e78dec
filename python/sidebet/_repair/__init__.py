"""Frozen repairs of quantile forecasts."""

from .repair import Repair
from .terms import Scale, Term

__all__ = ["Repair", "Scale", "Term"]
