"""From whatever the user has (frames, files, folders) to typed Polars columns."""

from .files import outcomes_of_hub
from .input import RUN, Input, Kind, open_table
from .piece import FileOptions, Tabular, folded

__all__ = ["RUN", "FileOptions", "Input", "Kind", "Tabular", "folded", "open_table", "outcomes_of_hub"]
