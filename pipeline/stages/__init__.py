"""What the commands do to a dataset, a stage to a file. `sequence` runs them in order."""
