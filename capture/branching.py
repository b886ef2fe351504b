"""Other futures of an episode that a dataset holds already: what an item of `extra` with `branch_of` records.

A family lies in one shard, and a committed shard never changes. So they are a family of their own, with the first of
them as the parent. All share the recorded episode's states up to their fork.
"""

import math
from dataclasses import replace
from random import Random

from ..engine_bridge.errors import IsoloomError
from ..engine_bridge.protocol import Engine
from ..engine_bridge.seeds import stable_id
from ..scenarios.definition import Scenario
from ..scenarios.episodes import EpisodeRequest, Played, PlayedEpisode, attempt_seed
from ..scenarios.failures import Rejected
from ..scenarios.playing import Window, random_branches, unplayed_stage, with_branches
from ..scenarios.staging.counterfactuals import played_further
from .recipe import Origin


class NoBranchesError(IsoloomError):
    pass


def other_futures(
    engine: Engine, scenario: Scenario, request: EpisodeRequest, episode: PlayedEpisode, origin: Origin, segments: int
) -> Played:
    """Of the segment nearest to the origin: under another seed or version, the episode may be cut otherwise."""
    cut = min(episode.segments, key=lambda cut: (abs(cut.start_tick - origin.start_tick), cut.player != origin.player))
    views = tuple(each.player for each in episode.segments if each.group_id == cut.group_id)
    window = Window(cut.start_tick, views if scenario.whole_groups else (cut.player,))
    count, seed = math.ceil(segments / len(window.players)), stable_id("futures", *origin.model_dump().values())
    try:
        futures = random_branches(
            unplayed_stage(engine, scenario, request), episode.record, window, count, Random(seed)
        )
    except Rejected as rejected:
        raise NoBranchesError(
            f"The episode with {origin} cannot be branched: {rejected.cause}. Ask that item of `extra` for fewer."
        ) from None
    if request.clip_ticks:
        stop = futures[0].change.tick + request.clip_ticks
        futures = [each._replace(record=played_further(engine, each.record, episode.record, stop)) for each in futures]
    first, seed = futures[0], stable_id(seed, request.entry, request.index)
    episode_id = stable_id("episode", attempt_seed(seed, 0), 0)
    parent = replace(episode, episode_id=episode_id, seed=seed, attempt=0, record=first.record)
    return Played(with_branches(parent, [first.window], futures[1:], request.segment_ticks), {})
