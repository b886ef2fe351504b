"""A jointed model for each kind of entity."""
