"""From the user's tables to panels that the engine can play."""

from .columns import Source, as_text, bad_row, calendar, category, flags, is_text, labels_of, numbers, sides
from .frames import as_frame, attach, names_in, pick
from .horizons import Schedule
from .keys import Keys, common_type, restore_times, ticks
from .table import Table

__all__ = [
    "Keys",
    "Schedule",
    "Source",
    "Table",
    "as_frame",
    "as_text",
    "attach",
    "bad_row",
    "calendar",
    "category",
    "common_type",
    "flags",
    "is_text",
    "labels_of",
    "names_in",
    "numbers",
    "pick",
    "restore_times",
    "sides",
    "ticks",
]
