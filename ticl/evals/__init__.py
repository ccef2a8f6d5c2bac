"""Metrics, the independent judge and batch jobs."""
