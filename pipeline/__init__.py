"""All that uses the data: the models, the game's server, the viewer and the command line."""
