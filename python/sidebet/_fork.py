"""Polars waits for ever in a forked child if its threads had started in the parent."""

import os
from pathlib import Path


class _Fork:
    started = False
    stranded = False

    @classmethod
    def before(cls) -> None:
        for path in Path("/proc/self/task").glob("*/comm"):
            try:
                cls.started |= path.read_text().startswith(("polars-0", "async-executor"))
            except OSError:  # The thread has just ended.
                continue

    @classmethod
    def in_child(cls) -> None:
        cls.stranded = cls.started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_Fork.before, after_in_child=_Fork.in_child)


def refuse_if_forked() -> None:
    if _Fork.stranded:
        raise RuntimeError(
            "this process was forked from one that had used Polars, which would hang here; start workers "
            "with multiprocessing.get_context('spawn'), or use sidebet.arrays"
        )
