"""Tests of NumPy arrays shaped (series, time), for use as the back end of other tools.

Outcomes have shape (series, time), or (time,) for one series, and every other array is broadcast to that. NaN
means missing, so pad the end of a short series with NaN. C-ordered float64, float32, int64, int32, uint8 and
bool arrays of the full shape are read in place. `docs/backend.md` has the shape and type of every result.
"""

from ._audit import ArrayAudit, audit
from ._compare import ArrayComparison, compare
from ._confirm import ArrayConfirmation, confirm

__all__ = ["ArrayAudit", "ArrayComparison", "ArrayConfirmation", "audit", "compare", "confirm"]
