"""Makes an art pack from the sprites of the game Flare, which the user supplies."""
