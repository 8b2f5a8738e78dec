"""Tables that are too large to hold at once, in partitions of whole series."""
