"""Bringing a state of format 2 up to format 3. Every count and e-value is kept, and what is new starts from nothing.

Each kind of fleet brings up its own arrays, in `Ledger.upgraded`.
"""

from dataclasses import replace

import numpy as np

from .._update.records import Records
from .._update.state import State


def with_upgraded_records(state: State, version: int) -> State:
    """The core lays out each series' record anew. A large state is written to the temporary folder on the way."""
    upgraded = replace(
        state, home=None, records={rule_name: Records.of(rule) for rule_name, rule in state.plan.rules.items()}
    )
    for rule_name, old in state.records.items():
        core = state.plan.rules[rule_name].core
        for number, bucket in enumerate(old.buckets):
            records = core.upgrade(version, old.read(bucket).ravel()).reshape(bucket.rows, -1)
            upgraded = upgraded.replaced(rule_name, number * old.capacity + np.arange(bucket.rows), records)
    return replace(upgraded, home=state.home)
