"""`ticl app`: a page for editing by eye. What it shows and saves comes from `workflow.shoot`."""
