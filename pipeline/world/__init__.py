"""The learned world: the game with trained models in place of its dynamics, its creatures, or both."""
