"""Ends the run with a table of rows per second, and of speed relative to each group's baseline."""

import pytest

RESULTS, REMARKS = {}, []


@pytest.fixture
def measure(benchmark):
    def run(group, name, rows, work, *, setup=None, rounds=None):
        benchmark.group, benchmark.name = group, name
        benchmark.pedantic(
            work, setup=setup, rounds=rounds or (20 if rows is None else 7 if rows > 10_000 else 500), warmup_rounds=1
        )
        if benchmark.stats:
            RESULTS.setdefault(group, []).append((name, rows, benchmark.stats.stats.median))

    return run


@pytest.fixture
def remark():
    return REMARKS.append


def pytest_terminal_summary(terminalreporter):
    for group, results in RESULTS.items():
        terminalreporter.section(group)
        baseline = (results[0][1] or 1) / results[0][2]
        for name, rows, seconds in results:
            figure = f"{seconds * 1e3:9.1f} ms" if rows is None else f"{rows / seconds / 1e6:9.2f} million rows/s"
            terminalreporter.line(f"{name:36}{figure:24}{(rows or 1) / seconds / baseline:8.2f}x")
    for remark in REMARKS:
        terminalreporter.line(remark)
