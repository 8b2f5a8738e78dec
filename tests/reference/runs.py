"""Bets on whole runs, for a series or a fleet."""

import numpy as np

STAKES = np.array([0.1, 0.25, 0.5, 0.75, 0.95])
SHARE = 0.7


def runs_taken(sees_run, horizons):
    """The origin and the last step of each run that is bet on. A run is seen at the shortest horizon."""
    shortest, longest = min(horizons), max(horizons)
    origins = np.flatnonzero(sees_run) - shortest
    taken = []
    for number, origin in enumerate(origins):
        if not taken or origin >= taken[-1][1]:
            gap = origin - origins[number - 1] if number else 0
            taken.append((origin, origin + np.clip(gap, shortest, longest)))
    return taken


def rows_of(origin, end, horizons, steps):
    """By horizon and step: whether a row belongs to this run."""
    return (steps - np.array(horizons)[:, None] == origin) & (steps <= end)


def interval_of(levels):
    pairs = [(low, high) for low, high in zip(levels, reversed(levels), strict=True) if low < 0.5 < high]
    wide = [(low, high) for low, high in pairs if high - low >= 0.5]
    return wide[-1] if wide else pairs[0] if pairs else None


def claims(levels, is_marginal):
    """Each is a share and some events, which are a level or "interval", and a side."""
    found = [(3, [(level, side) for level in levels]) for side in ("below", "above")]
    if interval_of(levels):
        lower = [(level, "below") for level in levels if level < 0.5]
        upper = [(level, "above") for level in levels if level > 0.5]
        found.append((6, lower + upper))
        if is_marginal:
            found += [(4, [("interval", "inside")]), (2, lower), (2, upper)]
    return [(weight / sum(weight for weight, _ in found), events) for weight, events in found]


def payoffs(below, above, live, tolerance=0.0):
    """By event: what each row pays, or NaN if it has no bet. The arguments are arrays by level."""
    paid = {}
    for level in below:
        paid[level, "below"] = np.where(live[level], below[level] / (level + tolerance), np.nan)
        paid[level, "above"] = np.where(live[level], above[level] / (1 - level + tolerance), np.nan)
    if interval := interval_of(list(below)):
        low, high = interval
        inside = (above[low] & below[high]) / (high - low + 2 * tolerance)
        paid["interval", "inside"] = np.where(live[low] & live[high], inside, np.nan)
    return paid


def gain(paid, in_run, in_cell, usual):
    """Summed over a run's rows, if at each horizon a cell with its `usual` share or more stands for all series.

    Also return the share that is usual afterwards.
    """
    is_live = ~np.isnan(paid)
    counted = is_live & in_cell
    shares = (counted.sum(0) / np.maximum(is_live.sum(0), 1))[in_run]
    sums = np.where(counted, paid - 1, 0).sum(0)[in_run]
    return (sums / np.maximum(shares, max(usual, 1e-9))).sum(), max(
        shares.max(), 0.98 * usual
    ) if shares.any() else usual


def played(paid, cells, sees_run, horizons):
    """Each claim's share; by step, the origin and gains of a run that ends there, or None; and where a bet may be open.

    Arrays have the shape (series, horizon, step). `cells` has a list for each feature, of masks by level.
    """
    levels = sorted({level for level, _ in paid if level != "interval"})
    everything = dict.fromkeys([*levels, "interval"], True)
    places = [(0.7 if cells else 1, everything)]
    places += [(0.3 / len(cells) / len(feature), masks) for feature in cells for masks in feature]
    accounts = [
        (place * share, masks, events)
        for place, masks in places
        for share, events in claims(levels, masks is everything)
    ]
    taken = runs_taken(sees_run, horizons)
    steps = np.arange(len(sees_run))
    ended, usual = [None] * len(steps), {}
    for origin, end in (run for run in taken if run[1] < len(steps)):
        in_run = rows_of(origin, end, horizons, steps)
        size = len(next(iter(paid.values()))) * in_run.sum()
        gains = []
        for number, (_, masks, events) in enumerate(accounts):
            found = {
                event: gain(paid[event], in_run, masks[event[0]], usual.get((number, event), 0)) for event in events
            }
            usual |= {(number, event): share for event, (_, share) in found.items()}
            gains.append(np.mean([total / size for total, _ in found.values()]))
        ended[end] = origin, np.array(gains)[:, None]
    may_be_open = [
        any(origin < step < end for origin, end in taken) or (min(horizons) > 1 and not ended[step]) for step in steps
    ]
    return np.array([share for share, _, _ in accounts])[:, None] / len(STAKES), ended, may_be_open


def wealth(*arguments):
    """The evidence after each step, given the arguments of `played`."""
    shares, ended, may_be_open = played(*arguments)
    cash, path = 1.0, []
    for run, is_open in zip(ended, may_be_open, strict=True):
        if run:
            cash = cash * (1 + STAKES * run[1])
        path.append((shares * cash * (1 - STAKES * is_open)).sum())
    return np.array(path)


class Detector:
    """The same bets, started afresh with each run. It keeps every start apart."""

    def __init__(self, paid, cells, sees_run, horizons, share=1.0):
        self.shares, self.ended, self.may_be_open = played(paid, cells, sees_run, horizons)
        self.shares, self.shortest = share * self.shares, min(horizons)
        self.starts = {}

    def wealth_after(self, step):
        if self.ended[step]:
            origin, gains = self.ended[step]
            first = origin + self.shortest
            self.starts[first] = self.shares * (step - first + 1)
            self.starts = {began: own * (1 + STAKES * gains) for began, own in self.starts.items()}
        return sum((own * (1 - STAKES * self.may_be_open[step])).sum() for own in self.starts.values())

    def reset(self):
        """The wealth of the richest bet, and the step at which its richest start began."""
        starts, self.starts = self.starts, {}
        if not starts:
            return 0, None
        totals = sum(starts.values())
        return totals.max(), max(reversed(starts), key=lambda began: starts[began].flat[totals.argmax()])
