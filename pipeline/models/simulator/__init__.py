"""The learned simulator: from a sample of the simulator corpus to the decisions of that step."""
