"""The published models that ticl knows by name, and all fetching."""
