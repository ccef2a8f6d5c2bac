"""Reading and writing photos. Loads no torch."""
