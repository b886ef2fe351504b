"""The learned simulator, whole: its data, networks, training and evaluation."""
