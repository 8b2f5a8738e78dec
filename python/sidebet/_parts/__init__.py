"""Updates of tables that are too large to hold at once, a part at a time. Each part has whole series."""

from .local import LocalParts
from .rounds import Parts, update_in_parts

__all__ = ["LocalParts", "Parts", "update_in_parts"]
