"""Plots and the HTML report. Importing this brings in Matplotlib and Jinja, so results do so only when asked."""
