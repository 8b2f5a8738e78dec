"""Confirmation and refutation of predictive corrections."""

from .api import ConfirmMonitor, confirm
from .proposal import propose
from .result import ConfirmResult
from .rows import correct

__all__ = ["ConfirmMonitor", "ConfirmResult", "confirm", "correct", "propose"]
