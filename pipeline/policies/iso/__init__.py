"""The policies in the isometric game: what they sense, how they play and practise, and their evaluation."""
