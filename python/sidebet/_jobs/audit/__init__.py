"""Audits of forecasts."""
