"""From one frame of typed columns to panels that the engine can play."""

from .columns import (
    BLANK_LABEL,
    Source,
    as_text,
    bad_row,
    calendar,
    category,
    censoring,
    flags,
    floats,
    has_fractions,
    is_text,
    key_texts,
    known,
    labels_of,
    numbers,
    plain_text,
    sided,
)
from .horizons import Schedule
from .ids import among, keys_in, totals_among, unknown
from .join import Lookup
from .keys import Keys, cast_key, check_times, common_type, restore_times, retyped, show, ticks
from .seen import Moment, last_time, moment, refuse_seen
from .table import Table

__all__ = [
    "BLANK_LABEL",
    "Keys",
    "Lookup",
    "Moment",
    "Schedule",
    "Source",
    "Table",
    "among",
    "as_text",
    "bad_row",
    "calendar",
    "cast_key",
    "category",
    "censoring",
    "check_times",
    "common_type",
    "flags",
    "floats",
    "has_fractions",
    "is_text",
    "key_texts",
    "keys_in",
    "known",
    "labels_of",
    "last_time",
    "moment",
    "numbers",
    "plain_text",
    "refuse_seen",
    "restore_times",
    "retyped",
    "show",
    "sided",
    "ticks",
    "totals_among",
    "unknown",
]
