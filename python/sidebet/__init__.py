"""Watch forecasts as outcomes arrive and learn where they are wrong, however often you look."""

from . import arrays, features, simulate, skeptics
from ._audit import AuditMonitor, AuditResult, audit
from ._core import VERSION as __version__
from ._core import InputError

__all__ = [
    "AuditMonitor",
    "AuditResult",
    "InputError",
    "__version__",
    "arrays",
    "audit",
    "features",
    "simulate",
    "skeptics",
]
