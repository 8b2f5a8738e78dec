"""Repairs of quantiles and means: fitting, describing and applying them."""
