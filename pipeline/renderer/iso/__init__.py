"""The renderer of the isometric game: the network that reads its prefix, its data, training and evaluation."""
