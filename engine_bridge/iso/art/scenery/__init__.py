"""Ground, cliffs and props for each environment."""
