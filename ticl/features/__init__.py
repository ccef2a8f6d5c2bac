"""Frozen backbones, and the data sets and caches that feed them."""
