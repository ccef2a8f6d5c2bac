"""FID and KID, in three steps: features, statistics, distance."""
