"""What is each kind of data worth to the `raw` simulator? docs/experiment.md has the design.

Each finished run leaves a small file in --results. Commit those: the same command goes on from them on any machine.

python benchmarks/experiment.py [--seeds 1 2] [--arms mix] [--minutes 120]
python benchmarks/experiment.py --report [--json]
python benchmarks/experiment.py --pilot 0.25 --arms ordinary mix
"""

import argparse
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import torch
from data_experiment.design import Design
from data_experiment.report import summary, write_report
from data_experiment.results import read_results, write_result
from data_experiment.runs import Runner

from isoloom.engine_bridge.errors import IsoloomError
from isoloom.pipeline.console import note, print_error

PILOT_SEED = 0


def run_missing(design: Design, folder: Path, seeds: list[int], arms: list[str], minutes: float) -> None:
    """Seed by seed, since the arms of one seed share their recordings."""
    deadline, results = time.monotonic() + 60 * minutes, read_results(folder, design)
    missing = {seed: [arm for arm in arms if (arm, seed) not in results] for seed in seeds}
    if not any(missing.values()):
        return
    with tempfile.TemporaryDirectory() as work:
        runner = Runner(design, Path(work))
        runner.require_same(folder, results.values())
        for seed, arm in ((seed, arm) for seed, each in missing.items() for arm in each):
            if time.monotonic() > deadline:
                return
            note(f"Wrote {write_result(folder, runner.run(arm, seed, missing[seed]))}")
            write_report(folder, design, read_results(folder, design))


def run_pilots(design: Design, arms: list[str], share: float) -> None:
    with tempfile.TemporaryDirectory() as work:
        runner = Runner(design.with_steps(math.ceil(share * (design.settings.training.steps or 0))), Path(work))
        for arm in arms:
            print(json.dumps({"arm": arm, "validation": runner.train(arm, PILOT_SEED, arms).curve[-1]}), flush=True)


def main(design: Design, arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results") / "experiment")
    parser.add_argument("--seeds", type=int, nargs="+", choices=design.seeds, default=design.seeds)
    parser.add_argument("--arms", nargs="+", choices=design.arms, default=design.arms)
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no run after so long")
    parser.add_argument("--report", action="store_true", help="run nothing; only write the table and the plot")
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--pilot", type=float, metavar="SHARE", help="of the steps; scores validation, and keeps nothing"
    )
    options = parser.parse_args(arguments)
    if options.pilot is not None and not 0 < options.pilot < math.inf:
        parser.error("--pilot is a share of the steps, such as 0.25")
    torch.set_num_threads(1)
    seeds, arms = [*dict.fromkeys(options.seeds)], [*dict.fromkeys(options.arms)]
    try:
        if options.pilot:
            run_pilots(design, arms, options.pilot)
            return 0
        if not options.report:
            run_missing(design, options.results, seeds, arms, options.minutes)
        results = read_results(options.results, design)
    except IsoloomError as error:
        print_error(str(error))
        return 2
    text = write_report(options.results, design, results)
    print(json.dumps(summary(design, results), indent=2) if options.json else text)
    return 0


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # A confident network's gradients are full of them, and some CPUs crawl on them.
    sys.exit(main(Design()))
