"""When a fault began, and when it passed. These are estimates, and no guarantee rests on them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...._base.arrays import Array, rate
from ..effects import Totals
from ..job import AuditModel

#: Rows at one time differ from the rest if the square of the contrast, in standard errors, is at least this.
#: It is high because the time was searched for.
_LEAST_CONTRAST = 25.0
#: Each of the other rows may be off by this share of one in the episode. So may all of them together, of all of
#: those, unless that is within this many standard errors.
_LEFT_OVER = 0.25
_BY_CHANCE = 2.0
#: An episode with two ends to choose is preferred to one with a single end only by this factor.
_HANDICAP = 1.1
_FEWEST_STRETCHES = 8
#: A series' episode is said to begin or end only if this share of its time lies beyond.
_MARGIN = 0.1

#: `since` and `until` are in ticks. `effect_then` is how far off the rows between them are, in their hit rate.
TIMING = pl.Schema({"since": pl.Int64(), "until": pl.Int64(), "effect_then": pl.Float64()})


class History(NamedTuple):
    """A fleet's rows for one claim, by stretch of time and cell."""

    #: Each has the fields of `Stretch` in the crate.
    stretches: Sequence[Mapping[str, Any]]
    rows: Array
    #: How far they are too high in all, and then how far too low, in standard deviations of one row.
    excess: Array


class Episode(NamedTuple):
    stretches: slice
    sign: int
    #: The square of its difference from the other rows, in standard errors.
    contrast: float
    #: How far off its rows are on average, and the others.
    effect: float
    rest: float


def episode_in(history: History, cell: int, sign: int) -> Episode | None:
    """The stretches in which a cell is off that way, if it is about right in the others."""
    rows, excess = history.rows[:, cell], history.excess[int(sign < 0), :, cell]
    if np.count_nonzero(rows) < _FEWEST_STRETCHES:
        return None
    starts, ends = np.triu_indices(len(rows) + 1, 1)
    running = np.pad(np.cumsum([rows, excess], 1), [(0, 0), (1, 0)])
    inside, total = running[:, ends] - running[:, starts], running[:, -1:]
    outside = total - inside
    effects, rests = (np.nan_to_num(rate(sums[1], sums[0])) for sums in (inside, outside))
    contrasts = (effects - rests).clip(0) ** 2 * inside[0] * outside[0] / total[0]
    best = np.argmax(contrasts / np.where((starts > 0) & (ends < len(rows)), _HANDICAP, 1))
    episode = Episode(np.s_[starts[best] : ends[best]], sign, contrasts[best], effects[best], rests[best])

    # Series err together, so the noise is measured from how the stretches differ.
    fitted = np.full(len(rows), episode.rest)
    fitted[episode.stretches] = episode.effect
    noise = max(1, ((excess - rows * fitted) ** 2 / np.maximum(rows, 1)).sum() / (np.count_nonzero(rows) - 4))
    is_alone = _is_alone(inside[0, best], episode.effect, outside[0, best], episode.rest, noise)
    return episode if is_alone and episode.contrast >= _LEAST_CONTRAST * noise else None


def _is_alone(rows: Array, effect: Array | float, others: Array, rest: Array | float, variance: Array | float) -> Array:
    """Whether some rows are off and the others about right, given the `variance` of one row."""
    allowed = np.maximum(_LEFT_OVER * effect * rows, _BY_CHANCE * np.sqrt(others * variance))
    return np.asarray((effect > 0) & (rest <= _LEFT_OVER * effect) & (rest * others <= allowed))


def dates_of(history: History, cell: int, episode: Episode) -> tuple[int | None, int | None]:
    """Its first and last times, unless it reaches that end. A stretch that is partly off is partly in the episode."""
    effects = rate(history.excess[int(episode.sign < 0), :, cell], history.rows[:, cell])
    shares = np.nan_to_num((effects - episode.rest) / (episode.effect - episode.rest)).clip(0, 1)
    start, end = episode.stretches.start, episode.stretches.stop
    # In an episode of one stretch, that may be partly off at either end.
    shares[start] = shares[start] if end > start + 1 else 1
    since = _time_at(history, start + 1 - shares[start] - shares[start - 1], 0) if start else None
    until = _time_at(history, end - 1 + shares[end - 1] + shares[end], -1) if end < len(shares) else None
    return since, until


def _time_at(history: History, position: float, offset: int) -> int:
    """The time of the period that lies `offset` periods after a position, which is counted in stretches."""
    periods = np.array([stretch["periods"] for stretch in history.stretches])
    edges = np.concatenate([[0], periods.cumsum()])
    period = int(np.clip(round(np.interp(position, np.arange(len(edges)), edges)) + offset, 0, edges[-1] - 1))
    number = int(np.searchsorted(edges, period, "right")) - 1
    stretch = history.stretches[number]
    step = (stretch["last"] - stretch["first"]) // max(stretch["periods"] - 1, 1)
    return int(stretch["first"] + step * (period - edges[number]))


class SeriesEpisodes:
    """The episode of each test in some reports. The arrays are by series, horizon and claim."""

    def __init__(self, model: AuditModel, reports: Array, totals: Totals) -> None:
        tests = reports["tests"]
        levels = np.array(model.rule.levels)
        self._tests = tests
        self._spans = reports["series"]
        self._totals = totals
        self._variances = levels * (1 - levels)
        self._effects = np.nan_to_num(rate(tests["episode_excess"], tests["episode_rows"]))
        rests, self._contrasts = self._against_the_rest(tests["episode_rows"], self._effects)
        signs = np.sign(self._effects)
        # Errors that overlap come in runs, even if the forecasts are right.
        is_clear = self._contrasts >= _LEAST_CONTRAST * np.array(model.rule.steps)[:, None]
        rows = tests["episode_rows"]
        others = (totals.n[..., 0] - rows).clip(0)
        is_alone = _is_alone(rows, signs * self._effects, others, signs * rests, self._variances)
        self._is_found = is_clear & is_alone & (signs == np.sign(totals.effect[..., 0]))

    def _against_the_rest(self, rows: Array, effects: Array) -> tuple[Array, Array]:
        """For some rows of each test: the effect of the others, and the squared contrast in standard errors."""
        all_rows, overall = self._totals.n[..., 0], np.nan_to_num(self._totals.effect[..., 0])
        others = (all_rows - rows).clip(0)
        rests = np.nan_to_num(rate(all_rows * overall - rows * effects, others))
        return rests, (effects - rests) ** 2 * rows * others / np.maximum(all_rows, 1) / self._variances

    def say_more_than(self, feature: int) -> Array:
        """Whether the time sets a test's misses apart more clearly than this feature's worst condition."""
        rows, effects = self._totals.n[..., feature], np.nan_to_num(self._totals.effect[..., feature])
        return np.asarray(self._is_found & (self._contrasts > self._against_the_rest(rows, effects)[1]))

    def timing(self, member: Array, horizon: Array, claim: Array, feature: Array) -> pl.DataFrame:
        """The columns of `TIMING` for some faults. Only one that names no feature has any."""
        tests, spans = self._tests[member, horizon, claim], self._spans[member]
        is_dated = self._is_found[member, horizon, claim] & (feature == 0)
        first, last = spans["first"].astype("f8"), spans["last"].astype("f8")
        begins = is_dated & (tests["began"] > first + _MARGIN * (last - first))
        ends = is_dated & (tests["ended"] < last - _MARGIN * (last - first))
        values = tests["began"], tests["ended"], np.abs(self._effects[member, horizon, claim])
        columns = zip(TIMING, values, (begins, ends, begins | ends), strict=True)
        return pl.select(
            pl.when(pl.Series(is_known)).then(pl.Series(own)).cast(TIMING[name]).alias(name)
            for name, own, is_known in columns
        )


def usual_timing() -> list[pl.Expr]:
    """From lists of the values that a fault's `tests` have: the medians, if at least a third of those have one."""
    medians: list[pl.Expr] = []
    for name in TIMING:
        values = pl.col(name).list
        median = values.sort().list.get(values.len() // 2, null_on_oob=True)
        medians.append(pl.when(3 * values.len() >= pl.col("tests")).then(median))
    return medians
