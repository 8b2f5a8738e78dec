"""Long work says how far it is, for the command line to show."""

from collections.abc import Callable
from contextvars import ContextVar

#: Is told what is being done, and the share of it that is finished.
PROGRESS_LISTENER: ContextVar[Callable[[str, float], None] | None] = ContextVar("listener", default=None)


def report_progress(stage: str, share: float = 0.0) -> None:
    if listener := PROGRESS_LISTENER.get():
        listener(stage, share)
