"""The `sidebet` command."""

from . import commands, monitoring
from .app import main

__all__ = ["commands", "main", "monitoring"]
