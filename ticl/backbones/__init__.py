"""Frozen CLIP, DINOv2 and ResNet."""
