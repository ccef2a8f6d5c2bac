"""Change the time of day in a picture, and estimate it."""
