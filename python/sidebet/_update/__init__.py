"""The one update, from a state and some rows to the next state. It begins in `run`."""
