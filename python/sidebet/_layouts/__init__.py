"""Recognising which column is which, in the layouts that forecasting tools write."""

from .actuals import VERSION, lag_of_versions, with_a_row_per_series
from .catalogue import HORIZONS, ISSUED, Layout, layout_of
from .forecasts import ForecastOptions
from .forms import Columns, Form, Models, Wide, among, conform, stack_variables
from .mapping import ColumnMap, Incomplete
from .reshape import spread
from .roles import KeyOptions, counterparts, lack_of_time, model_column, recognise

__all__ = [
    "HORIZONS",
    "ISSUED",
    "VERSION",
    "ColumnMap",
    "Columns",
    "ForecastOptions",
    "Form",
    "Incomplete",
    "KeyOptions",
    "Layout",
    "Models",
    "Wide",
    "among",
    "conform",
    "counterparts",
    "lack_of_time",
    "lag_of_versions",
    "layout_of",
    "model_column",
    "recognise",
    "spread",
    "stack_variables",
    "with_a_row_per_series",
]
