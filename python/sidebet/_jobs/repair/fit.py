"""Fitting a repair: its terms are chosen on the earlier rows, judged on the later ones, and then sized on all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base.columns import key_texts, plain_text
from ..._base.words import rounded
from ..._core import InputError
from ..._schema.keys import to_ticks
from ..._schema.mapping import ColumnMap
from .candidates import MOST_LABELS, scales_of
from .refine import Refinement, refinements, refitted
from .repair import Repair
from .rows import RepairedRows
from .sample import Sample
from .search import LEAST_SAVING, fleet_terms, sized
from .terms import HORIZON, Term, Validation

#: The share of the rows that is kept for validation.
_LATER = 0.3
#: The terms of a whole fleet are fitted on this many rows at most.
_MOST_ROWS = 40_000
#: The gain on the later rows is judged by how it varies over this many stretches of their time.
_STRETCHES = 12
_LEAST_GAIN = 0.002

Cost = tuple[float, float]


class _Rows(NamedTuple):
    """Some rows, and a sample of them if they are many."""

    every: RepairedRows
    some: RepairedRows

    @classmethod
    def of(cls, repair: Repair, frame: pl.DataFrame, mapping: ColumnMap) -> _Rows:
        every = RepairedRows(repair, frame, mapping)
        if frame.height <= _MOST_ROWS:
            return cls(every, every)
        chosen = np.sort(np.random.default_rng(0).choice(frame.height, _MOST_ROWS, replace=False))
        return cls(every, RepairedRows(repair, frame[chosen], mapping))


class _Choice(NamedTuple):
    """The terms of one level, as fitted on the earlier rows."""

    fleet: list[Term]
    refinements: list[Refinement]

    @property
    def terms(self) -> list[Term]:
        return [*self.fleet, *(one.term for one in self.refinements)]

    @property
    def sizes(self) -> int:
        """How many numbers were fitted."""
        return len(self.fleet) + sum(len(one.term.sizes) for one in self.refinements)


def fit(blank: Repair, frame: pl.DataFrame, mapping: ColumnMap, cost: Cost | None, doubt: float) -> Repair | None:
    """Give terms to a repair that has its features and horizons, unless none help. Every row has an outcome.

    The gain on the later rows must be `doubt` standard errors at least.
    """
    from threadpoolctl import threadpool_limits

    frame = frame.filter(RepairedRows(blank, frame, mapping).is_included)
    # The order of the rows decides the sample and the rounding, so it must not depend on the types of the keys.
    frame = frame.sort(pl.lit(key_texts(frame, mapping.series)), *mapping.keys.columns)
    # The matrices are small, and threads that wait for a busy core would make them many times slower.
    # Absurd values can overflow anywhere. A term that they spoil is not finite, and so never wins on the later rows.
    with threadpool_limits(1, "blas"), np.errstate(over="ignore", invalid="ignore"):
        return _fitted(blank, frame, mapping, cost, doubt)


def _fitted(blank: Repair, frame: pl.DataFrame, mapping: ColumnMap, cost: Cost | None, doubt: float) -> Repair | None:
    ticks = to_ticks(frame[mapping.time])
    is_later = ticks > (np.quantile(ticks, 1 - _LATER, method="lower") if len(ticks) else 0)
    if not is_later.any():
        raise InputError("a repair is judged on the later part of its rows, so they need to span more times")

    first = _prepared(blank, frame.filter(~is_later), mapping)
    earlier, later = (_Rows.of(first, frame.filter(own), mapping) for own in (~is_later, is_later))
    choices = {level: _chosen(earlier, later, mapping, level) for level in blank.forecasts}
    first = replace(first, terms=[term for choice in choices.values() for term in choice.terms])
    validation = _validation(first, later.every.frame, mapping, cost, doubt)
    if validation is None:
        return None

    final = _prepared(blank, frame, mapping)
    rows = _Rows.of(final, frame, mapping)
    terms = []
    for level, choice in choices.items():
        savings = _savings(Sample(later.every, mapping.outcome, level, choice.terms), choice.terms, validation)
        resized = zip(_on_all_rows(rows, mapping, level, choice), savings, strict=True)
        terms += [replace(term, saving=saving) for term, saving in resized if term.size or term.sizes]
    return _trimmed(replace(final, terms=terms, validation=validation))


def _prepared(blank: Repair, frame: pl.DataFrame, mapping: ColumnMap) -> Repair:
    """With the scales and labels of these rows."""
    rows = RepairedRows(blank, frame, mapping)
    texts = [name for name, kind in blank.features.items() if kind == "label"]
    seen = {name: plain_text(frame[name]).drop_nulls().unique().sort() for name in texts}
    labels = {name: some.to_list() for name, some in seen.items() if len(some) <= MOST_LABELS}
    is_positive = bool(rows.numbers(mapping.outcome).min() >= 0)
    return replace(blank, scales=scales_of(rows), labels=labels, is_positive=is_positive)


def _chosen(earlier: _Rows, later: _Rows, mapping: ColumnMap, level: float) -> _Choice:
    fitting, judging = (Sample(rows.some, mapping.outcome, level) for rows in (earlier, later))
    if not len(fitting.errors) or not len(judging.errors):
        return _Choice([], [])
    fleet = fleet_terms(fitting, judging)
    owners = ["series"] if mapping.group is None else ["group", "series"]

    def refined(start: list[Term]) -> tuple[_Choice, float]:
        fitting, judging = (Sample(rows.every, mapping.outcome, level, start) for rows in (earlier, later))
        found = [one for per in owners for one in refinements(fitting, judging, per, fleet)]
        return _Choice(start, found), judging.loss(judging.errors)

    shared, shared_loss = refined(fleet)
    if not fleet or not shared.refinements:
        return shared
    # The fault of a few series can pass for one of the fleet, which all the others must then undo.
    own, own_loss = refined([])
    return own if own_loss <= shared_loss * (1 + LEAST_SAVING) and own.sizes < shared.sizes else shared


def _savings(later: Sample, terms: Sequence[Term], validation: Validation) -> list[float | None]:
    """How much worse each term's absence would make the later rows. The sample has all the terms."""
    if validation.cost is not None and later.level != validation.ordered:
        return [None] * len(terms)
    each = len(later.errors) * len(later.rows.forecasts) if validation.cost is None else 1
    now = later.objective.losses(later.errors, validation.cost).sum()
    without = (later.objective.losses(later.errors + later.change(term), validation.cost).sum() for term in terms)
    return [rounded((loss - now) / each, 3) for loss in without]


def _validation(
    repair: Repair, frame: pl.DataFrame, mapping: ColumnMap, cost: Cost | None, doubt: float
) -> Validation | None:
    """How a repair does on these rows once it has been rounded and put in order, if it clearly helps."""
    rows = RepairedRows(repair, frame, mapping)
    repaired = RepairedRows(repair, frame.with_columns(rows.repaired().values()), mapping)
    times, positions = np.unique(to_ticks(frame[mapping.time]), return_inverse=True)
    stretches = positions * _STRETCHES // len(times)
    # The amount that costs least is the quantile of this level.
    ordered = None if cost is None else min(repair.forecasts, key=lambda level: abs(level - cost[0] / sum(cost)))
    totals = np.zeros((2, _STRETCHES))
    count = 0
    for level in repair.forecasts if ordered is None else [ordered]:
        for total, own in zip(totals, (rows, repaired), strict=True):
            sample = Sample(own, mapping.outcome, level)
            total += np.bincount(stretches[sample.is_used], sample.objective.losses(sample.errors, cost), _STRETCHES)
        count += len(sample.errors)
    gains = (totals[0] - totals[1])[np.unique(stretches)]
    error = gains.std(ddof=1) * len(gains) ** 0.5 if len(gains) > 1 else 0
    if not gains.sum() > max(_LEAST_GAIN * totals[0].sum(), doubt * error):
        return None
    before, after = (rounded(total / (count if cost is None else 1), 4) for total in totals.sum(1))
    return Validation(rows=frame.height, before=before, after=after, cost=cost, ordered=ordered)


def _on_all_rows(rows: _Rows, mapping: ColumnMap, level: float, choice: _Choice) -> list[Term]:
    fleet = sized(Sample(rows.some, mapping.outcome, level), choice.fleet)
    sample = Sample(rows.every, mapping.outcome, level, fleet)
    return [*fleet, *(refitted(sample, one) for one in choice.refinements)]


def _trimmed(repair: Repair) -> Repair:
    """With only the features, scales and horizons that its terms use."""
    features = {name for term in repair.terms for name in term.features}
    scales = {name for term in repair.terms for name in repair.scales_of(term)}
    return replace(
        repair,
        features={name: kind for name, kind in repair.features.items() if name in features},
        labels={name: labels for name, labels in repair.labels.items() if name in features},
        scales={name: scale for name, scale in repair.scales.items() if name in scales},
        leads=repair.leads if HORIZON in features else {},
    )
