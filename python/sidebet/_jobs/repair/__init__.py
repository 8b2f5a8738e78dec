"""Repairs of quantile forecasts: fitting, describing and applying them."""
