"""Polars waits for ever in a forked child if its threads had started in the parent."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

_PROCESS = Path("/proc/self")
#: Linux sets this flag on a process that has been forked and has not started another program since.
_FORKED = 0x40


def refuse_if_forked() -> None:
    if _has_lost_its_threads(os.getpid()):
        raise RuntimeError(
            "this process was forked from one that had used Polars, which would hang here; start workers "
            "with multiprocessing.get_context('spawn'), or use sidebet.arrays"
        )


@cache
def _has_lost_its_threads(process: int) -> bool:
    """Asking for the size of Polars' pool starts its threads, unless it believes that they are running."""
    if not _PROCESS.exists():
        return False
    flags = int((_PROCESS / "stat").read_text().rpartition(")")[2].split()[6])
    if not flags & _FORKED:
        return False
    before = _threads()
    pl.thread_pool_size()
    after = _threads()
    has_started_now = not after.keys() <= before.keys()
    return not has_started_now and not any(re.fullmatch(r"polars-\d+", name) for name in after.values())


def _threads() -> dict[str, str]:
    """The name of each thread of this process, by its id."""
    names = {}
    for task in (_PROCESS / "task").iterdir():
        with suppress(OSError):  # The thread has just ended.
            names[task.name] = (task / "comm").read_text().strip()
    return names
