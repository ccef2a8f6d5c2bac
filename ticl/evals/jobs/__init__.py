"""Batch jobs: methods × targets × generators, scored into one table."""
