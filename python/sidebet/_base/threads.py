"""Work that is shared among threads, and that says how far it is."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from .progress import report_progress

_MOST_THREADS = 32


def in_turn[T, U](work: Callable[[T], U], items: Sequence[T], stage: str, *, threads: int, ahead: int) -> Iterator[U]:
    """Yield the answer for each item in order. At most `ahead` answers are being worked on or wait to be taken."""
    pool = ThreadPoolExecutor(threads)
    try:
        waiting = iter(items)
        running = deque(pool.submit(work, item) for item in islice(waiting, ahead))
        for done in range(len(items)):
            report_progress(stage, done / len(items))
            answer = running.popleft().result()
            running.extend(pool.submit(work, item) for item in islice(waiting, 1))
            yield answer
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel[T, U](work: Callable[[T], U], items: Iterable[T], threads: int | None, stage: str) -> list[U]:
    """The answer for each item. By default there are more threads than cores, since some will wait for the disk."""
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    threads = threads or min(2 * (os.cpu_count() or 1), _MOST_THREADS)
    return list(in_turn(work, items, stage, threads=threads, ahead=len(items)))
