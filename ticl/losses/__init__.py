"""Objectives on tensors. Editing losses return one value per image."""
