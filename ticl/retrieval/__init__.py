"""Finding photos by their time of day or content, and measuring how well that works."""
