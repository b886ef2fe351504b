"""Writes a scenario's preview: a clip or a contact sheet, as the file's name says."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Engine
from ...scenarios.definition import Scenario
from ...scenarios.episodes import EpisodeRequest, PlayedEpisode
from ...scenarios.failures import NoMomentError, ScenarioError
from ...scenarios.playing import play_episode, rejected_attempt
from ...scenarios.tools.previews import (
    SHEET_SUFFIXES,
    Excerpt,
    clip_views,
    contact_sheet,
    first_excerpt,
    rejected_excerpt,
    write_picture,
)
from .clips import CLIP_SUFFIXES, side_by_side, write_clip

MOST_EPISODES = 24
"""Branches count too."""
_FULL_SIZE, _HALF_SIZE = (640, 480), (320, 240)


def check_preview_path(path: Path) -> None:
    if path.suffix.lower() not in (suffixes := (*CLIP_SUFFIXES, *SHEET_SUFFIXES)):
        raise InputError(f"Cannot write a preview to {path}: its name must end in one of {', '.join(suffixes)}.")
    if in_the_way := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"Cannot write a preview to {path}: {in_the_way} is a file, not a folder.")


def write_preview(
    path: Path, engine: Engine, scenario: Scenario, requests: Sequence[EpisodeRequest]
) -> list[dict[str, Any]]:
    """Play these requests and draw them. Returns what each episode shows."""
    episodes: list[PlayedEpisode] = []
    for request in requests:
        try:
            episodes += play_episode(engine, scenario, request).episodes
        except NoMomentError as error:
            record = rejected_attempt(engine, scenario, request)
            if not record.ticks or not record.players:
                raise
            _draw(
                path, engine, [rejected_excerpt(record, f"{error.stratum}   rejected: {next(iter(error.rejections))}")]
            )
            raise ScenarioError(f"{error}\n{path} shows the first rejected attempt.") from None
    shown = episodes[:MOST_EPISODES]
    _draw(path, engine, [first_excerpt(engine, episode) for episode in shown])
    return [_summary(episode) for episode in shown]


def _draw(path: Path, engine: Engine, excerpts: Sequence[Excerpt]) -> None:
    is_small = path.suffix.lower() != ".mp4" or any(len(excerpt.record.players) > 2 for excerpt in excerpts)
    camera = engine.camera(engine.make_art(), _HALF_SIZE if is_small else _FULL_SIZE)
    if path.suffix.lower() in SHEET_SUFFIXES:
        write_picture(path, contact_sheet(camera, excerpts))
    else:
        # A GIF is slow to encode, and viewers play a fast one unevenly.
        step = 2 if path.suffix.lower() == ".gif" else 1
        write_clip(path, map(side_by_side, clip_views(camera, excerpts, step)), engine.spec.tick_rate // step)


def _summary(episode: PlayedEpisode) -> dict[str, Any]:
    moments = [
        {
            "kind": moment.label,
            "start_tick": moment.start_tick,
            "ticks": moment.ticks,
            "measurements": moment.measurements,
        }
        for moment in episode.moments
    ]
    return {"stratum": episode.stratum, "seed": episode.seed, "fork_tick": episode.fork_tick, "moments": moments}
