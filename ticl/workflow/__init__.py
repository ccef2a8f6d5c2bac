"""Files in, files out: planning, naming, running and saving edits."""
