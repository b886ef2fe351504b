"""Says where in an author's code something failed, and how to see it fail again."""

import functools
import inspect
import json
import re
import shlex
import sys
import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from ..engine_bridge.errors import IsoloomError, did_you_mean, one_line
from ..engine_bridge.gym.names import is_game
from .arguments import usage
from .definition import Scenario, plain_name
from .episodes import EpisodeRequest, stratum_label
from .stalls import Stalled

_API = __name__.rpartition(".")[0]
_REFUSED_CALL = re.compile(
    r"(?P<name>[\w.]+)\(\) (?:got an unexpected keyword argument '(?P<keyword>\w+)'.*|missing .*: (?P<missing>.+)"
    r"|got multiple values for argument (?P<twice>.+)|takes .* given)"
)


def describe_error(error: BaseException, authored: Collection[str], fallback: str) -> str:
    """The error, under the deepest line of the author's code that it passed through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in authored]
    is_ours = isinstance(error, IsoloomError | Stalled)
    what = str(error) if is_ours else _wrong_call(error) or f"{type(error).__name__}: {error}{_hint(error)}"
    if not frames:
        return f"{fallback}: {what}"
    *callers, last = frames
    lines = [f"{last.filename}, line {last.lineno}: {what}", f"    {last.line}"]
    return "\n".join(lines + [f"  called from {frame.filename}, line {frame.lineno}" for frame in callers[::-1][:5]])


def _wrong_call(error: BaseException) -> str:
    """If Python refused the arguments of one of our functions: what was wrong, and what the function takes.

    Reading that from the error costs the calls that succeed nothing.
    """
    refused = _REFUSED_CALL.fullmatch(str(error)) if isinstance(error, TypeError) else None
    if refused is None or (function := _api_function(refused["name"])) is None:
        return ""
    parameters = [name for name in inspect.signature(function).parameters if name != "self"]
    if keyword := refused["keyword"]:
        problem = f"has no argument {keyword!r}.{did_you_mean(keyword, parameters)}"
    elif refused["missing"]:
        problem = f"needs {refused['missing']}."
    elif refused["twice"]:
        problem = f"was given {refused['twice']} twice, by place and by name."
    else:
        problem = "was given too many arguments without a name."
    return f"{function.__name__} {problem} Call it as {usage(function)}."


def _api_function(qualified_name: str) -> Callable[..., Any] | None:
    """A class stands for its constructor."""
    first, *rest = (part for part in qualified_name.split(".") if part not in ("__init__", "__new__"))
    for module in [module for name, module in list(sys.modules.items()) if name.startswith(f"{_API}.")]:
        if getattr(found := vars(module).get(first), "__module__", "") == module.__name__:
            return functools.reduce(lambda owner, name: getattr(owner, name, None), rest, found)
    return None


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
        ("--engine", request.engine or scenario.engine, scenario.engine),
        ("--stratum", stratum_label(request.stratum), stratum_label({})),
        *(("--set", f"{name}={json.dumps(value)}", None) for name, value in changed.items()),
        ("--split", request.split, usual.split),
        ("--segment-ticks", request.segment_ticks, None if is_game(request.engine) else scenario.segment_ticks()),
        ("--forks", request.forks, usual.forks),
        ("--fixed-map-split", request.fixed_map_split, usual.fixed_map_split),
        ("--seed", options.seed, usual.options.seed),
        ("--rules", json.dumps(options.rules), "{}"),
        ("--map-pool", options.map_pool, usual.options.map_pool),
        ("--holdout", options.holdout_environment, None),
        ("--maps-from", imported.origin if imported else "", ""),
        ("--art", options.imported.art_folder if options.imported else "", ""),
        ("--min-visible", request.min_visible, usual.min_visible),
        ("--models", options.models, None),
        *(("--learned", part, None) for part in options.learned),
    ):
        if value != default:
            words += [option, str(value)]
    return shlex.join(words)
