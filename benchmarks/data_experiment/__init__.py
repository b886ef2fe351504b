"""The parts of `experiment.py`. docs/experiment.md has its design."""
