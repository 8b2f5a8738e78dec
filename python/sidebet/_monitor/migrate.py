"""Bringing a state of format 2 up to format 3. Every count and e-value is kept, and what is new starts from nothing."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._audit.rule import AuditRule
from .._compare.rule import CompareRule
from .._engine import Array
from .records import Records
from .state import State


def with_upgraded_records(state: State, version: int) -> State:
    """The core lays out each series' record anew. A large state is written to the temporary folder on the way."""
    upgraded = replace(state, home=None, records={slot: Records.of(rule) for slot, rule in state.plan.rules.items()})
    for slot, old in state.records.items():
        core = state.plan.rules[slot].core
        for number, bucket in enumerate(old.buckets):
            records = core.upgrade(version, old.read(bucket).ravel()).reshape(bucket.rows, -1)
            upgraded = upgraded.replaced(slot, number * old.capacity + np.arange(bucket.rows), records)
    return replace(upgraded, home=state.home)


def upgraded_ledger(arrays: Mapping[str, Array], rule: AuditRule | CompareRule, version: int) -> Mapping[str, Array]:
    """The flat arrays of a fleet. Format 2 did not count an audit's missing outcomes, so its earlier ones stay ties."""
    if isinstance(rule, CompareRule):
        return {**arrays, "record": rule.of_fleet.core.upgrade(version, arrays["record"])}
    horizons = len(rule.steps)
    cells = rule.cells, len(rule.levels)
    levels = np.array(rule.levels)
    scores = arrays["edges"].reshape(-1, horizons, 4, *cells)[-1]
    rows = arrays["counts"].reshape(-1, horizons, 3, *cells)[-1, :, 0]
    dates = arrays["dates"].reshape(horizons, *cells)
    below = scores[:, 0] + dates * (levels + rule.tolerance)
    at_most = scores[:, 1] + dates * (levels - rule.tolerance)

    tally = rule.cells * len(rule.levels)
    old_words = rule.ledger.census_words(rule) // horizons - tally
    census = arrays["open_census"].reshape(-1, old_words)
    census = np.insert(census, [3 * tally] * tally, 0, axis=1)
    return {**arrays, "seen": np.stack([dates, below, at_most, rows], 1).ravel(), "open_census": census.ravel()}
