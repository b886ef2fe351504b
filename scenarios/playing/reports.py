"""Says where in an author's code something failed, and how to see it fail again."""

import json
import shlex
import traceback
from collections.abc import Collection
from pathlib import Path

from ...engine_bridge.errors import IsoloomError, did_you_mean, one_line
from ..definition import Scenario, plain_name
from ..episodes import EpisodeRequest, stratum_label
from .stalls import Stalled


def describe_error(error: BaseException, authored: Collection[str], fallback: str) -> str:
    """The error, under the deepest line of the author's code that it passed through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in authored]
    is_ours = isinstance(error, IsoloomError | Stalled)
    what = str(error) if is_ours else f"{type(error).__name__}: {error}{_hint(error)}"
    if not frames:
        return f"{fallback}: {what}"
    *callers, last = frames
    lines = [f"{last.filename}, line {last.lineno}: {what}", f"    {last.line}"]
    return "\n".join(lines + [f"  called from {frame.filename}, line {frame.lineno}" for frame in callers[::-1][:5]])


def _hint(error: BaseException) -> str:
    if not isinstance(error, AttributeError) or error.name is None or "Did you mean" in str(error):
        return ""
    hint = did_you_mean(error.name, (name for name in dir(error.obj) if not name.startswith("_")))
    return hint and f".{hint}"


def declared_at(scenario: Scenario) -> str:
    code = scenario.function.__code__
    return f"{code.co_filename}, line {code.co_firstlineno}"


def episode_report(problem: str, scenario: Scenario, request: EpisodeRequest) -> str:
    """A problem, followed by the episode that it came up in and the command that plays that episode again."""
    stratum = one_line(stratum_label(request.stratum))
    return (
        f"{problem}\nIn scenario {scenario.name}, stratum {stratum}, seed {request.seed}. "
        f"To reproduce it in-process:\n  {one_line(reproducing_command(scenario, request))}"
    )


def reproducing_command(scenario: Scenario, request: EpisodeRequest) -> str:
    source, options, usual = scenario.source, request.options, EpisodeRequest(0)
    path = Path(source.folder, source.main)
    reference = (
        scenario.name if source.module else str(path) if path.stem == scenario.name else f"{path}:{scenario.name}"
    )
    words = ["isoloom", "scenario", "check", reference, "--episode", str(request.seed)]
    changed = {name: value for name, value in request.parameters.items() if value != scenario.parameters.get(name)}
    imported = None if plain_name(scenario.name) in options.generated_maps else options.imported
    for option, value, default in (
        ("--stratum", stratum_label(request.stratum), stratum_label({})),
        *(("--set", f"{name}={json.dumps(value)}", None) for name, value in changed.items()),
        ("--split", request.split, usual.split),
        ("--segment-ticks", request.segment_ticks, scenario.segment_ticks()),
        ("--forks", request.forks, usual.forks),
        ("--fixed-map-split", request.fixed_map_split, usual.fixed_map_split),
        ("--seed", options.seed, usual.options.seed),
        ("--rules", json.dumps(options.rules), "{}"),
        ("--map-pool", options.map_pool, usual.options.map_pool),
        ("--holdout", options.holdout_environment, None),
        ("--maps-from", imported.origin if imported else "", ""),
        ("--models", options.models, None),
        *(("--learned", part, None) for part in options.learned),
    ):
        if value != default:
            words += [option, str(value)]
    return shlex.join(words)
