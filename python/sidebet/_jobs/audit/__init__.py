"""Audits of quantile forecasts."""
