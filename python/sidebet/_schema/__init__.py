"""Which column is which. `gather` answers a request for columns with one frame that has a row per forecast."""
