"""What a run will cost, projected from a few episodes of each entry."""
