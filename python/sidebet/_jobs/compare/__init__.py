"""Comparisons of two forecasters."""
