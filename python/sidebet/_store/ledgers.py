"""The evidence about a state's fleets as one table, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._base import saved_format
from .._base.arrays import Array
from .._update.fleet.calendar import Fleets
from .._update.ledger import Ledger
from .._update.plan import AnyPlan


def ledger_rows(ledgers: Mapping[str | None, Sequence[Ledger]], plan: AnyPlan) -> pl.DataFrame:
    """A ledger is a row, and each of its arrays a list of numbers."""
    rows = []
    for rule_name, own in ledgers.items():
        for ledger in own:
            arrays = saved_format.saved(ledger, saved_format.LEDGERS[plan.job.NAME])
            lists = [pl.Series(name, array.ravel()).implode() for name, array in arrays.items()]
            rows.append(pl.DataFrame([pl.Series("model", [rule_name], pl.String), *lists]))
    return pl.concat(rows) if rows else pl.DataFrame()


def fleets_of(keys: pl.DataFrame, rows: pl.DataFrame | None, plan: AnyPlan, version: int) -> Fleets:
    if rows is None:
        return Fleets(keys, None)
    if rows.is_empty():
        return Fleets(keys)
    fields = saved_format.LEDGERS[plan.job.NAME]
    names = {**saved_format.FORMER_LEDGERS.get(version, {}), **fields}
    ledgers = {}
    for rule_name, rule in plan.rules.items():
        own = rows.filter(pl.col("model").eq_missing(rule_name)).drop("model").rename(names.__getitem__)
        flat: list[Mapping[str, Array]] = [{one.name: one[row].to_numpy() for one in own} for row in range(own.height)]
        if version != saved_format.VERSION:
            flat = [plan.ledger.upgraded(rule, arrays, version) for arrays in flat]
        blank = plan.ledger.empty(rule)
        ledgers[rule_name] = tuple(
            _shaped_like(blank, {name: arrays[name] for name in fields.values()}) for arrays in flat
        )
    return Fleets(keys, ledgers)


def _shaped_like(blank: Ledger, flat: Mapping[str, Array]) -> Ledger:
    """An array that is empty in the blank ledger may have any number of rows."""
    arrays: dict[str, Any] = {}
    for name, values in flat.items():
        like = getattr(blank, name)
        arrays[name] = values.astype(like.dtype).reshape(like.shape if len(like) else (-1, *like.shape[1:]))
    return replace(blank, **arrays)
