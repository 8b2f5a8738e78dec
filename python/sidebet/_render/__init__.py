"""Plots and the HTML page, from plain data. The modules of plots import Matplotlib, so they are loaded on demand."""
