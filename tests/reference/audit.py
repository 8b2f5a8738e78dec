"""A whole audit of one series."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import sidebet as sb

from . import bettors, features, ledger, runs, scores


def audit_series(frame, *, outcome, time, quantiles, horizon, features, skeptic=None, lag=0, **settling):
    """Wealth after each time: of the series, of each test, and of each test and feature."""
    last = frame.filter(pl.col(outcome).fill_nan(None).is_not_null())[time].max()
    times = frame.select(time).unique().sort(time).filter(pl.col(time) <= last)
    streams = frame.partition_by(horizon, as_dict=True) if isinstance(horizon, str) else {(horizon,): frame}
    total, tests, singles, played = 0, {}, {}, []
    is_portfolio = skeptic in (None, sb.skeptics.Portfolio())
    for (steps,), rows in streams.items():
        rows = times.join(rows.with_columns(is_present=True), time, "left", maintain_order="left")
        stream = Stream(rows, outcome, quantiles, steps + lag, is_portfolio, **settling)
        played.append(stream)
        wealths = []
        for level in quantiles:
            wealth, by_feature = stream.test(level, features, skeptic or sb.skeptics.Portfolio())
            wealths.append(wealth)
            tests[steps, level] = wealth
            singles |= {(steps, level, name): path for name, path in by_feature.items()}
        joint = stream.joint() if is_portfolio else []
        share = 0.5 * (1 - 1 / len(quantiles)) if joint else 0
        total += ((1 - share) * np.mean(wealths, 0) + share * np.mean(joint or [0], 0)) / len(streams)
    if is_portfolio and len(played) > 1:
        total = (1 - runs.SHARE) * total + runs.SHARE * runs.wealth(*run_rows(played, features))
    return total, tests, singles


def run_rows(streams, wanted):
    """The arguments of `runs.played`."""

    def stacked(of_stream):
        return {level: np.array([[of_stream(stream, level) for stream in streams]]) for level in streams[0].q}

    below = stacked(lambda stream, level: stream.scores[level].centred > 0)
    above = stacked(lambda stream, level: stream.scores[level].centred < 0)
    live = stacked(lambda stream, level: stream.scores[level].live)
    by_stream = {(stream, level): stream.cells(level, wanted) for stream in streams for level in stream.q}
    cells = [
        [stacked(lambda *test, at=(feature, cell): by_stream[test][at[0]][at[1]]) for cell in range(len(masks))]
        for feature, masks in next(iter(by_stream.values())).items()
    ]
    paid = runs.payoffs(below, above, live, streams[0].tolerance)
    sees_run = min(streams, key=lambda stream: stream.horizon).rows["is_present"].fill_null(False).to_numpy()
    horizons = [stream.horizon for stream in streams]
    # Labels take their places in the order in which the runs meet them.
    steps = np.arange(len(sees_run))
    is_taken = np.any([runs.rows_of(*run, horizons, steps) for run in runs.runs_taken(sees_run, horizons)], 0)
    is_taken = is_taken & np.array([stream.live for stream in streams])
    for name, (_, levels) in streams[0].read(next(iter(live)), wanted)[2].items():
        labels = np.array([stream.rows[name].to_list() for stream in streams], object)
        places = features.places(labels.T.ravel(), is_taken.T.ravel(), levels).reshape(labels.T.shape).T
        cells.append([dict.fromkeys(live, places == place) for place in range(levels)])
    return paid, cells, sees_run, horizons


class Stream:
    def __init__(
        self,
        rows,
        outcome,
        quantiles,
        horizon,
        is_damped=False,
        tolerance=0.0,
        resolution=None,
        missing="tie",
        exclude=None,
        censored=None,
        is_queued=False,
        interactions=False,
    ):
        self.has_pairs = interactions
        self.rows, self.horizon, self.resolution = rows, horizon, resolution
        self.is_damped, self.tolerance = is_damped, tolerance
        self.y = self.column(outcome)
        out = (np.isnan(self.y) & (missing == "skip")) | (self.column(exclude) == 1 if exclude else False)
        self.q = {level: np.where(out, np.nan, self.column(name)) for level, name in quantiles.items()}
        is_censored = self.column(censored) == 1 if censored else np.False_
        self.scores = {
            level: scores.of_quantile(self.y, q, level, tolerance, resolution, is_censored)
            for level, q in self.q.items()
        }
        self.live = np.any([score.live for score in self.scores.values()], 0)
        self.admitted = ledger.admitted(rows["is_present"].fill_null(False).to_numpy(), horizon) if is_queued else True
        self.allowed = ledger.allowance(self.live & self.admitted, horizon)

    def column(self, name):
        return self.rows[name].cast(pl.Float64).to_numpy()

    def wealth(self, bettor, score):
        bets = bettor if isinstance(bettor, np.ndarray) else bettors.bets_of(bettor, score, self.horizon)
        if self.is_damped:
            bets = bets * bettors.damping(score, self.allowed, self.horizon)
        return ledger.wealth(bets, score, self.allowed * score.live, self.horizon)

    def joint(self):
        levels = np.array(list(self.q))
        sides = np.sign(levels - 0.5)
        patterns = [np.ones(len(levels))] * (len(levels) > 1) + [sides] * bool(sides.min() < 0 < sides.max())
        parts = list(self.scores.values()), levels, np.array(list(self.q.values()))
        joints = [scores.joint(*parts, signs, self.resolution) for signs in patterns]
        return [self.wealth(bettors.constant(score), score) for score in joints]

    def read(self, level, wanted):
        """The live steps, numeric features as they came, and the places and sizes of categories."""
        own = any(getattr(one, "kind", "") in ("previous_hit", "previous_error", "forecast") for one in wanted)
        score, error = self.scores[level], self.y - self.q[level]
        live, numbers, categories = score.live if own else self.live, {}, {}
        for one in wanted:
            if isinstance(one, str) and self.rows[one].dtype == pl.String:
                one = sb.features.category(one)
            if isinstance(one, str):
                numbers[one] = self.column(one)
            elif one.kind == "category":
                categories[one.name] = (features.places(self.rows[one.name].to_list(), live, one.levels), one.levels)
            elif one.kind == "forecast":
                numbers[one.name] = self.q[level]
            else:
                past = error if one.kind == "previous_error" else np.where(np.isnan(error), np.nan, score.hit)
                numbers[one.name] = features.lagged(np.where(self.admitted, past, np.nan), one.lag, self.horizon)
        for one, other in combinations(numbers if self.has_pairs else (), 2):
            categories[f"{one} and {other}"] = features.pair(numbers[one], numbers[other], live), 4
        return live, numbers, categories

    def cells(self, level, wanted):
        """By number: the rows on each side."""
        live, numbers, _ = self.read(level, wanted)
        found = {}
        for name, values in numbers.items():
            is_high = features.is_high(values, features.standardised(values, live))
            found[name] = [np.isfinite(values) & side for side in (~is_high, is_high)]
        return found

    def test(self, level, wanted, skeptic):
        score, (live, numbers, categories) = self.scores[level], self.read(level, wanted)
        # A row that is not admitted still counts in the standardisation, but teaches the bettors nothing.
        scaled = {name: features.standardised(values, live) * self.admitted for name, values in numbers.items()}
        live = live & self.admitted
        score = replace(score, **{name: getattr(score, name) * self.admitted for name in ("up", "down", "live")})
        singles = {
            name: self.wealth(bettors.number(score, values, ~np.isfinite(numbers[name])), score)
            for name, values in scaled.items()
        }
        for name, (places, _) in categories.items():
            singles[name] = np.mean([self.wealth(bettor, score) for bettor in bettors.category(score, places)], 0)
        marginal = self.wealth(bettors.constant(score), score)
        vectors = np.column_stack([live, *scaled.values()]).astype(float)

        if isinstance(skeptic, sb.skeptics.Portfolio):
            share = max(0.2, 1 / (1 + len(singles)))
            wealth = share * marginal + (1 - share) * np.mean(list(singles.values()) or [0], 0)
            if numbers:
                together = bettors.LeastSquares(score, vectors), bettors.Tracker(score, vectors)
                wealth = 0.7 * wealth + 0.15 * sum(self.wealth(bettor, score) for bettor in together)
        elif isinstance(skeptic, sb.skeptics.Fixed):
            raw = {name: np.where(np.isfinite(values), values, 0) for name, values in numbers.items()}
            bets = skeptic.bet + sum(raw[name] * slope for name, slope in skeptic.coefficients.items())
            wealth = self.wealth(live * bets, score)
        else:
            indicators = [places[:, None] == np.arange(size) for places, size in categories.values()]
            learner = bettors.Convex(score, np.hstack([vectors, *indicators]), type(skeptic).__name__, **vars(skeptic))
            wealth = self.wealth(learner, score)
        return wealth, {"marginal": marginal, **singles}
