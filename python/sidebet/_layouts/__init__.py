"""Recognising which column is which, in the layouts that forecasting tools write."""

from .catalogue import Layout, layout_of
from .forecasts import ForecastOptions
from .forms import Columns, Form, Models, Wide, among, conform, stack_variables
from .mapping import ColumnMap, Incomplete
from .reshape import spread
from .roles import KeyOptions, counterparts, model_column, recognise

__all__ = [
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
    "layout_of",
    "model_column",
    "recognise",
    "spread",
    "stack_variables",
]
