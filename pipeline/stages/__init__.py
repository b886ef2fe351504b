"""What the commands do to a dataset, a stage to a file. They show their progress, and leave the result to `cli`."""
