"""The policies in the isometric game: what they sense, how they play, their training and their evaluation."""
