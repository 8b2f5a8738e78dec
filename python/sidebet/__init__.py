"""Watch forecasts as outcomes arrive and learn where they are wrong, however often you look."""

from . import arrays, corrections, features, planning, simulate, skeptics, sources
from ._audit import AuditMonitor, AuditResult, audit
from ._confirm import ConfirmMonitor, ConfirmResult, confirm, correct
from ._core import VERSION as __version__
from ._core import InputError

__all__ = [
    "AuditMonitor",
    "AuditResult",
    "ConfirmMonitor",
    "ConfirmResult",
    "InputError",
    "__version__",
    "arrays",
    "audit",
    "confirm",
    "correct",
    "corrections",
    "features",
    "planning",
    "simulate",
    "skeptics",
    "sources",
]
