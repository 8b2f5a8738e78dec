"""Times each case in turn with its alternatives, and ends the run with one table of ratios."""

import time
from statistics import median

import pytest

#: By section: each case's name, rows, seconds, and the seconds of its alternatives and of its limit.
TABLE, REMARKS = {}, []


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@pytest.fixture
def race(benchmark):
    """`peers` are what a user could run instead, by name. `limit` is work that any tool would have to do."""

    def run(section, name, rows, work, peers, limit, *, before=lambda: None):
        others = {**peers, "": limit}
        times = {who: [] for who in others}

        def run_others():
            before()
            for who, other in others.items():
                times[who].append(seconds_of(other))

        benchmark.group, benchmark.name = section, name
        benchmark.pedantic(work, setup=run_others, rounds=3 if rows > 10_000 else 300, warmup_rounds=1)
        if benchmark.stats:
            medians = {who: median(own[1:]) for who, own in times.items()}
            least = medians.pop("")
            TABLE.setdefault(section, []).append((name, rows, benchmark.stats.stats.median, medians, least))

    return run


@pytest.fixture
def remark():
    return REMARKS.append


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.line
    write("\n| Case | Million rows/s | Fastest alternative | Times as fast | Times the limit |\n|---|---|---|---|---|")
    for section, cases in TABLE.items():
        write(f"| **{section}** | | | | |")
        for name, rows, seconds, peers, least in cases:
            best = min(peers, key=peers.get, default="")
            ratio = f"{peers[best] / seconds:.2g}" if peers else ""
            write(f"| {name} | {float(f'{rows / seconds / 1e6:.2g}'):g} | {best} | {ratio} | {seconds / least:.1f} |")
    for remark in REMARKS:
        write(remark)
