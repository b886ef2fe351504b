"""`isoloom mine`: finds where the simulator fails, and writes a recipe that records more of that."""
