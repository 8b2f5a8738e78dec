"""The result of an audit, as tables that are built when first asked for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from ._core import InputError
from ._engine import NEVER, Array
from ._options import AuditOptions
from ._plan import Plan
from ._rule import Rule, effect, rate
from ._summary import summarise
from ._tables import Table, restore_times

_COLUMNS = (
    *("horizon", "quantile", "feature", "n", "log_e", "p_value", "rejected_at", "flagged", "driver"),
    *("hit_rate", "tie_rate", "condition", "direction", "effect"),
)
#: How many of horizon, quantile and feature tell the rows of each table apart within a series.
_DEPTH = {"series": 0, "tests": 2, "features": 3}


def check_key_names(options: AuditOptions) -> None:
    taken = (*_COLUMNS, *([] if None in options.models else ["model"]))
    for name in (*options.keys.series, options.keys.time):
        if name in taken:
            raise InputError(f"results have a column {name!r} of their own, so rename the key column {name!r}")


class AuditResult:
    """What an audit found. Print it for a summary. The tables are described in `docs/audit.md`."""

    def __init__(
        self, plan: Plan, keys: pl.DataFrame, reports: Mapping[str | None, Array], left_out: Array, table: Table | None
    ) -> None:
        self._plan, self._keys, self._reports, self._left_out, self._table = (plan, keys, reports, left_out, table)
        self._built: dict[str, pl.DataFrame] = {}

    @property
    def series(self) -> pl.DataFrame:
        """One row per series and model: `n`, `log_e`, `p_value`, `rejected_at`, `flagged` and `driver`."""
        return self._once("series", self._series)

    @property
    def tests(self) -> pl.DataFrame:
        """One row per series, model, `horizon` and `quantile`: the test that uses all features."""
        return self._once("tests", self._tests)

    @property
    def features(self) -> pl.DataFrame:
        """One row per test and `feature`: the test that uses that feature alone, or none for "marginal"."""
        return self._once("features", self._features)

    @property
    def skipped(self) -> pl.DataFrame:
        """How many `rows` were left out or treated specially, for each `reason` that applied."""
        repeated, late, pending = self._left_out
        tied = self._plan.options.betting.missing == "tie"

        def count(name: str) -> int:
            return max(int(reports["series"][name].sum()) for reports in self._reports.values())

        counts = {
            "excluded": count("excluded"),
            "missing forecast": count("missing_forecast"),
            "missing outcome" + (", settled as a tie" if tied else ""): count("missing_outcome"),
            "pending": pending,
            "repeated": repeated,
            "already seen or late": late,
            "crossing quantiles, audited as issued": count("crossing"),
        }
        rows = [(reason, int(rows)) for reason, rows in counts.items() if rows]
        return pl.DataFrame(rows, schema={"reason": pl.String, "rows": pl.Int64}, orient="row")

    def paths(self, ids: Any = None, *, of: Literal["series", "tests", "features"] = "series") -> pl.DataFrame:
        """`log_e` after each time, for chosen series, by replaying their rows.

        `ids` is a series' key or a list of them. A key of several columns is a tuple. Omit it if the audit had
        no `series=`. `of` names the table whose `log_e` is followed.
        """
        if self._table is None:
            raise InputError("a monitor keeps no history to replay; call sidebet.audit on those series' rows")
        if of not in _DEPTH:
            raise InputError(f"of must be one of {list(_DEPTH)}, got {of!r}")
        chosen, parts = self._find(ids), []
        panel = self._table.take(chosen)
        for model, rule in self._plan.rules.items():
            series, times, log_e = rule.core.trace(panel, of)
            times = np.repeat(times, len(log_e) // max(len(times), 1))
            time = restore_times(self._plan.options.keys.time, times, self._plan.time_type)
            parts.append(self._frame(model, chosen[series], of, {time.name: time, "log_e": log_e}))
        return pl.concat(parts)

    def summary(self) -> str:
        """The text that printing the result shows."""
        return summarise(self)

    __str__ = __repr__ = summary

    def _once(self, name: str, columns: Callable[[Rule, Array], Mapping[str, Any]]) -> pl.DataFrame:
        if name not in self._built:
            order, parts = self._order, []
            for model, rule in self._plan.rules.items():
                reports = self._reports[model][name]
                parts.append(
                    self._frame(model, order, name, columns(rule, reports if order is None else reports[order]))
                )
            self._built[name] = pl.concat(parts)
        return self._built[name].clone()

    @cached_property
    def _order(self) -> Array | None:
        """The positions of the series in order of key, unless they are so already."""
        keys = self._keys
        if keys.height < 2 or (keys.width == 1 and keys.to_series().is_sorted()):
            return None
        return keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()

    def _frame(self, model: str | None, series: Array | None, table: str, columns: Mapping[str, Any]) -> pl.DataFrame:
        """Put the keys of some series and of their tests or features before these columns."""
        rule = self._plan.rules[model]
        axes = [
            pl.Series("horizon", list(self._plan.schedule.steps), pl.Int64),
            pl.Series("quantile", rule.levels, pl.Float64),
            pl.Series("feature", rule.directions, pl.String),
        ][: _DEPTH[table]]
        values = [
            column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column.flatten(), nan_to_null=True)
            for name, column in columns.items()
        ]
        keys = self._keys if series is None or not self._keys.width else self._keys[series]
        rows, each = np.arange(len(values[0])), 1
        inner: list[pl.Series] = []
        for axis in reversed(axes):
            inner.insert(0, axis[rows // each % len(axis)])
            each *= len(axis)
        outer = keys[rows // each] if each > 1 and keys.width else keys
        name = [] if model is None else [pl.repeat(model, len(rows), eager=True).alias("model")]
        return pl.DataFrame([*outer, *name, *inner, *values])

    def _evidence(self, reports: Array) -> dict[str, Any]:
        crossed = restore_times("rejected_at", reports["crossed_at"], self._plan.time_type)
        return {"log_e": reports["log_e"], "p_value": reports["p_value"], "rejected_at": crossed}

    def _series(self, rule: Rule, series: Array) -> dict[str, Any]:
        driver = np.where(series["crossed_at"] == NEVER, len(rule.directions), series["driver"])
        return {
            "n": series["n"].astype(np.int64),
            **self._evidence(series),
            "flagged": rule.flagged(series),
            "driver": pl.Series([*rule.directions, None])[driver],
        }

    def _tests(self, rule: Rule, tests: Array) -> dict[str, Any]:
        return {
            "n": tests["n"].astype(np.int64),
            "hit_rate": rate(tests["at_most"], tests["n"]),
            "tie_rate": rate(tests["at_most"] - tests["below"], tests["n"]),
            **self._evidence(tests),
        }

    def _features(self, rule: Rule, features: Array) -> dict[str, Any]:
        size = effect(features, np.array(rule.levels)[:, None])
        direction = np.where(size > 0, 0, np.where(size < 0, 1, 2)).reshape(-1)
        return {
            "log_e": features["log_e"],
            "condition": self._conditions(np.arange(len(rule.directions)), features["condition"]),
            "n": features["n"].astype(np.int64),
            "hit_rate": rate(features["at_most"], features["n"]),
            "direction": pl.Series(["too high", "too low", None])[direction],
            "effect": size,
        }

    def _conditions(self, directions: Array, codes: Array) -> pl.Series:
        """The label of each code, given the direction it belongs to."""
        labels: Sequence[list[str]] = [[], *self._plan.labels.values()]
        starts = np.cumsum([2, *map(len, labels)])[directions]
        index = np.where(np.isnan(codes), 0, np.where(np.isinf(codes), 1, starts + codes.astype("f8")))
        names = pl.Series([None, "(other)", *(label for some in labels for label in some)], dtype=pl.String)
        return names[index.astype(np.int64).reshape(-1)]

    def _find(self, ids: Any) -> Array:
        keys = self._keys
        if not keys.width:
            if ids is not None:
                raise InputError(f"the audit had no series=, so paths takes no ids, got {ids!r}")
            return np.zeros(1, np.int64)
        single = not isinstance(ids, list | tuple | range | pl.Series | np.ndarray)
        if single or (isinstance(ids, tuple) and keys.width > 1 and not isinstance(next(iter(ids), ()), tuple | list)):
            ids = [ids]
        positions = {key: position for position, key in enumerate(keys.iter_rows())}
        wanted = [tuple(key) if isinstance(key, tuple | list) else (key,) for key in ids]
        for key in wanted:
            if key not in positions:
                raise InputError(f"no series has {keys.columns} equal to {key}; the first is {keys.row(0)}")
        return np.array([positions[key] for key in dict.fromkeys(wanted)], np.int64)
