"""Confirmation and refutation of predictive corrections."""
