"""Re-lights the photo's own pixels from a few dozen physical parameters."""
