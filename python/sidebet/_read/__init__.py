"""From whatever the user has (frames, files, folders) to typed Polars columns."""
