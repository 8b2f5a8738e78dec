"""What each forecast promised, what was seen, and its loss."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import Array, rate
from ..._base.outputs import INTERVAL, MEAN, PROBABILITY, QUANTILE
from ..._base.words import amount, percent
from ..._core import InputError
from .effects import sums_along
from .intervals import overall_interval
from .job import AuditModel
from .rule import interval_name


class Score(NamedTuple):
    forecast: str
    kind: str
    n: int
    # Any of these may be NaN.
    expected: float
    observed: float
    low: float
    high: float
    loss: float


_SCHEMA = pl.Schema(
    {"forecast": pl.String, "kind": pl.String, "n": pl.Int64} | dict.fromkeys(Score._fields[3:], pl.Float64)
)
_MOST_TOLD = 5
#: Losses are set against each other only if no model has less than this share of the rows of another.
_LEAST_ROWS = 0.9
_EVERY_HORIZON = slice(None)
NO_HIT_RATES = "only quantiles and intervals have hit rates; try plot_reliability"
HEADINGS = "Model", "Forecast", "Promised", "Seen", "Loss"


def scorecard_table(model: AuditModel) -> pl.DataFrame:
    return model.named(pl.DataFrame(scores_of(model), _SCHEMA, orient="row").fill_nan(None))


def scores_of(model: AuditModel) -> list[Score]:
    """A score for each claim, and then for each central pair of quantiles from the outside in."""
    counted = counted_scores(model)
    measured = [_measured(model, claim) for claim in range(model.rule.counted, len(model.rule.claims))]
    return [*counted[: model.rule.counted], *measured, *counted[model.rule.counted :]]


def counted_scores(model: AuditModel, horizons: slice = _EVERY_HORIZON) -> list[Score]:
    """Those of the quantiles, the intervals and the pairs. Their `low` and `high` hold only for all horizons."""
    rule = model.rule
    hits = [_hits(model, claim, horizons) for claim in range(rule.counted)]
    scores = [own.score(rule.names[at], rule.claims[at].kind, rule.levels[at]) for at, own in enumerate(hits)]
    by_level = {level: own for level, own in zip(rule.quantiles, hits, strict=False) if level is not None}
    for level, lower in by_level.items():
        if level < 0.5 and (upper := by_level.get(round(1 - level, 12))):
            coverage = round(1 - 2 * level, 12)
            scores.append(upper.less(lower).score(interval_name(coverage), INTERVAL, coverage))
    return scores


class _Hits(NamedTuple):
    """A share of hits. Each pair is its least and its greatest value."""

    n: int
    #: As ties are settled.
    seen: Array
    #: Its interval.
    ends: Array
    loss: float

    def less(self, lower: _Hits) -> _Hits:
        """The hits of the interval between a lower quantile and this one."""
        seen, ends = ((ours - theirs[::-1]).clip(0) for ours, theirs in zip(self[1:3], lower[1:3], strict=True))
        return _Hits(min(self.n, lower.n), seen, ends, (self.loss + lower.loss) / 2)

    def score(self, name: str, kind: str, level: float) -> Score:
        """Ties count for whatever brings the share nearest to the level."""
        low, high = self.ends
        return Score(name, kind, self.n, level, float(np.clip(level, *self.seen)), low, high, self.loss)


def _hits(model: AuditModel, claim: int, horizons: slice) -> _Hits:
    tests = model.reports["tests"][:, horizons, claim]
    n, below, at_most = (int(tests[name].sum(dtype=np.int64)) for name in ("n", "below", "at_most"))
    seen = rate(np.array([below, at_most]), np.array([n, n]))
    return _Hits(n, seen, overall_interval(model.rule, len(model), n, below, at_most), _mean_loss(tests))


def _measured(model: AuditModel, claim: int) -> Score:
    rule, sums = model.rule, sums_along(model.rule, model.reports, claim, 0)
    n, kind = int(sums["n"].sum(dtype=np.int64)), rule.claims[claim].kind
    expected, observed = (exact_sum(sums[name]) for name in ("expected", "observed"))
    low, high = overall_interval(rule, len(model), n * (kind == PROBABILITY), observed, observed)
    rows, loss = n or math.nan, _mean_loss(model.reports["tests"][:, :, claim])
    return Score(rule.names[claim], kind, n, expected / rows, observed / rows, low, high, loss)


def _mean_loss(tests: Array) -> float:
    has_loss = ~np.isnan(tests["loss"])
    rows = tests["n"][has_loss]
    shares = rows / max(int(rows.sum(dtype=np.int64)), 1)
    return exact_sum(tests["loss"][has_loss] * shares) if rows.any() else math.nan


def exact_sum(values: Array) -> float:
    """A sum that does not depend on the order of the series, which depends on how the table was divided."""
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.sort(values, axis=None).sum())


def leading_scores(model: AuditModel) -> list[Score]:
    """The scores that a summary tells. Where quantiles make intervals, the one nearest to 80% stands for them."""
    scores = [score for score in scores_of(model) if score.n]
    pairs = [score for score in scores if score.forecast not in model.rule.names]
    told = [score for score in scores if score.forecast in model.rule.names and not (pairs and score.kind == QUANTILE)]
    return [*sorted(pairs, key=lambda score: abs(score.expected - 0.8))[:1], *told][:_MOST_TOLD]


def leading_coverage(model: AuditModel) -> Score:
    """The interval that is nearest to 80%, or with none the quantile that is furthest from the median."""
    scores = counted_scores(model)
    if not scores:
        raise InputError(NO_HIT_RATES)
    intervals = [score for score in scores if score.kind == INTERVAL]
    if intervals:
        return min(intervals, key=lambda score: abs(score.expected - 0.8))
    return max(scores, key=lambda score: abs(score.expected - 0.5))


def scorecard_lines(model: AuditModel) -> Iterator[str]:
    for score in leading_scores(model):
        loss = f" (loss {amount(score.loss)})" if math.isfinite(score.loss) else ""
        yield f"Seen: {_in_words(score)}{loss}."


def side_by_side(models: Sequence[AuditModel]) -> list[list[str]]:
    """A table under `HEADINGS`, with the leading scores of some models."""
    rows = []
    for model in models:
        for score in leading_scores(model):
            is_share = score.kind in (QUANTILE, INTERVAL, PROBABILITY)
            both = (
                percent(one, score.expected) if is_share else amount(one) for one in (score.expected, score.observed)
            )
            loss = amount(score.loss) if math.isfinite(score.loss) else ""
            rows.append([str(model.name), score.forecast.removeprefix("the "), *both, loss])
    return rows


def by_loss(models: Sequence[AuditModel]) -> list[AuditModel]:
    """The lowest loss first."""
    if len(models) == 1:
        return list(models)

    def total_loss(model: AuditModel) -> float:
        losses = [score.loss for score in leading_scores(model)]
        return sum(losses) if losses and not math.isnan(sum(losses)) else math.inf

    return sorted(models, key=total_loss)


def are_comparable(models: Sequence[AuditModel]) -> bool:
    """Whether they all have losses for the same kinds of forecast, on about equally many rows."""
    scores = [leading_scores(model) for model in models]
    kinds = {tuple((one.kind, one.kind in (QUANTILE, INTERVAL) and one.expected) for one in own) for own in scores}
    rows = [score.n for own in scores for score in own[:1]]
    has_losses = all(own and math.isfinite(sum(score.loss for score in own)) for own in scores)
    return has_losses and len(kinds) == 1 and min(rows) >= _LEAST_ROWS * max(rows)


def _in_words(score: Score) -> str:
    expected, observed = score.expected, score.observed
    if score.kind in (QUANTILE, INTERVAL):
        aim = f", against {100 * expected:g}% promised" * (score.kind == QUANTILE)
        return f"{score.forecast} covered {percent(observed, expected)} of outcomes{aim}"
    if score.kind == PROBABILITY:
        return f"{score.forecast} averaged {percent(expected, expected)}, and {percent(observed, expected)} came true"
    seen = "outcomes" if score.kind == MEAN else "its breaches imply"
    return f"{score.forecast} averaged {amount(expected)}, and {seen} {amount(observed)}"
