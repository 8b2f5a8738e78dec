"""Every job. The commands and `load` follow from this list."""

from collections.abc import Callable, Collection, Mapping
from inspect import Parameter, signature
from typing import NamedTuple

from .._core import InputError
from .._jobs.audit.api import AuditMonitor, audit
from .._jobs.compare.api import CompareMonitor, compare
from .._jobs.confirm.api import ConfirmMonitor, confirm
from .._jobs.monitor import AnyMonitor
from .._jobs.rank.api import RankMonitor, rank
from .._jobs.result import AnyResult


class Registered(NamedTuple):
    #: Runs the job once. Its keywords are the flags of its command, and its docstring opens with that one's help.
    run: Callable[..., AnyResult]
    monitor: type[AnyMonitor]
    #: Flags for what it cannot do without, as an example.
    example: str = ""

    @property
    def keywords(self) -> Mapping[str, Parameter]:
        return {name: one for name, one in signature(self.run).parameters.items() if one.kind == one.KEYWORD_ONLY}

    @property
    def required(self) -> list[str]:
        """The options that have no default. Giving them is what chooses this job for a new monitor."""
        return [name for name, keyword in self.keywords.items() if keyword.default is keyword.empty]

    def need_required(self, options: Collection[str]) -> None:
        if not set(options) >= set(self.required):
            raise InputError(f"say what to {self.monitor.JOB.NAME}, such as {self.example}")


#: A new monitor has the first, unless its options choose another.
JOBS = (
    Registered(audit, AuditMonitor),
    Registered(compare, CompareMonitor, "--champion old --challenger new --quantile 0.9, or --repair"),
    Registered(rank, RankMonitor),
    Registered(confirm, ConfirmMonitor, "--correction 'MeanShift(0.5)' --source 'Normal(mean=0, sd=1)'"),
)
