"""Taking a delivery of forecasts and outcomes into the window of one part."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ... import _core
from ..._base.arrays import NEVER, Array
from ..._base.columns import is_present
from ..._base.engine import Column, Engine, Panel
from ..._panel.columns import bad_row
from ..._panel.features import outcome_column
from ..._panel.table import Table
from ..._schema.join import Lookup
from ..._schema.keys import retyped, to_ticks
from ..._schema.mapping import ColumnMap
from ..fleet.calendar import Fleets, groups_of
from ..job import AnyJob
from ..part import News, Part
from ..plan import panel_columns
from ..window.clock import Clock, Steps
from ..window.marks import Marked, marks_of
from ..window.order import POSITION, identity, in_order, refuse_conflicts, repeats
from ..window.reasons import REPEATED, RETIRED
from ..window.types import alike, stacked
from .too_late import with_old_rows_noted
from .versions import OUTCOME_BEFORE, WAS_THERE, merged

_ROWS_PER_PROBE = 192


class Delivery(NamedTuple):
    """Some forecasts, which have any outcomes that came with them, and the actuals if those came apart."""

    rows: pl.DataFrame
    actuals: Lookup | None


@dataclass(frozen=True, kw_only=True)
class Intake:
    """What every part is told of the monitor. It can be pickled."""

    job: AnyJob
    mapping: ColumnMap
    #: The columns of the monitor's rows, with the types that their keys have.
    blank: pl.DataFrame
    clock: Clock
    fleets: Fleets
    #: Whether the actuals were sent before the rows in the window, so that they only fill blanks and revise nothing.
    has_older_actuals: bool = False

    def typed(self, delivery: Delivery) -> Delivery:
        """With its keys typed as in the first, and with no blank among the actuals."""
        rows, actuals = delivery
        rows = rows if rows.height else self.blank
        rows = rows.with_columns(retyped(rows[name], self.blank[name]) for name in self.mapping.keys.columns)
        if actuals is not None:
            outcomes = actuals.typed_as(self.blank).drop_nulls(actuals.on)
            actuals = replace(actuals, frame=outcomes.filter(is_present(outcomes[self.mapping.outcome])))
        return Delivery(rows, actuals)

    def delivered(self, part: Part, delivery: Delivery) -> Part:
        """The part with a typed delivery in its window, and with `news` of what became of that."""
        counts: Counter[str] = Counter()
        known = part.has_begun()
        part, rows = self._placed(part, delivery.rows, counts)
        part, rows = self._without_old_rows(part, rows, counts)
        part, actuals = self._without_old_actuals(part, delivery.actuals, counts)
        self._refuse_bad_rows(rows)
        if rows.is_empty() and actuals.is_empty():
            return replace(part, news=News(counts))

        # Most deliveries are later than all that the window has, and then there is nothing to merge.
        keys = self.mapping.keys
        window, rows = alike(part.window(), rows, self._compared)
        earliest = min(to_ticks(frame[keys.time]).min() for frame in (rows, actuals) if frame.height)
        is_reached = to_ticks(window[keys.time]) >= earliest
        is_reached &= ~part.standing["is_retired"].to_numpy()[window[POSITION].to_numpy()]
        if self.has_older_actuals:
            part = replace(part, early=self._unmatched(actuals, part.early, rows))
            actuals = actuals.clear()
        if is_reached.any() or part.early.height:
            reached = window.filter(is_reached)
            rows, more, has_forecasts = merged(self.job.request, self.mapping, reached, rows, (part.early, actuals))
            counts += more
            window = window.filter(~is_reached)
        else:
            has_forecasts = rows.height > 0
            rows = rows.with_columns(pl.lit(False).alias(WAS_THERE), pl.lit(None).alias(OUTCOME_BEFORE))

        rows = in_order(rows, identity(keys))
        part, news = self._with_outcomes_noted(part, rows, known)
        if self.has_older_actuals:
            news = replace(news, ages=news.ages[:0])
        window = stacked([window, rows.drop(WAS_THERE, OUTCOME_BEFORE)], self._compared)
        early = self._unmatched(part.early, actuals, rows)
        has_outcomes = news.has_outcomes or early.height > part.early.height
        part = part.with_window(in_order(window, identity(keys)))
        return replace(
            part, early=early, news=replace(news, counts=counts, has_forecasts=has_forecasts, has_outcomes=has_outcomes)
        )

    @property
    def _compared(self) -> list[str]:
        return [self.mapping.outcome, *self.mapping.forecasts]

    def _placed(self, part: Part, rows: pl.DataFrame, counts: Counter[str]) -> tuple[Part, pl.DataFrame]:
        """Add any new series. The rows get their positions and are put in order, each once."""
        keys = self.mapping.keys
        if rows.is_empty():
            return part, rows.with_columns(pl.lit(0, pl.UInt32).alias(POSITION))
        table = Table.of(rows, keys)
        part, positions = part.admitting(table.series, groups_of(table, self.mapping))
        rows = in_order(rows.with_columns(pl.Series(POSITION, table.spread(positions), pl.UInt32)), identity(keys))
        is_copy = repeats(rows[identity(keys)].get_columns())
        refuse_conflicts(rows, is_copy, [name for name in rows.columns if name not in keys.columns], keys)
        is_retired = part.standing["is_retired"].to_numpy()[rows[POSITION].to_numpy()] & ~is_copy
        counts.update({REPEATED: int(is_copy.sum()), RETIRED: int(is_retired.sum())})
        is_dropped = is_copy | is_retired
        return part, rows.filter(~is_dropped) if is_dropped.any() else rows

    def _without_old_rows(self, part: Part, rows: pl.DataFrame, counts: Counter[str]) -> tuple[Part, pl.DataFrame]:
        is_old = self._has_settled(part, rows)
        if not is_old.any():
            return part, rows
        return self._with_old_noted(part, rows.filter(is_old), counts, are_forecasts=True), rows.filter(~is_old)

    def _without_old_actuals(
        self, part: Part, actuals: Lookup | None, counts: Counter[str]
    ) -> tuple[Part, pl.DataFrame]:
        """Also return the actuals that may yet be used, with all the keys of an outcome."""
        keys = self.mapping.keys
        if actuals is None or actuals.frame.is_empty():
            return part, part.early.clear()
        frame = actuals.distinct(keys)
        matching = part.matching(frame, [name for name in actuals.on if name != keys.time])
        is_old = self._has_settled(part, matching)
        if is_old.any():
            part = self._with_old_noted(part, matching.filter(is_old), counts, are_forecasts=False)
        is_retired = part.standing["is_retired"].to_numpy()[matching[POSITION].to_numpy()]
        usable = matching.filter(~is_old & ~is_retired)
        names = [*keys.of_outcomes, *(name for name in frame.columns if name not in actuals.on)]
        if len(actuals.on) < len(keys.of_outcomes):
            return part, usable[names].unique(keys.of_outcomes, maintain_order=True)
        # The outcome of an unknown series, or of a model that is yet to come, is kept while it is in the window.
        is_recent = to_ticks(frame[keys.time]) > self.clock.cutoffs.min(initial=self.clock.last)
        recent = frame.filter(is_recent | (not len(self.clock.cutoffs)))[names]
        if keys.model is None:
            counts[RETIRED] += int((is_retired & ~is_old).sum())
            recent = recent.join(matching.filter(is_old | is_retired), keys.of_outcomes, "anti", maintain_order="left")
        return part, pl.concat([recent, usable[names].join(recent, keys.of_outcomes, "anti")])

    def _has_settled(self, part: Part, rows: pl.DataFrame) -> Array:
        settled = part.standing["settled"].to_numpy()[rows[POSITION].to_numpy()]
        return np.asarray(to_ticks(rows[self.mapping.time]) <= settled)

    def _with_old_noted(self, part: Part, rows: pl.DataFrame, counts: Counter[str], *, are_forecasts: bool) -> Part:
        outcomes = outcome_column(self.job.request, rows, self.mapping).values()
        marked = Marked(rows[POSITION].to_numpy(), to_ticks(rows[self.mapping.time]), marks_of(outcomes))
        is_safe = self.job.request.missing == "tie"
        part, more = with_old_rows_noted(
            part, self.clock.step, marked, are_forecasts=are_forecasts, is_missing_safe=is_safe
        )
        counts += more
        return part

    def _refuse_bad_rows(self, rows: pl.DataFrame) -> None:
        """Refuse now any row that the core would refuse later, when it could no longer be taken back."""
        if rows.is_empty() or not (rules := self.job.probes(self.mapping)):
            return
        columns, _ = panel_columns(self.job, rows, self.mapping, (), {})
        outcomes, *others = (column.values() for column in columns)
        arrays = [np.where(np.isnan(outcomes), 0, outcomes), *others]
        # Each row is checked alone, so they are played as many short series, which is fastest.
        offsets = np.append(np.arange(0, rows.height, _ROWS_PER_PROBE), rows.height).astype(np.uintp)
        panel = Panel(offsets, [Column(array) for array in arrays])
        try:
            for rule in rules:
                rule.update(Engine.using(1), panel, None, None)
        except _core.BadRow as fault:
            raise bad_row(fault, columns, partial(self.mapping.keys.place, rows)) from None

    def _with_outcomes_noted(self, part: Part, rows: pl.DataFrame, known: Array) -> tuple[Part, News]:
        """Note the outcomes of merged rows that are revisions, and those that are too late for their fleet.

        `known` says which series had rows before. A new one may bring its history without harm.
        """
        outcomes, before = alike(
            rows[[self.mapping.outcome]], rows.select(pl.col(OUTCOME_BEFORE).alias(self.mapping.outcome))
        )
        has_outcome = is_present(outcomes.to_series()).to_numpy()
        had_outcome = before.to_series().is_not_null().to_numpy()
        is_news = has_outcome & outcomes.to_series().ne_missing(before.to_series()).to_numpy()
        positions = rows[POSITION].to_numpy()
        times = to_ticks(rows[self.mapping.time])
        if had_outcome.any():
            self._refuse_bad_rows(rows.filter(is_news))
            last_before = Steps.of(positions[had_outcome], times[had_outcome]).back(0, len(part))
            ages = _ages(
                Steps.of(positions[has_outcome], times[has_outcome]),
                positions,
                is_news & (times <= last_before[positions]),
                times,
            )
        else:
            self._refuse_bad_rows(rows.filter(is_news & rows[WAS_THERE].to_numpy()))
            ages = np.empty(0, np.int64)
        fresh = Steps.of(positions[is_news & ~had_outcome], times[is_news & ~had_outcome])
        news = News(Counter(), has_outcomes=bool(is_news.any()), outcomes=len(fresh.times), ages=ages)

        fleets, members = self.fleets.admit(part.fleet_keys(self.mapping))
        cutoffs = self.clock.cutoffs_of(max(fleets.keys.height, 1))[np.broadcast_to(members, len(part))]
        cutoffs = np.where(np.append(known, np.zeros(len(part) - len(known), bool)), cutoffs, NEVER)
        was_a_tie = rows[WAS_THERE].to_numpy() & ~had_outcome & (self.job.request.missing == "tie")
        is_late = is_news & ~was_a_tie & (times <= cutoffs[positions])
        if not is_late.any():
            return part, news
        late = np.bincount(Steps.of(positions[is_late], times[is_late]).positions, minlength=len(part)).astype("f4")
        return replace(part, standing=part.standing.with_columns(part.standing["late_for_fleet"] + late)), news

    def _unmatched(self, early: pl.DataFrame, actuals: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """The outcomes that still have no forecast."""
        on = self.mapping.keys.of_outcomes
        if early.is_empty() and actuals.is_empty():
            return early
        return stacked([early, actuals]).unique(on, keep="last", maintain_order=True).join(rows, on, "anti")


def _ages(outcomes: Steps, positions: Array, is_revised: Array, times: Array) -> Array:
    """For each revised outcome: how many later ones its series has, or 1 if it has none."""
    revised = Steps.of(positions[is_revised], times[is_revised])
    later = pl.DataFrame(outcomes._asdict()).with_columns(age=pl.int_range(pl.len()).reverse().over("positions"))
    return later.join(pl.DataFrame(revised._asdict()), Steps._fields, "semi")["age"].clip(1).to_numpy()
