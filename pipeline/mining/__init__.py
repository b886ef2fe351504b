"""`isoloom mine`: from a model's scores to what explains them, and to a recipe that records more of that."""
