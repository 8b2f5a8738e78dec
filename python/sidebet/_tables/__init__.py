"""From one frame of typed columns to panels that the engine can play."""

from .columns import Source, as_text, bad_row, calendar, category, flags, is_text, known, labels_of, numbers, sided
from .horizons import Schedule
from .ids import among, keys_in, unknown
from .join import Lookup
from .keys import Keys, check_times, common_type, restore_times, retyped, show, ticks
from .table import Table

__all__ = [
    "Keys",
    "Lookup",
    "Schedule",
    "Source",
    "Table",
    "among",
    "as_text",
    "bad_row",
    "calendar",
    "category",
    "check_times",
    "common_type",
    "flags",
    "is_text",
    "keys_in",
    "known",
    "labels_of",
    "numbers",
    "restore_times",
    "retyped",
    "show",
    "sided",
    "ticks",
    "unknown",
]
