"""ViZDoom behind the engine protocol: one player, no window, the Freedoom assets that it comes with."""
