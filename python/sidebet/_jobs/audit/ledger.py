"""One fleet's running sums, its bets on each date's mean hits, and the coefficients that it hands to its series.

A date's sums have the layout given in `src/audit/fleet_sums.rs`. The proofs are in `docs/guarantees.md`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._base.arrays import Array
from ..._update.ledger import Ledger
from .rule import AuditRule

#: The core packs a cell's four counts into one word, in this many bits each.
_DIGIT = 16
_EIGHTHS = 8
#: The most that a bet risks, one step ahead and beyond.
_RISK = 0.9, 0.75
#: Coefficients start as if they had seen this many rows with no fault.
_RIDGE = 80.0
#: Closed dates for which advice is kept, for rows that come late.
_GRACE = 32


def _moment_words(rule: AuditRule) -> int:
    return rule.width * (3 * len(rule.levels) + rule.dictionaries * rule.width)


@dataclass(frozen=True, kw_only=True)
class AuditLedger(Ledger):
    # The first three hold the sums up to each of `times`.
    #: By horizon, then the mean `up` score, the mean `down` score and their squares, then cell and quantile.
    edges: Array
    #: By horizon, then rows, those below and those at most equal, then cell and quantile.
    counts: Array
    moments: Array
    #: By horizon, cell and quantile: the dates with rows, and the log of the bettor's evidence.
    dates: Array
    log_e: Array
    #: The rates to show, from outcomes seen. By horizon: the dates that have any, the sums of their shares below the
    #: forecast and at most equal to it, and their rows. Then by cell and quantile.
    seen: Array

    @classmethod
    def empty(cls, rule: AuditRule) -> Self:
        kept, streams = max(rule.steps) + _GRACE * bool(rule.width), len(rule.steps)
        cells = rule.cells, len(rule.levels)
        shares = np.array([1.0 if steps == 1 else 1 - _RISK[1] for steps in rule.steps])
        return cls._begun(
            rule,
            kept,
            [math.log(shares.mean())],
            edges=np.zeros((kept, streams, 4, *cells)),
            counts=np.zeros((kept, streams, 3, *cells), np.int64),
            moments=np.zeros((kept, streams, _moment_words(rule)), np.int64),
            dates=np.zeros((streams, *cells), np.int64),
            log_e=np.log(shares)[:, None, None] + np.zeros(cells),
            seen=np.zeros((streams, 4, *cells)),
        )

    @staticmethod
    def words_per_date(rule: AuditRule) -> int:
        return len(rule.steps) * (4 * rule.cells * len(rule.levels) + _moment_words(rule))

    @classmethod
    def unpacked(cls, rule: AuditRule, packed: Array) -> Array:
        packed = packed.reshape(-1, len(rule.steps), rule.cells * len(rule.levels) + _moment_words(rule))
        counts, moments = np.split(packed, [rule.cells * len(rule.levels)], 2)
        digits = [counts >> (_DIGIT * place) & (1 << _DIGIT) - 1 for place in range(4)]
        return np.concatenate([*digits, moments], 2).reshape(len(packed), cls.words_per_date(rule))

    @classmethod
    def upgraded(cls, rule: AuditRule, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        """Format 2 did not count missing outcomes, so its earlier ones stay ties."""
        horizons = len(rule.steps)
        cells = rule.cells, len(rule.levels)
        levels = np.array(rule.levels)
        scores = arrays["edges"].reshape(-1, horizons, 4, *cells)[-1]
        rows = arrays["counts"].reshape(-1, horizons, 3, *cells)[-1, :, 0]
        dates = arrays["dates"].reshape(horizons, *cells)
        below = scores[:, 0] + dates * (levels + rule.tolerance)
        at_most = scores[:, 1] + dates * (levels - rule.tolerance)

        tally = rule.cells * len(rule.levels)
        old_words = cls.words_per_date(rule) // horizons - tally
        date_sums = arrays["open_sums"].reshape(-1, old_words)
        date_sums = np.insert(date_sums, [3 * tally] * tally, 0, axis=1)
        return {**arrays, "seen": np.stack([dates, below, at_most, rows], 1).ravel(), "open_sums": date_sums.ravel()}

    @property
    def rows(self) -> int:
        return int(self.counts[-1, :, 0, 0].max(1).sum())

    def forfeited(self, rule: AuditRule) -> Self:
        log_e = np.minimum(self.log_e, self.empty(rule).log_e)
        total = np.logaddexp.reduce(_mixed(log_e, rule))
        return replace(self, log_e=log_e, standing=np.array([total, self.standing[1]]), setbacks=self.setbacks + 1)

    def _bet(
        self, rule: AuditRule, times: Array, date_sums: Array, still_open: int
    ) -> tuple[Self, Array, Array | None]:
        kept, closed = len(self.times), len(times)
        by_stream = date_sums.reshape(closed, len(rule.steps), date_sums.shape[1] // len(rule.steps))
        tallies, moments = np.split(by_stream, [4 * rule.cells * len(rule.levels)], 2)
        tallies, missing = np.split(tallies.reshape(closed, *self.seen.shape), [3], 2)
        edges, log_e, total = [], [], np.full(closed, -np.inf)
        for stream in range(len(rule.steps)):
            sums, path = self._bets(rule, stream, tallies[:, stream])
            edges.append(sums[-kept:])
            log_e.append(path[-1])
            total = np.logaddexp(total, _mixed(path[1:], rule))
        counts, moments = _running(self.counts, tallies), _running(self.moments, moments)
        ledger = replace(
            self,
            edges=np.stack(edges, 1),
            counts=counts[-kept:].copy(),
            moments=moments[-kept:].copy(),
            dates=self.dates + (tallies[:, :, 0] > 0).sum(0),
            log_e=np.stack(log_e),
            seen=_running(self.seen[None], _seen(tallies, missing[:, :, 0]))[-1].copy(),
        )
        return ledger, total[None], _advice(rule, counts, moments, kept + closed + still_open) if rule.width else None

    def _bets(self, rule: AuditRule, stream: int, tallies: Array) -> tuple[Array, Array]:
        """The running sums of one horizon, and each cell's log evidence before these dates and after each."""
        levels, steps, rows = np.array(rule.levels), rule.steps[stream], tallies[:, 0]
        loss_up, loss_down = levels + rule.tolerance, 1 - levels + rule.tolerance
        up = (tallies[:, 1] - rows * loss_up) / np.maximum(rows, 1)
        down = (tallies[:, 2] - rows * (1 - loss_down)) / np.maximum(rows, 1)
        sums = _running(self.edges[:, stream], np.stack([up, down, up**2, down**2], 1))
        known, variance = sums[len(self.times) - steps :][: len(rows)], levels * (1 - levels)
        bets = np.maximum(known[:, 0], 0) / (variance + known[:, 2]) + np.minimum(known[:, 1], 0) / (
            variance + known[:, 3]
        )
        risk = _RISK[steps > 1]
        bets = bets.clip(-risk / loss_down, risk / loss_up)
        return sums, _running(self.log_e[None, stream], np.log1p(np.minimum(bets * up, bets * down)) / steps)


def _seen(tallies: Array, missing: Array) -> Array:
    """What each date adds to `AuditLedger.seen`. The tallies count a missing outcome as a tie."""
    rows = tallies[:, :, 0] - missing
    below = tallies[:, :, 1] / np.maximum(rows, 1)
    at_most = (tallies[:, :, 2] - missing) / np.maximum(rows, 1)
    return np.stack([rows > 0, below, at_most, rows], 2)


def _running(before: Array, terms: Array) -> Array:
    """Running sums with more terms. They are added in turn, so any split gives the same bits."""
    return np.concatenate([before[:-1], np.concatenate([before[-1:], terms]).cumsum(0)])


def _mixed(log_e: Array, rule: AuditRule) -> Array:
    """For each date, the log of one horizon's part of the fleet's evidence."""
    features = len(rule.breadths) - 1
    constant = max(0.2, 1 / (1 + features))
    shares = np.array([constant, *[(1 - constant) / max(features, 1)] * features]) / rule.breadths
    weights = np.repeat(shares, np.multiply(rule.breadths, len(rule.levels))) / (len(rule.levels) * len(rule.steps))
    flat = log_e.reshape(len(log_e), len(weights))
    most = flat.max(1)
    return np.asarray(most + np.log((np.exp(flat - most[:, None]) * weights).sum(1)))


def _advice(rule: AuditRule, counts: Array, moments: Array, rule_names: int) -> Array:
    """Least squares of both scores on the numbers, plus each level's difference from the mean, as of each origin."""
    levels, width, quantiles = np.array(rule.levels), rule.width, len(rule.levels)
    centres = np.stack([levels + rule.tolerance, levels - rule.tolerance], 1)
    is_level = np.repeat([False, *(bool(feature.levels) for feature in rule.features)], rule.breadths)
    advice = np.empty((rule_names, len(rule.steps), quantiles, 2, width + rule.cells), "f4")
    for stream, steps in enumerate(rule.steps):
        known = (np.arange(rule_names) - steps).clip(0, len(counts) - 1)
        sides, squares = np.split(moments[known, stream], [3 * quantiles * width], 1)
        sides, squares = (
            sides.reshape(rule_names, quantiles, 3, width),
            squares.reshape(rule_names, -1, 1, width, width),
        )
        scores = (sides[:, :, 1:] - sides[:, :, :1] * centres[..., None]) / _EIGHTHS
        advice[:, stream, ..., :width] = np.linalg.solve(
            squares / _EIGHTHS**2 + _RIDGE * np.eye(width), scores[..., None]
        )[..., 0]
        rows, hits = np.split(counts[known, stream].transpose(0, 3, 1, 2), [1], 2)
        usual = hits[..., :1] / np.maximum(rows[..., :1], 1)
        advice[:, stream, ..., width:] = is_level * (hits - rows * usual) / (rows + _RIDGE)
    return advice.ravel()
