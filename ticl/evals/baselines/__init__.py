"""The two methods that the paper compares its editor with."""
