"""Change the time of day in a picture, and estimate it."""

__version__ = "0.1.0"
