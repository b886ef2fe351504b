"""Does mined data teach the simulator more than as much more of the dataset's own mix?

Half of the ticks are a base dataset, on which a first model is trained and mined. Both grown datasets then train a new
model from the same start. With `--equal entity-ticks`, the random arm's ticks and batch are scaled to
hold as many entities.

python benchmarks/experiment_mining.py [--equal ticks] [--fine-tune] [--seeds 3] [--ticks 8192]
    [--steps 200] [--test-ticks 16384]
"""

import json
import shutil

from experiment_edge_cases import EDGE_SHARE
from harness.simulator_experiments import Bench, entity_ticks, mix, open_bench, shared_options

from isoloom.pipeline.simulator.iso.mining.mine import MiningRequest, mine

TRIALS = 400


def usual_mix(ticks: float) -> dict[str, float]:
    return mix((1 - EDGE_SHARE) * ticks, EDGE_SHARE * ticks)


def both_arms(bench: Bench, seed: int) -> tuple[dict[str, int], dict[str, int]]:
    half, recipe = bench.settings.ticks // 2, bench.folder / f"found-{seed}.toml"
    base = bench.record(f"random-{seed}", seed, usual_mix(half))
    mined = shutil.copytree(base, bench.folder / f"mined-{seed}")
    models = bench.train(shutil.copytree(base, bench.folder / f"base-{seed}"), seed)
    mine(MiningRequest(str(mined), models, recipe, half, half, min(TRIALS, half // 8), seed, "cpu"))
    init = models if bench.settings.fine_tune else None
    with_mined = bench.errors(bench.capture(recipe, mined), seed, init=init)
    ticks = with_mined["training_ticks"]
    if bench.settings.equal == "entity-ticks":
        ticks = with_mined["training_entity_ticks"] * half // entity_ticks(base)
    grown = bench.record(base.name, seed, usual_mix(ticks))
    with_random = bench.errors(grown, seed, ticks / with_mined["training_ticks"], init)
    return with_random, with_mined


def main() -> None:
    parser = shared_options(__doc__)
    parser.add_argument("--fine-tune", action="store_true", help="start both arms from the model that was mined")
    with open_bench(parser.parse_args()) as bench:
        random, mined = zip(*(both_arms(bench, seed) for seed in range(bench.settings.seeds)), strict=True)
        print(json.dumps(bench.compare({"random": list(random), "mined": list(mined)}), indent=2))


if __name__ == "__main__":
    main()
