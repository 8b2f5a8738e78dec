"""Audits of quantile forecasts."""

from .api import AuditMonitor, audit
from .result import AuditResult

__all__ = ["AuditMonitor", "AuditResult", "audit"]
