"""The learned drivers of monsters and companions: the network, its training, and in `iso/` their game."""
