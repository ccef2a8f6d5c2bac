"""Blind rating studies: the form, its server and the statistics."""
