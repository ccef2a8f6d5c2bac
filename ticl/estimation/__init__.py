"""Heads that tell the time from a picture."""
