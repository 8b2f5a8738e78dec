"""Ends the run with a table of rows per second, and of speed relative to each group's baseline."""

import pytest

RESULTS = {}


@pytest.fixture
def measure(benchmark):
    def run(group, name, rows, work):
        benchmark.group, benchmark.name = group, name
        benchmark.pedantic(work, rounds=7 if rows > 10_000 else 500, warmup_rounds=1)
        if benchmark.stats:
            RESULTS.setdefault(group, []).append((name, rows / benchmark.stats.stats.median))

    return run


def pytest_terminal_summary(terminalreporter):
    for group, results in RESULTS.items():
        terminalreporter.section(group)
        for name, speed in results:
            terminalreporter.line(f"{name:36}{speed / 1e6:9.2f} million rows/s{speed / results[0][1]:8.2f}x")
