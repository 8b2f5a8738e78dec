"""What every result has: tables that are built when first asked for, paths by replay, and a report."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol

import numpy as np
import polars as pl

from ._core import InputError
from ._engine import Array, Panel, Rule
from ._fleet import Fleets, Traits
from ._layouts import ColumnMap
from ._part import Part
from ._plan import ByModel, O, Plan, R
from ._receipt import Receipt
from ._tables import keys_in, restore_times, totals_among, unknown
from ._words import plainly, plural

if TYPE_CHECKING:
    from ._report.page import Page
    from ._report.plots import Plot


class History(Protocol):
    """What is left of the rows behind a result. Series are given by their positions in its reports."""

    def has_rows(self, series: Array) -> Array: ...

    def rows(self, slot: str | None, series: Array) -> Panel: ...

    def fleets(self) -> Fleets: ...

    def traits(self) -> Traits: ...

    def again(self, slot: str | None, series: Array, rule: Rule) -> Array:
        """Their reports by a rule that has the same state as the plan's rule of this name."""

    def sample(self) -> pl.DataFrame:
        """Whatever rows there are."""


class Result(ABC, Generic[O, R]):
    #: The attributes that are tables.
    TABLES: ClassVar[tuple[str, ...]] = "series", "skipped", "unjudged", "joins", "changes"

    def __init__(
        self, plan: Plan[O, R], keys: pl.DataFrame, reports: ByModel, receipt: Receipt, history: History
    ) -> None:
        self._plan, self._keys, self._reports, self._history = plan, keys, reports, history
        self._own_receipt = receipt
        self._built: dict[Hashable, pl.DataFrame] = {}

    @abstractmethod
    def summary(self) -> str:
        """The text that printing the result shows."""

    @abstractmethod
    def _verdict(self, part: Part[R]) -> Iterator[str]:
        """The lines of the summary about one model."""

    @abstractmethod
    def _page(self) -> "Page":
        """The contents of the report."""

    @abstractmethod
    def _axes(self, rule: R) -> dict[str, list[pl.Series]]:
        """For each table in a report: the keys that tell its rows apart within a series, outermost first."""

    @abstractmethod
    def _reasons(self) -> dict[str, str]:
        """What `skipped` calls each count of a series' report."""

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self._page().fragment()

    @property
    def mapping(self) -> ColumnMap:
        """Which column played which role."""
        return self._plan.mapping

    @property
    def joins(self) -> pl.DataFrame:
        """For each `table` that was joined: how many `rows` of forecasts there were, and how many it `matched`."""
        return self._receipt.join_table()

    @property
    def skipped(self) -> pl.DataFrame:
        """How many `rows` were left out or treated specially, for each `reason` that applied."""
        counts = {
            reason: max(reports["series"][name].sum() for reports in self._reports.values())
            for name, reason in self._reasons().items()
        }
        rows = [(reason, int(rows)) for reason, rows in (counts | self._receipt.left_out).items() if rows]
        return pl.DataFrame(rows, schema={"reason": pl.String, "rows": pl.Int64}, orient="row")

    @property
    def unjudged(self) -> pl.DataFrame:
        """The series with too little data or whose outcomes have stopped: `status`, `n` and `last_outcome`."""
        return self._once("unjudged", self._unjudged, like="series").drop_nulls("status")

    @property
    def changes(self) -> pl.DataFrame:
        """The series in which the change detector has alarmed: how often, when, and its estimate of when and what.

        Its false alarms are limited by `run_length`, not by `alpha`.
        """
        if self._plan.options.run_length is None:
            raise InputError("there is no change detector; pass run_length=, the mean steps between its false alarms")
        return self._cached("changes", lambda: pl.concat(map(self._changes, self._parts)))

    def paths(self, ids: Any = None, *, of: str = "series") -> pl.DataFrame:
        """`log_e` after each time, for chosen series, by replaying their rows.

        `ids` is a series' key, a list of them or a frame with the key columns. A key of several columns is a
        tuple. Omit it if there was no `series=`. `of` names the table whose `log_e` is followed.
        """
        rule = self._parts[0].rule
        tables = [name for name in self._axes(rule) if "log_e" in (rule.report[name].base.names or ())]
        if of not in tables:
            raise InputError(f"of must be one of {tables}, got {of!r}")
        frames = []
        for part, chosen in self._find(ids, self._parts):
            series, times, log_e = part.rule.trace(self._replay(part, chosen), of)
            time = self._times(self.mapping.time, np.repeat(times, len(log_e) // max(len(times), 1)))
            frames.append(self._frame(part, chosen[series], of, {time.name: time, "log_e": log_e}))
        return pl.concat(frames)

    def plot_paths(self, ids: Any = None, *, model: str | None = None) -> "Plot":
        """Evidence over time with its boundaries, for chosen series or else those with the most."""
        from ._report import plots

        part = self._part(model)
        return plots.paths(self, part, None if ids is None else self._find(ids, [part])[0][1])

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        self._page().write(path)

    @cached_property
    def _receipt(self) -> Receipt:
        """With a note on any series that looks like a row of totals."""
        return replace(self._own_receipt, notes=[*self._own_receipt.notes, *totals_among(self._keys)])

    @cached_property
    def _parts(self) -> list[Part[R]]:
        column, rules = self.mapping.model, self._plan.rules
        if column is None:
            positions = np.arange(max(self._keys.height, 1))
            return [Part(name, name, rules[name], self._keys, self._reports[name], positions) for name in rules]
        names, keys = self._keys[column].cast(pl.String).to_frame("name"), self._keys.drop(column)
        groups = names.with_row_index().group_by("name").agg("index").sort("name")
        rows = (np.asarray(one) for one in groups["index"])
        return [
            Part(name, None, rules[None], keys[own] if keys.width else keys, self._reports[None][own], own)
            for name, own in zip(groups["name"], rows, strict=True)
        ]

    def _part(self, model: str | None) -> Part[R]:
        """The model of that name, or else the one with the most series flagged."""
        if model is None:
            return max(self._parts, key=lambda part: part.flagged.sum())
        for part in self._parts:
            if part.model == model:
                return part
        raise InputError(f"model must be one of {[part.model for part in self._parts]}, got {model!r}")

    def _verdicts(self) -> Iterator[str]:
        for part in self._parts:
            yield from [*([] if part.model is None else [""]), *self._verdict(part), *self._change_lines(part)]

    def _notes(self, advice: Iterable[str]) -> list[str]:
        """The closing lines of a summary."""
        notes = [f"{plural(rows, 'row')}: {reason}" for reason, rows in self.skipped.iter_rows()]
        sections = {"Notes": [*notes, *self._receipt.lines(), *advice]}
        sections["Read as"] = [] if self.mapping.is_named else str(self.mapping).splitlines()
        return [line for name, some in sections.items() if some for line in ("", name, *(f"  {one}" for one in some))]

    def _unjudged(self, part: Part[R]) -> dict[str, Any]:
        status = np.where(part.stale, 0, np.where(part.too_short, 1, 2))
        series, status = part.sorted("series"), status if part.order is None else status[part.order]
        return {
            "status": pl.Series(["stale", "too little data", None])[status],
            "n": series["n"].astype(np.int64),
            "last_outcome": self._times("", series["last"]),
        }

    def _causes(self, part: Part[R], series: Array) -> dict[str, Any]:
        """The columns of `changes` that name the bet behind the latest alarm of these series' reports."""
        return {}

    def _changes(self, part: Part[R]) -> pl.DataFrame:
        chosen = np.flatnonzero(part.sorted("series")["alarms"])
        chosen = chosen if part.order is None else part.order[chosen]
        series = part.reports["series"][chosen]
        times = {name: self._times("", series[name]) for name in ("first_alarm", "last_alarm", "began")}
        return self._frame(
            part, chosen, "series", {"alarms": series["alarms"].astype(np.int64), **times, **self._causes(part, series)}
        )

    def _change_lines(self, part: Part[R]) -> Iterator[str]:
        if (run_length := self._plan.options.run_length) is not None:
            alarms, steps = part.reports["series"]["alarms"], int(part.reports["series"]["steps"].sum())
            yield (
                f"Change detector: {plural(int(alarms.sum()), 'alarm')} in {np.count_nonzero(alarms):,} series. Chance "
                f"alone explains up to {steps / run_length:,.1f} on average, one in {run_length:,.0f} steps. That is "
                "its only guarantee: alpha does not apply."
            )

    def _times(self, name: str, ticks: Array) -> pl.Series:
        return restore_times(name, ticks, self._plan.time_type)

    def _evidence(self, reports: Array) -> dict[str, Any]:
        crossed = self._times("rejected_at", reports["crossed_at"])
        return {"log_e": reports["log_e"], "p_value": reports["p_value"], "rejected_at": crossed}

    def _when(self, ticks: int) -> str:
        return plainly(self._times("", np.array([ticks]))[0])

    def _replayable(self, part: Part[R], count: int) -> Array:
        """The series with the most evidence among those whose paths can be had."""
        return part.strongest(count, among=self._history.has_rows(part.positions))

    @property
    def _has_lower_boundary(self) -> bool:
        """Whether `log_e` falling to log(alpha) decides something."""
        return False

    def _replay(self, part: Part[R], series: Array) -> Panel:
        return self._history.rows(part.slot, part.positions[series])

    def _lines(self, part: Part[R], series: int) -> tuple[pl.Series, dict[str, Array]]:
        """The times of a series, and the paths of `log_e` to plot."""
        _, times, log_e = part.rule.trace(self._replay(part, np.array([series])), "series")
        return self._times(self.mapping.time, times), {"evidence": log_e}

    def _cached(self, key: Hashable, build: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        if key not in self._built:
            self._built[key] = build()
        return self._built[key].clone()

    def _once(self, name: str, columns: Callable[[Part[R]], Mapping[str, Any]], like: str = "") -> pl.DataFrame:
        """Build a table that has the keys of the part of the reports with its name, or else of `like`."""
        frames = (self._frame(part, part.order, like or name, columns(part)) for part in self._parts)
        return self._cached(name, lambda: pl.concat(frames))

    def _frame(self, part: Part[R], series: Array | None, table: str, columns: Mapping[str, Any]) -> pl.DataFrame:
        """Put the keys of some series, and of a table's rows within each, before these columns."""
        values = [
            column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column.flatten(), nan_to_null=True)
            for name, column in columns.items()
        ]
        keys = part.keys if series is None or not part.keys.width else part.keys[series]
        rows, each = np.arange(len(values[0])), 1
        inner: list[pl.Series] = []
        for axis in reversed(self._axes(part.rule)[table]):
            inner.insert(0, axis[rows // each % len(axis)])
            each *= len(axis)
        outer = keys[rows // each] if each > 1 and keys.width else keys
        return part.named(pl.DataFrame([*outer, *inner, *values]), keys.width)

    def _find(self, ids: Any, parts: list[Part[R]]) -> list[tuple[Part[R], Array]]:
        """The chosen series of each part that has any."""
        first = parts[0].keys
        if not first.width and ids is None:
            return [(part, np.zeros(1, np.int64)) for part in parts]
        wanted = keys_in(ids, first)
        positions = [{key: position for position, key in enumerate(part.keys.iter_rows())} for part in parts]
        for key in wanted:
            if not any(key in own for own in positions):
                raise unknown(key, first)
        chosen = ([own[key] for key in dict.fromkeys(wanted) if key in own] for own in positions)
        return [(part, np.array(own, np.int64)) for part, own in zip(parts, chosen, strict=True) if own or not wanted]
