"""CLIPTime (Rani et al.): the stage and elapsed time of fungal growth. Elapsed time does not wrap."""
