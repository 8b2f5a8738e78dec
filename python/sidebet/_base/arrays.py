"""What all NumPy code here shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

#: The time of something that has not happened, such as a crossing.
NEVER = np.iinfo(np.int64).min


def rate(count: Array, rows: Array) -> Array:
    """A share of rows, which is NaN where there are none."""
    shares = np.full(rows.shape, np.nan)
    np.divide(count, rows, out=shares, where=rows > 0)
    return shares
