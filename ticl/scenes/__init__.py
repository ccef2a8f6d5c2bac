"""Scene classification of videos from TICL embeddings of their frames."""
