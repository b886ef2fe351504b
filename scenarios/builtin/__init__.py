"""One file for each built-in scenario, named for it."""
