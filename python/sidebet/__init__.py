"""Watch forecasts as outcomes arrive and learn where they are wrong, however often you look."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import VERSION as __version__
from ._core import InputError

#: The module of each name. It is imported on first use, so that a program pays only for what it calls.
_HOMES = {
    "Inspection": "_api.inspect",
    "inspect": "_api.inspect",
    "load": "_api.load",
    "AuditMonitor": "_jobs.audit.api",
    "audit": "_jobs.audit.api",
    "AuditResult": "_jobs.audit.result",
    "CompareMonitor": "_jobs.compare.api",
    "compare": "_jobs.compare.api",
    "CompareResult": "_jobs.compare.result",
    "ConfirmMonitor": "_jobs.confirm.api",
    "confirm": "_jobs.confirm.api",
    "propose": "_jobs.confirm.proposal",
    "ConfirmResult": "_jobs.confirm.result",
    "correct": "_jobs.confirm.rows",
    "RankMonitor": "_jobs.rank.api",
    "rank": "_jobs.rank.api",
    "RankResult": "_jobs.rank.result",
    "Repair": "_jobs.repair.repair",
    "ColumnMap": "_schema.mapping",
}
_MODULES = "arrays", "corrections", "features", "planning", "simulate", "skeptics", "sources", "spark"

if TYPE_CHECKING:
    from . import arrays, corrections, features, planning, simulate, skeptics, sources, spark
    from ._api.inspect import Inspection, inspect
    from ._api.load import load
    from ._jobs.audit.api import AuditMonitor, audit
    from ._jobs.audit.result import AuditResult
    from ._jobs.compare.api import CompareMonitor, compare
    from ._jobs.compare.result import CompareResult
    from ._jobs.confirm.api import ConfirmMonitor, confirm
    from ._jobs.confirm.proposal import propose
    from ._jobs.confirm.result import ConfirmResult
    from ._jobs.confirm.rows import correct
    from ._jobs.rank.api import RankMonitor, rank
    from ._jobs.rank.result import RankResult
    from ._jobs.repair.repair import Repair
    from ._schema.mapping import ColumnMap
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
    "RankMonitor",
    "RankResult",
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
    "rank",
    "simulate",
    "skeptics",
    "sources",
    "spark",
]
