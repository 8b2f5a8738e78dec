"""Watch forecasts as outcomes arrive and learn where they are wrong, however often you look."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import VERSION as __version__
from ._core import InputError

#: The module of each name. It is imported on first use, so that a program pays only for what it calls.
_HOMES = {
    **dict.fromkeys(("AuditMonitor", "AuditResult", "audit"), "_audit"),
    **dict.fromkeys(("ConfirmMonitor", "ConfirmResult", "confirm", "correct", "propose"), "_confirm"),
    **dict.fromkeys(("CompareMonitor", "CompareResult", "compare"), "_compare"),
    "Repair": "_repair",
    **dict.fromkeys(("Inspection", "inspect"), "_inspect"),
    "ColumnMap": "_layouts",
    "load": "_load",
}
_MODULES = "arrays", "corrections", "features", "planning", "simulate", "skeptics", "sources", "spark"

if TYPE_CHECKING:
    from . import arrays, corrections, features, planning, simulate, skeptics, sources, spark
    from ._audit import AuditMonitor, AuditResult, audit
    from ._compare import CompareMonitor, CompareResult, compare
    from ._confirm import ConfirmMonitor, ConfirmResult, confirm, correct, propose
    from ._inspect import Inspection, inspect
    from ._layouts import ColumnMap
    from ._load import load
    from ._repair import Repair
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f".{_HOMES[name]}", __name__), name))

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AuditMonitor",
    "AuditResult",
    "ColumnMap",
    "CompareMonitor",
    "CompareResult",
    "ConfirmMonitor",
    "ConfirmResult",
    "InputError",
    "Inspection",
    "Repair",
    "__version__",
    "arrays",
    "audit",
    "compare",
    "confirm",
    "correct",
    "corrections",
    "features",
    "inspect",
    "load",
    "planning",
    "propose",
    "simulate",
    "skeptics",
    "sources",
    "spark",
]
