"""Arrays of one shape as a panel."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import NEVER, Array
from .._base.checks import whole
from .._base.engine import NATIVE, Column, Engine, Panel, Rule
from .._core import MAX_HORIZON, BadRow, InputError

_MOST_ROWS = 2**32 - 2


class Grid:
    """Column 0 is the outcomes."""

    def __init__(self, outcomes: ArrayLike, missing: object = None) -> None:
        array = numbers("outcomes", outcomes)
        if array.ndim not in (1, 2) or array.size == 0:
            raise InputError(f"outcomes must have shape (series, time) or (time,) and not be empty, got {array.shape}")
        if array.size > _MOST_ROWS:
            raise InputError(f"one call takes at most {_MOST_ROWS:,} outcomes, got {array.size:,}")
        if isinstance(missing, str) and missing == "zero":
            array = _with_zeros(array)
        self.shape = array.shape
        self.columns = [Column(flat("outcomes", array, array.shape))]
        self._names = {0: "outcomes"}

    def add(self, name: str, values: ArrayLike | None) -> int:
        """Return the position of the new column."""
        self._names[len(self.columns)] = name
        self.columns.append(Column(flat(name, values, self.shape)))
        return len(self.columns) - 1

    def add_flags(self, name: str, flags: ArrayLike | None) -> int | None:
        if flags is not None and numbers(name, flags).dtype != bool:
            raise InputError(f"{name} must be boolean, got {np.asarray(flags).dtype}")
        return None if flags is None else self.add(name, flags)

    def play(self, rule: Rule, threads: int | None) -> Array:
        offsets = np.arange(0, len(self.columns[0].values) + 1, self.shape[-1], dtype=np.uintp)
        reports = np.empty(len(offsets) - 1, rule.report)
        try:
            rule.update(Engine.using(threads), Panel(offsets, self.columns), None, reports)
        except BadRow as fault:
            row, column, problem = fault.args
            if column is not None:
                problem = f"{self._names[column]} {problem}, got {self.columns[column].values[row]}"
            raise InputError(f"at index {tuple(map(int, np.unravel_index(row, self.shape)))}: {problem}") from None
        reports.flags.writeable = False
        return reports

    def steps(self, rows: Array) -> Array:
        """The time index of each crossing, or -1."""
        steps: Array = np.where(rows != NEVER, rows % self.shape[-1], -1)
        return steps


def _with_zeros(outcomes: Array) -> Array:
    """With 0 for NaN, up to the last time at which any series has an outcome."""
    is_missing = np.isnan(outcomes)
    has_any = ~np.atleast_1d(np.atleast_2d(is_missing).all(0))
    is_due = np.logical_or.accumulate(has_any[::-1])[::-1]
    return np.where(is_missing & is_due, outcomes.dtype.type(0), outcomes)


def steps_ahead(horizon: int, lag: int) -> list[int]:
    """The one horizon of some arrays, as bets treat it."""
    return [whole("horizon", horizon, 1, MAX_HORIZON) + whole("lag", lag, 0, MAX_HORIZON - 1)]


def numbers(name: str, values: ArrayLike | None) -> Array:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array; pad short series with NaN ({error})") from None
    # Half precision is refused because widening it would hide ties.
    if array.dtype.kind not in "biuf" or array.dtype == np.float16:
        raise InputError(f"{name} must hold booleans, integers, float32 or float64, got {array.dtype}")
    if isinstance(array, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(array if array.dtype.kind == "f" else array.astype("f8"), np.nan))
    return np.asarray(array)


def flat(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    array = numbers(name, values)
    if array.dtype == bool:
        array = array.view("u1")
    try:
        full = np.broadcast_to(array, shape)
    except ValueError:
        raise InputError(f"{name} has shape {array.shape}, which does not broadcast to {shape}") from None
    native = array.dtype.newbyteorder("=")
    return np.require(full, native if native in NATIVE else np.dtype("f8"), ["C", "A"]).reshape(-1)
