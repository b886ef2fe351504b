"""The parts of benchmarks/agents.py."""
