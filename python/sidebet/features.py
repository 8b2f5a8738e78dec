"""Built-in features. Each is known at a forecast's origin, so none can look ahead.

Pass them to `features=` beside the names of your own columns.

>>> previous_hit(lag=2).name
'previous_hit_2'
"""

from dataclasses import dataclass

from ._base.checks import column_name, whole
from ._base.codec import saved_as
from ._core import MAX_HORIZON, MAX_LEVELS

__all__ = ["Feature", "category", "forecast_level", "hour", "month", "previous_error", "previous_hit", "weekday"]


@saved_as("features.Feature")
@dataclass(frozen=True)
class Feature:
    """A feature as results name it. Make one with the functions of this module."""

    name: str
    kind: str
    lag: int | None = None
    levels: int | None = None


def weekday() -> Feature:
    """The day of the week of the row's time, as a category."""
    return Feature("weekday", "calendar", levels=7)


def month() -> Feature:
    """The month of the row's time, as a category."""
    return Feature("month", "calendar", levels=12)


def hour() -> Feature:
    """The local hour of the row's time, as a category."""
    return Feature("hour", "calendar", levels=24)


def previous_hit(*, lag: int = 1) -> Feature:
    """Whether the latest outcome known at the origin was at or below its forecast.

    That is the forecast of the same quantile and horizon. `lag=2` looks one outcome further back.
    """
    return _lagged("previous_hit", lag)


def previous_error(*, lag: int = 1) -> Feature:
    """The latest outcome known at the origin minus its forecast. `lag` is as in `previous_hit`."""
    return _lagged("previous_error", lag)


def forecast_level() -> Feature:
    """The forecast itself, which finds forecasts that are wrong when they are high or low."""
    return Feature("forecast_level", "forecast")


def category(column: str, *, levels: int = MAX_LEVELS) -> Feature:
    """A column of labels. Text columns are categories anyway; use this for integer codes or to save memory.

    Each series tells `levels` labels apart, in the order it meets them. Any more share the last place.
    """
    return Feature(column_name("a category", column), "category", levels=whole("levels", levels, 2, MAX_LEVELS))


def _lagged(kind: str, lag: int) -> Feature:
    lag = whole("lag", lag, 1, MAX_HORIZON)
    return Feature(kind if lag == 1 else f"{kind}_{lag}", kind, lag=lag)
