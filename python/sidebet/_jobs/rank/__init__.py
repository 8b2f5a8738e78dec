"""Rankings of any number of models."""
