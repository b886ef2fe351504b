"""Training: one loop, checkpoint format and set of options for every model, and a task for each."""
