"""What needs to know every job: their registry, `load` and `inspect`."""
