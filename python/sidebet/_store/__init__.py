"""A monitor's state on disk. `_base.saved_format` states what is written."""
