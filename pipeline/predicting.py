"""Our own models' predictions for a benchmark's cases, from no more than any model is given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..engine_bridge.errors import InputError
from ..engine_bridge.iso.prefix.fields import PAIR
from ..engine_bridge.learned import WEIGHTS
from ..engine_bridge.protocol import Engine
from ..engine_bridge.records import EpisodeRecord
from .benchmark.scoring import score_states
from .benchmark.suite import Case, Suite, open_suite
from .console import progress_bar
from .held_out import require_same_game
from .simulator.iso.free_running import follow
from .trained import RendererStream, learned_engine

_MODELS = ("simulator", "renderer")


def simulator_outcome(suite: Suite, models: str | Path) -> dict[str, Any]:
    """What `bench predict --only simulator` and then `bench score` give, with no files and no PSNR."""
    require_same_game(suite.about["game_details"], Path(models), "simulator", False)
    world = learned_engine(models, ["simulator"], suite.options)
    return score_states(suite, lambda case: _simulated(world, case).tables)


def write_predictions(
    path: str, models: Path, out: Path, only: str | None, device: str, allow_mismatch: bool
) -> Mapping[str, object]:
    suite = open_suite(path)
    parts = [only] if only else [name for name in _MODELS if (models / name / WEIGHTS).is_file()]
    for name in parts or _MODELS:
        require_same_game(suite.about["game_details"], models, name, allow_mismatch)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder. Choose a new --out, so that no two models' files are mixed.")
    world = learned_engine(models, ["simulator"], suite.options) if "simulator" in parts else None
    players = {case.player for case in suite} if "renderer" in parts else ()
    streams = {
        player: RendererStream(models, [player], device=device, vocabulary=suite.vocabulary) for player in players
    }
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar("Predicting", len(suite), "cases") as advance:
        for case in suite:
            record, ticks = _simulated(world, case) if world else case.futures.start.record, case.futures.ticks
            if stream := streams.get(case.player):
                stream.reset()
                # One pair of the context first, so that the stream has a history.
                pairs = [stream.draw(record, tick)[0] for tick in range(ticks.start - PAIR, ticks.stop, PAIR)]
                np.save(out / f"{case.name}.npy", np.concatenate(pairs[1:]))
            else:
                entities, effects = (record.between(name, ticks.start, ticks.stop) for name in ("entities", "effects"))
                np.savez_compressed(out / f"{case.name}.npz", entities=entities, effects=effects)
            advance(1)
    return {"predictions": str(out), "cases": len(suite), "models": parts}


def _simulated(world: Engine, case: Case) -> EpisodeRecord:
    """The creatures get no input after the context, and stand."""
    given = case.states
    return follow(world, given, given.ticks, given.ticks + case.horizon)
