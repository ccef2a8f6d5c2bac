"""The TimeSpot benchmark: when and where was a photo taken? Only `answer` loads torch."""
