"""Do the edge-case scenarios teach the simulator more than as many ticks of ordinary play?

python benchmarks/edge_cases.py [--seeds 3] [--ticks 8192] [--steps 200] [--test-ticks 16384]
"""

import json

from simulator_experiments import mix, open_bench

EDGE_SHARE = 0.4


def main() -> None:
    with open_bench(__doc__) as bench:
        ticks = bench.settings.ticks
        mixes = {"ordinary": mix(ticks, 0), "with_edge_cases": mix((1 - EDGE_SHARE) * ticks, EDGE_SHARE * ticks)}
        arms = {
            arm: [
                bench.errors(bench.record(f"{arm}-{seed}", seed, shares), seed) for seed in range(bench.settings.seeds)
            ]
            for arm, shares in mixes.items()
        }
        print(json.dumps(bench.compare(arms), indent=2))


if __name__ == "__main__":
    main()
