"""One file for each built-in ViZDoom scenario, named for it."""
