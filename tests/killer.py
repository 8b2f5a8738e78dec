"""Update each state given in a child process, and kill the child at a random moment. Polars is used only there."""

import os
import random
import signal
import sys
import time

from sidebet import load
from sidebet._update import records

if __name__ == "__main__":
    day, *folders = sys.argv[1:]
    random.seed(0)
    usual = 0.0
    for number, folder in enumerate(folders):
        start = time.monotonic()
        if not (child := os.fork()):
            if number % 2:
                records.MOST_IN_MEMORY = 0
            monitor = load(folder)
            monitor.update(day)
            monitor.save(folder)
            os._exit(0)
        # The first few run to their end, to show how long that takes. Saving comes last, so aim mostly there.
        if number >= 4:
            time.sleep(usual * random.triangular(0, 1.5, 0.9))
            os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        if number < 4:
            usual = time.monotonic() - start
