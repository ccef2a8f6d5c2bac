"""Brings generators, TICL and losses together into editors."""
