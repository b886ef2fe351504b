"""Does a hero that was trained in the learned world play well in the engine? docs/environments.md has the design.

Each finished run leaves a small file in --results. Commit those: the same command goes on from them on any machine.

python benchmarks/agents.py [--seeds 1 2] [--arms learned] [--minutes 60]
python benchmarks/agents.py --report [--json]
python benchmarks/agents.py --pilot
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path

import torch
from agent_experiment.design import ARMS, PILOT_SEED, Design
from agent_experiment.report import summary, write_report
from agent_experiment.runs import read_results, run, write_result
from agent_experiment.training import agent_of, play_at_random, score, train

from isoloom.engine_bridge.errors import IsoloomError
from isoloom.pipeline.console import note, print_error

HERE = Path(__file__).resolve().parent


def run_missing(design: Design, options: argparse.Namespace) -> None:
    deadline = time.monotonic() + 60 * options.minutes
    for seed, arm in ((seed, arm) for seed in options.seeds for arm in options.arms):
        if (arm, seed) not in read_results(options.results, design) and time.monotonic() <= deadline:
            note(f"Running {arm}-{seed}, in {options.work}")
            note(f"Wrote {write_result(options.results, run(design, arm, seed, options.work))}")
            write_report(options.results, design, read_results(options.results, design))


def pilot(design: Design) -> dict[str, object]:
    model, curve = train(design, PILOT_SEED, None)
    players = {"random": play_at_random, "engine": agent_of(model).act}
    return {"curve": curve, **{arm: score(design, player, PILOT_SEED, "val") for arm, player in players.items()}}


def main(design: Design, arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=Path, default=HERE / "results/agents")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/agents", help="for data, models and recipes")
    parser.add_argument("--seeds", type=int, nargs="+", choices=design.seeds, default=design.seeds)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no run after so long")
    parser.add_argument("--report", action="store_true", help="run nothing; only write the table")
    parser.add_argument("--pilot", action="store_true", help="train in the engine, score on val maps, keep nothing")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    try:
        if options.pilot:
            print(json.dumps(pilot(design)))
            return 0
        if not options.report:
            options.results.mkdir(parents=True, exist_ok=True)  # Rather fail now than after a run.
            run_missing(design, options)
        results = read_results(options.results, design)
        text = write_report(options.results, design, results)
    except (IsoloomError, OSError) as error:
        print_error(str(error))
        return 2
    print(json.dumps(summary(design, results), indent=2) if options.json else text)
    return 0


if __name__ == "__main__":
    sys.exit(main(Design()))
