"""The optimisation loop that every editor shares."""
