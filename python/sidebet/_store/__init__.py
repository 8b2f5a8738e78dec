"""A monitor's state on disk. `_base.format` states what is written."""
