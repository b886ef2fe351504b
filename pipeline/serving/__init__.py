"""`isoloom serve`: the game in a browser, in the engine's world or the learned one."""
