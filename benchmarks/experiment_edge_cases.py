"""Do the edge-case scenarios teach the simulator more than as much ordinary play?

A tick of an edge case holds far fewer entities than a tick of a match. With `--equal entity-ticks` they get more ticks,
in the dataset and in each batch, to make up for that.

python benchmarks/experiment_edge_cases.py [--equal ticks] [--seeds 3] [--ticks 8192] [--steps 200] [--test-ticks 16384]
"""

import json

from harness.simulator_experiments import Bench, entity_ticks, mix, open_bench, shared_options

from isoloom.datasets.loaders import SimulatorDataset

EDGE_SHARE = 0.4
PROBE_TICKS = 2_048


def both_arms(bench: Bench, seed: int) -> tuple[dict[str, int], dict[str, int]]:
    ticks = bench.settings.ticks
    control = bench.errors(bench.record(f"ordinary-{seed}", seed, mix(ticks, 0)), seed)
    ordinary_ticks, edge_ticks = (1 - EDGE_SHARE) * ticks, EDGE_SHARE * ticks
    if bench.settings.equal == "entity-ticks":
        probe = bench.record("probe", 0, mix(0, PROBE_TICKS))
        edge_ticks = EDGE_SHARE * control["training_entity_ticks"] * len(SimulatorDataset(probe)) / entity_ticks(probe)
    mixed = bench.record(f"mixed-{seed}", seed, mix(ordinary_ticks, edge_ticks))
    return control, bench.errors(mixed, seed, (ordinary_ticks + edge_ticks) / ticks)


def main() -> None:
    with open_bench(shared_options(__doc__).parse_args()) as bench:
        ordinary, mixed = zip(*(both_arms(bench, seed) for seed in range(bench.settings.seeds)), strict=True)
        print(json.dumps(bench.compare({"ordinary": list(ordinary), "with_edge_cases": list(mixed)}), indent=2))


if __name__ == "__main__":
    main()
