"""Long work says how far it is, for the command line to show."""

from collections.abc import Callable
from contextvars import ContextVar

#: Is told what is being done, and the share of it that is finished.
LISTENER: ContextVar[Callable[[str, float], None] | None] = ContextVar("listener", default=None)


def report(stage: str, share: float = 0.0) -> None:
    if listener := LISTENER.get():
        listener(stage, share)
