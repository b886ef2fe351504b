"""What is particular to the isometric game: a network on features made for it, and its scores."""
