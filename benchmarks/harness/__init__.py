"""What the benchmarks share: peers, ways to run commands, and clocks."""
