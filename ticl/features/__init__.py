"""Data sets, splits, curation and the feature cache."""
