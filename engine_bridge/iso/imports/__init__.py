"""Maps and art from outside, turned into cells and looks that a dataset keeps for itself."""
