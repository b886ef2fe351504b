"""The learned drivers of monsters and companions: the network, and a folder for each game that it plays."""
