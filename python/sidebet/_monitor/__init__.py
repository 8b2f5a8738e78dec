"""Audits and confirmations that go on from one update to the next, in memory or on disk."""

from .monitor import Monitor

__all__ = ["Monitor"]
