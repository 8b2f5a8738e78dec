"""The simplest account of one claim's misses in a fleet: all rows, a condition, some horizons or some time.

The bets say whether there is a fault. This only chooses how to tell it, so no guarantee rests on it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...._base.arrays import Array
from .faults import MOST_SHARE, STANDS_OUT
from .timing import Episode, History, episode_in

#: Some rows differ from the rest if the square of the contrast, in standard errors, is at least this.
_LEAST_CONTRAST = 12.0
#: A lesser condition is named only if it has this share of the contrast of the greatest.
_WORTH_NAMING = 0.1
#: A band of horizons is preferred to a condition, such as the weekday that it stands for, only by this factor.
_HANDICAP = 1.5
#: The same for a band of a number, beside its sides.
_BAND_HANDICAP = 1.25
#: All rows are named beside a part of them if the rest is off by this share of the whole.
_LEFT_OVER = 0.5
#: Evidence that spans horizons or quantiles is put down to rows that are this many standard errors off.
_DEVIATIONS = 2.5
_MOST_LEVELS = 3


class Cells(NamedTuple):
    """A claim's rows, by horizon and cell. Cell 0 has all rows."""

    rows: Array
    #: Their total effect, in standard deviations of one row.
    excess: Array
    #: For "too high" and then "too low": whether the bets have shown that.
    is_proven: Array
    history: History
    #: For each cell: its feature, whether that is a number, and whether it is one of its bands.
    features: Array
    is_number: Array
    is_band: Array
    #: By each feature that is a pair: its two members.
    pairs: Mapping[int, Sequence[int]]

    @property
    def deviations(self) -> Array:
        """How far off each cell is over all horizons, in standard errors. Bands are handicapped."""
        handicaps = np.where(self.is_band, _BAND_HANDICAP, 1)
        return np.asarray(self.excess.sum(0) / np.sqrt(np.maximum(self.rows.sum(0), 1) * handicaps))


class Account(NamedTuple):
    cell: int
    #: The positions of its first and last horizons.
    first: int
    last: int
    sign: int


class _Part(NamedTuple):
    account: Account
    #: The square of its difference from the other rows, in standard errors.
    contrast: float
    #: The mean effect of those.
    rest: float


def diagnosis(cells: Cells) -> list[Account]:
    """The accounts that between them tell a claim's faults. The clearest is first, and one of all rows last."""
    conditions = _conditions(cells, cells.excess)
    band = _band(cells, cells.excess[:, 0])
    if band and (not conditions or band.contrast > _HANDICAP * conditions[0].contrast):
        expected = cells.rows * _means(cells.excess[:, :1], cells.rows[:, :1])
        parts = [band, *_conditions(cells, cells.excess - expected)]
    else:
        band = _band(cells, _unexplained(cells, conditions)) if band else None
        parts = [*conditions, *([band] if band else [])]
    episodes = (episode_in(cells.history, 0, sign) for sign in (1, -1))
    episode = max(filter(None, episodes), key=lambda episode: episode.contrast, default=None)
    if episode and (not parts or episode.contrast > parts[0].contrast):
        return _beside_episode(cells, episode)
    parts = [part for part in parts if part.contrast >= _WORTH_NAMING * parts[0].contrast]

    accounts = [_with_its_level(cells, part.account) for part in parts]
    overall = float(_means(cells.excess[:, 0].sum(), cells.rows[:, 0].sum()))
    whole = Account(0, 0, len(cells.rows) - 1, int(np.sign(overall)))
    is_left_over = all(part.rest * whole.sign >= _LEFT_OVER * abs(overall) for part in parts)
    return [*accounts, whole] if is_left_over and _is_shown(cells, whole) else accounts


def _beside_episode(cells: Cells, episode: Episode) -> list[Account]:
    """All rows, for a time. A feature that only drifted meanwhile explains nothing more, and is not named."""
    during = cells.history.rows[episode.stretches].sum(0)
    difference = episode.sign * (episode.effect - episode.rest)
    parts = _conditions(cells, cells.excess.sum(0, keepdims=True) - during * difference)
    accounts = [part.account for part in parts if part.contrast >= _WORTH_NAMING * episode.contrast]
    return [*accounts, Account(0, 0, len(cells.rows) - 1, episode.sign)]


def _with_its_level(cells: Cells, account: Account) -> Account:
    """With weekly runs, a horizon is always the same weekday. That is then named too."""
    if account.cell or account.first < account.last:
        return account
    is_always = (cells.rows[account.first] == cells.rows[account.first, 0]) & ~cells.is_number
    levels = np.flatnonzero(is_always & (cells.rows.sum(0) <= MOST_SHARE * cells.rows[:, 0].sum()))
    return account._replace(cell=int(levels[0])) if len(levels) else account


def _means(excess: Array, rows: Array) -> Array:
    return np.asarray(excess / np.maximum(rows, 1))


def _is_shown(cells: Cells, account: Account) -> bool:
    own = np.s_[account.first : account.last + 1, account.cell]
    is_far = account.sign * cells.excess[own].sum() >= _DEVIATIONS * np.sqrt(cells.rows[own].sum())
    return bool(account.sign and is_far and cells.is_proven[int(account.sign < 0)][own].any())


def _part(cells: Cells, cell: int, span: tuple[int, int], unexplained: tuple[float, float]) -> Iterator[_Part]:
    """These rows, if they stand out. `unexplained` is what other parts leave of their excess, and of all."""
    own = np.s_[span[0] : span[1] + 1, cell]
    rows, all_rows = cells.rows[own].sum(), cells.rows[:, 0].sum()
    if not 0 < rows <= MOST_SHARE * all_rows:
        return
    effect = cells.excess[own].sum() / rows
    rest = (cells.excess[:, 0].sum() - effect * rows) / (all_rows - rows)
    difference = unexplained[0] / rows - (unexplained[1] - unexplained[0]) / (all_rows - rows)
    contrast = difference**2 * rows * (all_rows - rows) / all_rows
    account = Account(cell, *span, int(np.sign(effect)))
    is_further = abs(effect) > STANDS_OUT * account.sign * rest and account.sign * difference > abs(effect) / 4
    if is_further and contrast >= _LEAST_CONTRAST and _is_shown(cells, account):
        yield _Part(account, contrast, rest)


def _conditions(cells: Cells, unexplained: Array) -> list[_Part]:
    """The cells that stand out, the clearest first. One side of a number is mostly the mirror of the other."""
    sums, everywhere = unexplained.sum(0), (0, len(cells.rows) - 1)
    strength = np.abs(cells.deviations)
    parts: list[_Part] = []
    for feature in range(1, cells.features.max() + 1):
        own = sorted(np.flatnonzero(cells.features == feature).tolist(), key=lambda cell: -strength[cell])
        found = [part for cell in own for part in _part(cells, cell, everywhere, (sums[cell], sums[0]))]
        parts += found[: 1 if cells.is_number[own[0]] else _MOST_LEVELS]
    # Of a pair, its members and the pairs that share one, only the clearest is named.
    kept: list[_Part] = []
    for part in sorted(parts, key=lambda part: -part.contrast):
        feature = cells.features[part.account.cell]
        clearer = {cells.features[one.account.cell] for one in kept} - {feature}
        spoken_for = clearer.union(*(cells.pairs.get(one, ()) for one in clearer))
        if spoken_for.isdisjoint(cells.pairs.get(feature, [feature])):
            kept.append(part)
    return kept


def _band(cells: Cells, unexplained: Array) -> _Part | None:
    """The first few horizons, the last few or a single one, whichever stand out most."""
    last = len(cells.rows) - 1
    spans = [span for at in range(last + 1) for span in ((0, at), (at, last), (at, at))]
    running = np.concatenate([[0], unexplained.cumsum()])
    parts = (_part(cells, 0, span, (running[span[1] + 1] - running[span[0]], running[-1])) for span in spans)
    return max((part for found in parts for part in found), key=lambda part: part.contrast, default=None)


def _unexplained(cells: Cells, conditions: list[_Part]) -> Array:
    """The excess at each horizon, less what the features of these conditions would give it."""
    left = cells.excess[:, 0]
    usual = _means(cells.excess.sum(0), cells.rows.sum(0))
    named = np.isin(np.arange(len(usual)), [part.account.cell for part in conditions])
    for feature in np.unique(cells.features[named]):
        own = cells.features == feature
        own &= named if cells.is_band[own & named].any() else ~cells.is_band
        left = left - cells.rows[:, own] @ (usual[own] - usual[0])
    return left
