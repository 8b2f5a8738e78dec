"""Comparisons of two quantile forecasters."""

from .api import CompareMonitor, compare
from .result import CompareResult

__all__ = ["CompareMonitor", "CompareResult", "compare"]
