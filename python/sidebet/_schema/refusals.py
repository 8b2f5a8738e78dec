"""Tables that look usable, but that would give a wrong result once they are put together."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from .._base.columns import is_present, to_floats
from .._core import InputError
from .mapping import ColumnMap

#: Rows that are compared to see whether points stand between thousands.
_SAMPLE = 1000


def refuse_points_between_thousands(frame: pl.DataFrame, mapping: ColumnMap, forecasts: Sequence[str]) -> None:
    """Text such as 1.200 was read as 1.2, and stands beside numbers near 1,200."""
    sample = frame.gather_every(1 + frame.height // _SAMPLE)
    pairs = [(mapping.outcome, name) for name in forecasts]
    for small, large in [*pairs, *map(reversed, pairs)]:
        if not (sample[small].dtype.is_float() and sample[large].dtype.is_numeric()):
            continue
        values = to_floats(sample[small], "a number")
        is_marked = np.floor(values) < values
        thousands = 1000 * values[is_marked]
        ratios = to_floats(sample[large], "a number")[is_marked] / thousands
        could_be_whole = np.allclose(thousands, thousands.round(), rtol=0, atol=1e-6) and (abs(thousands) > 1000).all()
        if could_be_whole and 2 * np.count_nonzero((ratios > 0.2) & (ratios < 5)) > len(ratios):
            row = int(is_marked.argmax())
            raise InputError(
                f"column {small!r} has {values[row]:.3f} for {mapping.keys.place(sample, row)}, where {large!r} has "
                f"{sample[large][row]}. If its point stands between thousands, pass decimal=','; if not, decimal='.'"
            )


def refuse_telling_gaps(mapping: ColumnMap, frame: pl.DataFrame, matched: pl.Series) -> None:
    """If features are recorded with sales, having one says that something sold, and a bettor would use that."""
    keys = mapping.keys
    has_outcome = is_present(frame[mapping.outcome])
    time = pl.col(mapping.time)
    last = time.filter(pl.col("(known)")).max()
    rows = frame.with_columns(**{"(known)": has_outcome})
    is_settled = rows.select(time < (last.over(keys.series) if keys.series else last)).to_series()
    if (telling := is_settled & ~has_outcome & ~matched).any():
        raise InputError(
            f"context has no row for {keys.place(frame, telling.arg_true()[0])}, whose outcome is missing too. Having "
            "a feature would then give the outcome away, so add such rows, or pass missing='skip' if they are missing "
            "at random"
        )
