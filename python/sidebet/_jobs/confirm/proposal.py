"""A frozen correction, fitted to an early window by maximum likelihood."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..._base.arrays import Array
from ..._base.checks import column_name, distinct, listed
from ..._base.columns import is_present, to_floats
from ..._base.words import rounded
from ..._core import InputError
from ..._panel.features import outcome_column
from ..._read.piece import Tabular
from ..._schema.gather import Tables, gather
from ..._schema.mapping import ColumnMap
from ..._schema.request import ColumnRequest
from ..._schema.seen import latest_moment
from ..._update.replay import play_once
from ...corrections import Combined, Correction, ExponentialTilt, Fitted, MeanShift, VarianceScale
from ...sources import Categorical, Gamma, LogDensity, NegativeBinomial, Normal, Source, StudentT
from .job import ConfirmJob, ConfirmOptions
from .rows import Rows, parameters

_MOST_ROWS = 20_000
_MOST_CANDIDATES = 300
_MOST_TERMS = 6
#: How often each change is fitted again, given the others, when one is added.
_REFITS = 3
_LEAST_CHANCE = 1e-50


def propose(
    data: Tabular,
    actuals: Tabular = None,
    context: Tabular = None,
    *,
    source: Source,
    along: Sequence[str] = (),
    **options: Any,
) -> Fitted:
    """Fit a correction to a source on early outcomes, and freeze it, for `confirm` to test on later ones.

    It may change the mean, a normal source's variance or the weights of classes, in all rows or `along` some numeric
    or boolean columns known at the origin. It keeps the strongest change, and any others that clearly add to it.
    `options` name the outcome and the keys, as in `confirm`.

    >>> import sidebet as sb
    >>> early = pl.DataFrame({"t": range(500), "y": np.random.default_rng(0).normal(0.5, 1, 500)})
    >>> print(propose(early, source=sb.sources.Normal(mean=0, sd=1)))
    Fitted(MeanShift(0.473), last_time=499)
    """
    names = [
        column_name("each of along", name) for name in ([along] if isinstance(along, str) else listed("along", along))
    ]
    distinct("along", names)
    if not isinstance(source, Source) or isinstance(source, LogDensity):
        raise InputError(f"a proposal needs a source of a known family, got {source!r}")
    # A change of size 0 along each column has the table read, and checked, as a confirmation would.
    label = next(iter(source.labels), None) if isinstance(source, Categorical) else None
    idle: Correction = ExponentialTilt([0] * (len(names) + 1), along=[None, *names], statistic=label)
    if isinstance(source, StudentT):
        idle = Combined([MeanShift(0, along=name) for name in (None, *names)])
    job = ConfirmJob.of(ConfirmOptions(source=source, correction=idle, **options))
    gathered = gather(job.request, Tables.of(job.request, data, actuals, context)).with_zeros(job.request)
    play_once(job, gathered)
    return _fit(job.request, source, gathered.frame, gathered.mapping, names)


class _Candidate(NamedTuple):
    """A change of any size within some bounds."""

    of_size: Callable[[float], Correction]
    bounds: tuple[float, float]


def _fit(request: ColumnRequest, source: Source, frame: pl.DataFrame, mapping: ColumnMap, along: list[str]) -> Fitted:
    from scipy.optimize import minimize_scalar

    frame = frame.filter(is_present(frame[mapping.outcome]))
    last_time = latest_moment(frame[mapping.time]) if frame.height else 0
    frame = frame.fill_nan(None).drop_nulls(list(request.inputs)).sort(mapping.keys.columns)
    if frame.is_empty():
        raise InputError("the table has no row with an outcome and all its inputs to fit a correction on")
    frame = frame[np.sort(np.random.default_rng(0).permutation(frame.height)[:_MOST_ROWS])]
    frame = _without_outliers(frame, mapping, source)
    outcomes = outcome_column(request, frame, mapping).values().astype("f8")
    free = list(_candidates(source, frame, outcomes, along))
    if len(free) > _MOST_CANDIDATES:
        raise InputError(
            f"a proposal weighs up to {_MOST_CANDIDATES} changes, but these classes and columns make {len(free):,}"
        )

    def best(candidate: _Candidate, others: list[Correction]) -> tuple[float, Correction]:
        def cost(size: float) -> float:
            total = (
                Rows(frame, source, Combined([*others, candidate.of_size(size)]))
                .evaluate(outcomes, strict=False)[0]
                .sum()
            )
            # A size with no normaliser costs more the larger it is, which leads the search back.
            return float(-total if np.isfinite(total) else 1e100 * (1 + abs(size) / np.ptp(candidate.bounds)))

        found = minimize_scalar(cost, bounds=candidate.bounds, options={"xatol": 1e-6 * np.ptp(candidate.bounds)})
        return -found.fun, candidate.of_size(rounded(found.x, 3))

    chosen: list[_Candidate] = []
    changes: list[Correction] = []
    log_likelihood = -math.inf
    while free and len(chosen) < _MOST_TERMS:
        fits = [best(candidate, changes) for candidate in free]
        at = int(np.argmax([total for total, _ in fits]))
        if fits[at][0] < log_likelihood + math.log(frame.height) / 2 + 1:
            break
        log_likelihood, change = fits[at]
        chosen.append(free.pop(at))
        changes.append(change)
        if len(chosen) > 1:
            for _ in range(_REFITS):
                for index, candidate in enumerate(chosen):
                    log_likelihood, changes[index] = best(candidate, changes[:index] + changes[index + 1 :])
    steps = [step for one in changes for step in (one.corrections if isinstance(one, Combined) else [one])]
    return Fitted(steps[0] if len(steps) == 1 else Combined(steps), last_time=last_time)


def _without_outliers(frame: pl.DataFrame, mapping: ColumnMap, source: Source) -> pl.DataFrame:
    """A code such as -999 would decide the fit. If most outcomes are that far out, they are real."""
    if isinstance(source, Categorical):
        return frame
    from scipy import stats

    law = source.law(stats, parameters(frame, frame.height, source))
    outcomes = to_floats(frame[mapping.outcome], "the outcome")
    with np.errstate(all="ignore"):
        is_outlier = np.minimum(law.cdf(outcomes), law.sf(np.nextafter(outcomes, -np.inf))) < _LEAST_CHANCE
    return frame if 2 * is_outlier.sum() > frame.height else frame.filter(~is_outlier)


def _candidates(source: Source, frame: pl.DataFrame, outcomes: Array, along: list[str]) -> Iterator[_Candidate]:
    """Changes that have a normaliser in any later row. Any order of them gives the same."""

    def size_of(values: Array) -> float:
        return float(np.hypot.reduce(values / np.sqrt(np.size(values)), axis=None, initial=0)) or 1.0

    def linear(change: Callable[[float, str | None], Correction], name: str | None, reach: float) -> _Candidate:
        """A column that is far from 0 is centred, or else its term would be little more than a constant."""
        values = np.ones(1) if name is None else to_floats(frame[name], "a column")
        centre = float(values.mean()) if abs(values.mean()) > 2 * values.std() > 0 and name not in flags else 0.0

        def of_size(size: float) -> Correction:
            return (
                Combined([change(size, name), change(rounded(-size * centre, 12), None)])
                if centre
                else change(size, name)
            )

        return _Candidate(of_size, (-reach / size_of(values - centre), reach / size_of(values - centre)))

    def shift(name: str | None, reach: float) -> _Candidate:
        return linear(lambda size, along: MeanShift(size, along=along), name, reach)

    def tilt(name: str | None, label: Any = None) -> _Candidate:
        return linear(lambda size, along: ExponentialTilt(size, along=along, statistic=label), name, 5)

    def proportional(own: str | float, where: str | None) -> _Candidate:
        name, unit = (own, to_floats(frame[own], "a parameter")) if isinstance(own, str) else (None, np.ones(1))
        reach = 10 * size_of(outcomes) / size_of(unit)
        return _Candidate(lambda size: MeanShift(size, along=name, where=where), (-reach, reach))

    def scale(where: str | None) -> _Candidate:
        return _Candidate(lambda power: VarianceScale(rounded(math.exp(power), 3), where=where), (-10, 10))

    flags = [name for name in along if np.isin(to_floats(frame[name], "a column"), (0, 1)).all()]
    if isinstance(source, Categorical):
        yield from (tilt(name, label) for name in (None, *along) for label in source.probabilities)
    elif isinstance(source, Normal | StudentT):
        reach = 10 * size_of(outcomes - parameters(frame, frame.height, source)["mean"])
        columns = [name for name in vars(source).values() if isinstance(name, str) and name not in along]
        yield from (shift(name, reach) for name in (None, *along, *columns))
        yield from map(scale, (None, *flags))
    elif isinstance(source, NegativeBinomial | Gamma):
        # A tilt has no normaliser once the mean is large, but a shift in proportion to the mean always has.
        for name in (name for name in along if name not in flags):
            raise InputError(f"a {type(source).__name__} source can be changed along flags only, and {name!r} is none")
        own = source.mean if isinstance(source, NegativeBinomial) else source.scale
        yield from (proportional(own, where) for where in (None, *flags))
    else:
        yield from map(tilt, (None, *along))
