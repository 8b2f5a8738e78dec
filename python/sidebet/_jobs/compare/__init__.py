"""Comparisons of two quantile forecasters."""
