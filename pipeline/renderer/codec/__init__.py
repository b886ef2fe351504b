"""The codec: two frames to a 15×20×32 latent, and back."""
