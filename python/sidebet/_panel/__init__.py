"""From a frame with a row per forecast to the panels that the core plays: series, horizons and columns."""
