"""The faults of single series."""

import math

import numpy as np
import polars as pl

from ...._base.arrays import Array, rate
from ..conditions import BANDS, EXTREME, HIGH, LOW, VERY_HIGH, VERY_LOW, banded_features
from ..effects import Totals, all_totals
from ..intervals import with_intervals
from ..job import AuditModel
from .faults import COUNTS, FAULT, MOST_SHARE, STANDS_OUT, labelled, over_horizons
from .ranges import with_ranges
from .timing import TIMING, SeriesEpisodes, usual_timing

#: Entries of reports that are sifted at once.
_SLAB = 1 << 20
#: What `hits_by_condition` replays at most, in steps and in entries of reports.
_MOST_STEPS = 1 << 21
#: What makes faults candidates to be one.
_ALONG_A_FEATURE = "fleet", "level_index", "feature_index", "sign"


def merged_faults(model: AuditModel, series: Array) -> pl.DataFrame:
    """The faults of these series, each added up over the series and horizons that have it."""
    slabs = np.array_split(series, 1 + len(series) * model.reports["features"][0].size // _SLAB)
    totals = *over_horizons(), pl.sum("tracks")
    counts = {"series": pl.n_unique("member").cast(pl.Int64), "tests": pl.len()}
    parts = (
        faults_of(model, own).group_by(FAULT).agg(*totals, pl.col(*TIMING).drop_nulls(), **counts) for own in slabs
    )
    timings = pl.col(*TIMING).explode().drop_nulls()
    faults = _with_tails_joined(pl.concat(parts)).group_by(FAULT).agg(*totals, timings, pl.sum("series", "tests"))
    faults = faults.with_columns(*usual_timing(), pl.col("series").clip(upper_bound=len(series))).drop("tests")
    faults = with_intervals(_without_rivals(model, faults), model.rule, len(model))
    faults = with_ranges(model, faults, series)
    # A fault shows first at some horizons by chance, so a span of them is not told.
    is_anywhere = (pl.col("first") < pl.col("last")) | (pl.col("feature_index") > 0)
    return faults.with_columns(
        first=pl.when(is_anywhere).then(0).otherwise("first"),
        last=pl.when(is_anywhere).then(len(model.rule.steps) - 1).otherwise("last"),
        scope=pl.lit("series"),
        priority="size",
    )


def _with_tails_joined(faults: pl.DataFrame) -> pl.DataFrame:
    """A test names one tail at most. If about as many name either, the fault is in both."""
    lower, upper = (pl.col("tests").filter(code=code).sum().over(_ALONG_A_FEATURE) for code in (VERY_LOW, VERY_HIGH))
    is_in_both = (3 * lower >= upper) & (3 * upper >= lower)
    is_tail = (pl.col("code") == VERY_LOW) | (pl.col("code") == VERY_HIGH)
    return faults.with_columns(code=pl.when(is_tail & is_in_both).then(EXTREME).otherwise("code").cast(pl.Float32))


def _without_rivals(model: AuditModel, faults: pl.DataFrame) -> pl.DataFrame:
    """A number's bands overlap its sides, so series name one fault in several ways. The most common way is kept."""
    code = pl.col("code")
    is_band = code >= min(BANDS)
    is_rival = pl.col("feature_index").is_in(banded_features(model)) & (is_band | code.is_in([LOW, HIGH]))
    winner = code.sort_by(~is_rival, -pl.col("series"), -pl.col("excess").round_sig_figs(9), "code").first()
    winner = winner.over(_ALONG_A_FEATURE)
    return faults.filter(~is_rival | (code == winner) | (~is_band & (winner < min(BANDS))))


def faults_of(model: AuditModel, series: Array) -> pl.DataFrame:
    """A test speaks through its feature with the most evidence, and any other that adds much to the marginal.

    `member` is a position among these series.
    """
    rule, whole = model.rule, model.reports[series]
    reports, totals = whole["features"], all_totals(model.rule, whole)
    log_e = reports["log_e"]
    boundary = -math.log(rule.alpha)
    is_best = np.arange(log_e.shape[-1]) == log_e.argmax(-1)[..., None]
    is_strong = log_e >= np.minimum(log_e.max((1, 2, 3), keepdims=True), boundary)
    speaks = is_strong & (is_best | (log_e >= log_e[..., :1] + boundary))
    # Every pair shows the faults of its members, so it must do better than all else.
    speaks[..., list(rule.pairs)] &= is_best[..., list(rule.pairs)]
    is_blamed = speaks & _stands_out(totals)
    episodes = SeriesEpisodes(model, whole, totals)
    for index in range(1, len(rule.feature_names)):
        is_blamed[..., index] &= ~episodes.say_more_than(index)
    is_blamed[..., 0] = speaks.any(-1) & ~is_blamed.any(-1)
    if "weekday" in rule.feature_names and len(rule.steps) > 1:
        weekday = rule.feature_names.index("weekday")
        _blame_weekdays(is_blamed, totals, weekday, reports["condition"][..., weekday])

    at = member, horizon, level, feature = np.nonzero(is_blamed & (np.nan_to_num(totals.effect) != 0))
    excess = np.abs(totals.effect[at]) * totals.n[at]
    traits, positions = model.history.traits, model.positions[series][member]
    columns = {
        "member": member,
        **dict.fromkeys(["horizon_index", "first", "last"], horizon),
        "level_index": level,
        "feature_index": feature,
        "code": reports["condition"][at],
        "sign": np.sign(totals.effect[at]),
        "fleet": traits.members[positions],
        "expected": totals.expected[at],
        "observed": totals.observed[at],
        "excess": excess,
        "size": excess * traits.weights[positions],
        "tracks": np.array(rule.steps)[horizon],
        **{name: reports[name][at].astype(np.int64) for name in COUNTS},
    }
    return pl.DataFrame(columns).hstack(episodes.timing(*at))


def _stands_out(totals: Totals) -> Array:
    """Whether each feature's worst condition is much further off than the other rows of its test."""
    excess = np.nan_to_num(totals.effect) * totals.n
    of_the_rest = np.nan_to_num(rate(excess[..., :1] - excess, totals.n[..., :1] - totals.n))
    is_further = np.abs(totals.effect) > STANDS_OUT * np.sign(totals.effect) * of_the_rest
    return np.asarray(is_further & (totals.n <= MOST_SHARE * totals.n[..., :1]))


def _blame_weekdays(is_blamed: Array, totals: Totals, weekday: int, days: Array) -> None:
    """With weekly runs each horizon is one weekday. A fault that the other horizons lack is then the weekday's."""
    n, effect = totals.n[..., 0], np.nan_to_num(totals.effect[..., 0])
    excess = n * effect
    elsewhere = np.nan_to_num(rate(excess.sum(1, keepdims=True) - excess, n.sum(1, keepdims=True) - n))
    is_one_day = (totals.n[..., weekday] == n) & (np.fmax.reduce(days, 1) > np.fmin.reduce(days, 1))[:, None]
    is_of_the_day = is_blamed.any(-1) & is_one_day & (np.abs(effect) > 2 * np.sign(effect) * elsewhere)
    is_blamed[is_of_the_day] = np.arange(is_blamed.shape[-1]) == weekday


def hits_by_condition(model: AuditModel, series: Array, horizon_index: int, level_index: int) -> pl.DataFrame:
    """One test's hits under every condition, summed over these series, or over an even sample if they are many."""
    rule = model.rule.listing_conditions()
    work = model.reports["series"]["steps"][series].sum() + len(series) * (rule.report.itemsize // 16)
    series = series[:: 1 + int(work) // _MOST_STEPS]
    reports = model.history.reports_by(model.rule_name, model.positions[series], rule)
    all_rows = reports["tests"][:, horizon_index, level_index]
    conditions = reports["conditions"][:, horizon_index, level_index]
    counts = {name: np.column_stack([all_rows[name], conditions[name]]).astype(np.int64).ravel() for name in COUNTS}
    codes = np.column_stack([np.full(len(series), np.nan, "f4"), conditions["condition"]])
    feature_indices = np.repeat(np.arange(len(rule.feature_names)), rule.series_breadths)
    rows = pl.DataFrame(counts).with_columns(feature_index=np.tile(feature_indices, len(series)), code=codes.ravel())
    sums = rows.filter(pl.col("n") > 0).group_by("feature_index", "code").agg(pl.sum(*COUNTS), series=pl.len())
    is_band_of_a_flag = (pl.col("code") >= min(BANDS)) & pl.col("feature_index").is_in(rule.numbers)
    sums = sums.filter(~is_band_of_a_flag | pl.col("feature_index").is_in(banded_features(model)))
    sums = sums.with_columns(level_index=level_index, sign=0, tracks=pl.col("series") * rule.steps[horizon_index])
    return labelled(model, with_intervals(sums, rule, len(model)).sort("feature_index", "code"))
