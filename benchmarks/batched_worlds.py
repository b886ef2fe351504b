"""Ticks a second in a batch of worlds, against a single environment, on one core. The goal is 5 times as many.

python benchmarks/batched_worlds.py --models MODELS [--worlds 64] [--rounds 5] [--steps 10]
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness.rounds import Rounds

from isoloom.engine_bridge.learned import parts_in
from isoloom.pipeline.environments import ACTIONS, HeroEnv, HeroVectorEnv

TICKS_PER_STEP = 3
_SINGLES = 16
"""The single environment plays this many of the batch's worlds in turn, since their ticks differ in cost."""


def compare(worlds: int, rounds: int, steps: int, **settings: Any) -> dict[str, float]:
    """By CPU time, with random actions. Observations, rewards and resets count."""
    settings["ticks_per_step"], random = TICKS_PER_STEP, np.random.default_rng(0)
    batch, singles = HeroVectorEnv(worlds, **settings), [HeroEnv(**settings) for _ in range(min(worlds, _SINGLES))]
    batch.reset(seed=0)
    for seed, env in enumerate(singles):
        env.reset(seed=seed)

    def batched() -> float:
        began = time.process_time()
        for actions in random.integers(len(ACTIONS), size=(steps, worlds)):
            batch.step(actions)
        return worlds * steps * TICKS_PER_STEP / (time.process_time() - began)

    def single() -> float:
        began = time.process_time()
        for env in singles:
            for action in random.integers(len(ACTIONS), size=steps):
                if any(env.step(action)[2:4]):
                    env.reset()
        return len(singles) * steps * TICKS_PER_STEP / (time.process_time() - began)

    measures = {"single": single, "batched": batched}
    Rounds(1, measures)  # Kernels are loaded on first use.
    timed = Rounds(rounds, measures)
    rates = {f"{name}_ticks_per_second": round(timed.median(name)) for name in measures}
    return {**rates, "ratio": round(timed.ratio("batched", "single"), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="with a simulator, and policies if there are any")
    parser.add_argument("--worlds", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=10, help="in each round")
    options = parser.parse_args()
    sizes = options.worlds, options.rounds, options.steps
    choices = {"+".join(parts): parts for parts in (["simulator"], parts_in(options.models))}
    result = {name: compare(*sizes, models=options.models, learned=parts) for name, parts in choices.items()}
    print(json.dumps({"engine": compare(*sizes), **result}, indent=2))


if __name__ == "__main__":
    main()
