"""The docs' gallery. `make docs` writes its text; `python -m isoloom.scenarios.tools.gallery docs` its pictures."""

import sys
from pathlib import Path
from typing import Any

from ...engine_bridge.protocol import EngineOptions
from ...engine_bridge.registry import load_engine
from ..definition import Scenario
from ..finding import built_in_names, find_scenario
from ..playing import play_episode
from .sampling import Sampler

PICTURE_FOLDER = "images/gallery"


def describe(scenario: Scenario) -> dict[str, Any]:
    """What `isoloom scenario list --json` says of it."""
    return {
        "name": scenario.name,
        "summary": scenario.summary,
        "engine": scenario.engine,
        "strata": {axis: list(values) for axis, values in scenario.strata.items()},
        "parameters": dict(scenario.parameters),
        "segments_per_episode": scenario.segments_per_episode(),
        "segment_ticks": scenario.segment_ticks(),
    }


def gallery_sections() -> str:
    return "\n\n".join(_section(find_scenario(name)) for name in built_in_names())


def write_pictures(docs: Path) -> None:
    from .previews import first_excerpt, strip, write_picture

    for scenario in map(find_scenario, built_in_names()):
        engine = load_engine(scenario.engine, scenario.options_for(EngineOptions()))
        camera = engine.camera(engine.make_art(), (256, 192))
        episode = play_episode(engine, scenario, Sampler.of(engine, scenario).spread(1)[0]).episodes[0]
        excerpt = first_excerpt(engine, episode)
        write_picture(
            docs / PICTURE_FOLDER / f"{scenario.name}.jpg", strip(camera, excerpt, excerpt.players[0], columns=4)
        )


def _section(scenario: Scenario) -> str:
    facts = [f"- Axis `{axis}`: {', '.join(map(str, values))}" for axis, values in scenario.strata.items()]
    facts += [f"- Parameter `{name}`: {default!r}" for name, default in scenario.parameters.items()]
    facts.append(f"- Segments an episode: {scenario.segments_per_episode()}, of {scenario.segment_ticks()} ticks")
    title = f"## [{scenario.name}](../scenarios/builtin/{scenario.name}.py)"
    picture = f"![{scenario.summary}]({PICTURE_FOLDER}/{scenario.name}.jpg)"
    return "\n\n".join([title, scenario.description, picture, "\n".join(facts)])


if __name__ == "__main__":
    write_pictures(Path(sys.argv[1]))
