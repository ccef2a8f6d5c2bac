"""The default editor, which re-lights the photo's own pixels."""
