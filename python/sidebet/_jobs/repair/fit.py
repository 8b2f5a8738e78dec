"""Choosing and sizing the terms of a repair.

Terms are added one at a time, each where the hit rate is then furthest off, and sized to minimise pinball loss. None of
this bears on validity, which comes from testing the repair on later rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.columns import plain_text
from ..._base.words import rounded
from ..._schema.mapping import ColumnMap
from .repair import Repair
from .rows import RepairedRows
from .terms import UNITS, Scale, Term, scale_name

_MOST_TERMS = 8
_MOST_ROWS = 50_000
_MOST_LABELS = 64
#: A term needs a hit rate that is off by this many standard errors, and by this many standard deviations of a hit.
_CLEAR, _NOTICEABLE = 3.0, 0.03
#: Each unit must gain this much more than the plainer ones before it.
_BETTER = 1.02


class Lead(NamedTuple):
    """Some series, and the features at fault in them."""

    group: str | None
    cohort: int | None
    features: Sequence[str]


def fit(blank: Repair, frame: pl.DataFrame, mapping: ColumnMap, leads: Sequence[Lead]) -> Repair:
    """Give terms to a repair that has its features, cohorts and horizons. Every row has an outcome."""
    rows = RepairedRows(blank, frame, mapping)
    texts = [name for name, kind in blank.features.items() if kind == "label"]
    seen = {name: plain_text(frame[name]).drop_nulls().unique().sort() for name in texts}
    labels = {name: some.to_list() for name, some in seen.items() if len(some) <= _MOST_LABELS}
    is_positive = bool(rows.numbers(mapping.outcome).min() >= 0)
    repair = replace(blank, scales=dict(_scales(rows)), labels=labels, is_positive=is_positive)
    every = RepairedRows(repair, frame, mapping)
    for lead in sorted(leads, key=lambda lead: lead.cohort is not None):
        inside = every.within(lead.group, lead.cohort)
        # What is wrong with a fleet is learned from its series that have no fault of their own, if they are most.
        others = [every.within(None, cohort) for cohort in range(len(repair.cohorts)) if lead.cohort is None]
        usual = inside & ~np.any(others, 0)
        chosen = np.flatnonzero(usual if 2 * usual.sum() > inside.sum() else inside)
        chosen = np.sort(np.random.default_rng(0).permutation(chosen)[:_MOST_ROWS])
        rows = RepairedRows(repair, frame[chosen], mapping)
        terms = [
            term for level in repair.forecasts for term in _terms(rows, rows.numbers(mapping.outcome), level, lead)
        ]
        repair = replace(repair, terms=[*repair.terms, *terms])
    return _trimmed(repair)


def _scales(rows: RepairedRows) -> Iterator[tuple[str, Scale]]:
    levels = list(rows.forecasts)
    for feature, kind in rows.repair.features.items():
        for level in {"number": levels[:1], "forecast": levels}.get(kind, []):
            term = Term(quantile=level, size=0, unit="amount", feature=feature)
            values = pl.DataFrame({"key": rows.keys, "value": rows.raw(term)}).filter(pl.col("value").abs() < 1e150)
            value = pl.col("value")
            step, mean = values.select(step=(value - value.mean().over("key")).std(), mean=value.mean()).row(0)
            if step:
                # Thousandths of a step are enough, and keep the JSON short.
                by_series = values.group_by("key").agg(value.mean()).sort("key").rows()
                digits = 3 - int(np.floor(np.log10(step)))
                means = {key: round(own, digits) for key, own in by_series}
                yield scale_name(term, kind), Scale(step=rounded(step, 2), mean=round(mean, digits), means=means)


def _candidates(rows: RepairedRows, level: float, lead: Lead) -> Iterator[Term]:
    constant = Term(quantile=level, size=0, unit="amount", group=lead.group, cohort=lead.cohort)
    yield constant
    for feature in lead.features:
        kind = rows.repair.features[feature]
        term = replace(constant, feature=feature)
        if kind != "forecast":
            counts = rows.labels(feature).drop_nulls().alias("label").value_counts()
            common = counts.sort("count", "label", descending=[True, False])["label"].head(_MOST_LABELS)
            yield from (replace(term, condition=label) for label in common)
        if kind in ("number", "forecast") and scale_name(term, kind) in rows.repair.scales:
            yield term


def _terms(rows: RepairedRows, outcomes: Array, level: float, lead: Lead) -> list[Term]:
    with np.errstate(invalid="ignore"):
        errors = outcomes - rows.moved(level)
    is_used = np.abs(errors) < 1e150
    errors = errors[is_used]
    candidates = list(_candidates(rows, level, lead))
    is_censored = rows.is_censored[is_used]
    values = np.array([rows.value(term)[is_used] for term in candidates], "f4")
    horizons: list[int | None] = [None, *rows.repair.leads]
    masks = np.array([np.ones(len(errors)), *(rows.horizons[is_used] == name for name in horizons[1:])], "f4").T
    weights = np.abs(values) ** 2 @ masks
    is_free = np.ones((len(candidates), len(horizons)), bool)
    chosen: list[tuple[Term, Array]] = []

    def refit(at: int, units: Sequence[str]) -> None:
        nonlocal errors
        term, along = chosen[at]
        errors = errors + term.size * along
        best = -1.0
        for unit in units:
            along = rows.along(replace(term, unit=unit))[is_used]
            size = rounded(_safest_size(errors, along, level, is_censored), 2)
            gain = _loss(errors, level, is_censored) - _loss(errors - size * along, level, is_censored)
            if gain > best * _BETTER:
                best = gain
                chosen[at] = replace(term, unit=unit, size=size), along
        errors = errors - chosen[at][0].size * chosen[at][1]

    while len(chosen) < _MOST_TERMS:
        excess = np.abs(_excess(values, masks, _settled(errors, is_censored), level)) / np.sqrt(level * (1 - level))
        surprise = np.where(is_free & (excess > _NOTICEABLE * weights), excess / np.sqrt(weights + 1), 0)
        candidate, horizon = np.unravel_index(surprise.argmax(), surprise.shape)
        if surprise[candidate, horizon] < _CLEAR:
            break
        is_free[candidate, horizon] = False
        chosen.append((replace(candidates[candidate], horizon=horizons[horizon]), np.zeros(len(errors))))
        refit(-1, UNITS)
        for at in range(len(chosen) - 1):
            refit(at, [chosen[at][0].unit])
    for _ in range(2):
        for at in range(len(chosen)):
            refit(at, UNITS)
    return [term for term, _ in chosen if term.size]


def _excess(values: Array, masks: Array, errors: Array, level: float) -> Array:
    """For each candidate and horizon, the weighted hits beyond the level that ties cannot explain."""
    centre = (values * ((np.sign(-errors) + 1) / 2 - level).astype("f4")) @ masks
    slack = (np.abs(values) * (errors == 0)) @ masks / 2
    return np.asarray(centre - centre.clip(-slack, slack))


def _settled(errors: Array, is_censored: Array) -> Array:
    """A censored outcome that is not above its forecast counts as a tie."""
    return np.where(is_censored, np.maximum(errors, 0), errors)


def _safest_size(errors: Array, along: Array, level: float, is_censored: Array) -> float:
    """The size nearest to 0 that is best for some values of the censored outcomes, and so never goes too far."""
    if not is_censored.any():
        return _best_size(errors, along, level)
    highest = np.where(is_censored, np.inf, errors)
    least = _best_size(np.where(along < 0, highest, errors), along, level)
    greatest = _best_size(np.where(along > 0, highest, errors), along, level)
    return float(np.clip(0, least, greatest))


def _best_size(errors: Array, along: Array, level: float) -> float:
    """The multiple of `along` that leaves the least pinball loss, which is a weighted quantile of the ratios."""
    errors, along = errors[along != 0], along[along != 0]
    if not len(along):
        return 0.0
    order = np.argsort(ratios := errors / along)
    wanted = np.abs(along) @ np.where(along > 0, level, 1 - level)
    return float(ratios[order[min(np.searchsorted(np.abs(along)[order].cumsum(), wanted), len(order) - 1)]])


def _loss(errors: Array, level: float, is_censored: Array) -> float:
    errors = _settled(errors, is_censored)
    return float(np.maximum(level * errors, (level - 1) * errors).sum())


def _trimmed(repair: Repair) -> Repair:
    """With only the features, scales, cohorts and horizons that its terms use, and the terms in order of level."""
    terms = sorted(repair.terms, key=lambda term: term.quantile)
    features = {name: kind for name, kind in repair.features.items() if any(term.feature == name for term in terms)}
    slopes = {scale_name(term, features[term.feature]) for term in terms if term.feature is not None}
    cohorts = sorted({term.cohort for term in terms if term.cohort is not None})
    return replace(
        repair,
        terms=[term if term.cohort is None else replace(term, cohort=cohorts.index(term.cohort)) for term in terms],
        features=features,
        labels={name: labels for name, labels in repair.labels.items() if name in features},
        scales={name: scale for name, scale in repair.scales.items() if name in slopes},
        cohorts=[repair.cohorts[at] for at in cohorts],
        leads=repair.leads if any(term.horizon is not None for term in terms) else {},
    )
