"""The game's tokens for the simulator."""
