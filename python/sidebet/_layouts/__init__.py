"""Recognising which column is which, in the layouts that forecasting tools write."""

from .catalogue import Layout, layout_of
from .forecasts import ForecastOptions
from .forms import Columns, Form, Models, among, conform, stack_variables
from .mapping import ColumnMap, Incomplete
from .roles import KeyOptions, counterparts, recognise

__all__ = [
    "ColumnMap",
    "Columns",
    "ForecastOptions",
    "Form",
    "Incomplete",
    "KeyOptions",
    "Layout",
    "Models",
    "among",
    "conform",
    "counterparts",
    "layout_of",
    "recognise",
    "stack_variables",
]
