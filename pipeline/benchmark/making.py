"""Makes a suite: plays each scenario on test maps, and keeps the moments that make fair cases."""

import hashlib
import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ...capture.recipe import MAX_SIDE, MIN_SIDE
from ...capture.recipes.loading import game_of
from ...datasets.situations.query import read_situation
from ...datasets.storage.store import Store
from ...engine_bridge.added_rows import with_added
from ...engine_bridge.errors import InputError, one_line, unknown_name
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.picture.camera import IsoCamera
from ...engine_bridge.protocol import EngineOptions, Size, own_art
from ...engine_bridge.registry import DEFAULT_ENGINE
from ...scenarios.episodes import EpisodeRequest
from ...scenarios.finding import find_scenario, split_file_reference
from ..console import progress_bar, warn
from .checks import Examiner, without_others_input
from .sources import BUILT_IN, SCENARIO_FILE, SEARCHED, CaseMaker, NoCasesError, Source
from .suite import ART, IMPORTED, INDEX, ROWS, Listed, Suite, checksums_of, write_suite

EDITION = 1
"""Raise it whenever the same options would make other cases."""
CASES_EACH = 2 * math.ceil(250 / len(BUILT_IN))
"""Whole pairs, and at least 500 in all."""


class Request(NamedTuple):
    out: str
    cases: int | None = None
    size: Size = (320, 240)
    seed: int = 0
    scenarios: Sequence[str] = ()
    situations: Sequence[str] = ()
    built_in: bool = True
    game: str | None = None
    only: Sequence[str] = ()
    """Built-in scenarios or topics. By default, all."""


def make_suite(request: Request) -> Suite:
    store, options, sources = Store(request.out), _options(request), sources_of(request)
    _check(request, store)
    options = replace(options, rules=with_added(options.rules, {one.name: one.scenario.rules for one in sources}))
    engine, shares = IsoEngine(options), _shares(sources, request.cases)
    if engine.imported_maps("test")[0] != "test":
        raise InputError(f'None of the maps of {request.game} is in the test split. Give one split = "test".')
    art = engine.make_art()
    examiner = Examiner(engine.rules, IsoCamera(art))
    makers = [CaseMaker(source, engine, examiner, EpisodeRequest(request.seed, options=options)) for source in sources]
    made: dict[str, list[Listed]] = {}
    with progress_bar("Cases", shares.total(), "cases") as advance:
        for maker in reversed(makers):  # A user's own are the likeliest to fail.
            try:
                made[maker.source.name] = list(_cases(maker, shares[maker.source.name], examiner.camera, advance))
            except NoCasesError as error:
                if not (maker.source.built_in and request.game):
                    raise
                warn(f"The suite has no {maker.source.name}, which {request.game} cannot show.", str(error))
    kept = [maker for maker in makers if made.get(maker.source.name)]
    if not kept:
        raise InputError(f"No scenario gives a case in {request.game}.")
    scenarios = {
        one.source.name: one.source.described() | {"cases": len(made[one.source.name]), "rejected": one.rejected}
        for one in kept
    }
    cases = [case for name in scenarios for case in made[name]]
    write_suite(
        store, cases, art, options, _facts(request, engine, options, own_art(engine)) | {"scenarios": scenarios}
    )
    return Suite(store)


def _cases(maker: CaseMaker, count: int, camera: IsoCamera, advance: Callable[[int], None]) -> Iterator[Listed]:
    source = maker.source
    for number, (stratum, group) in enumerate(itertools.islice(maker.groups(), count // source.cases_at_once)):
        labels = {"scenario": source.name, "stratum": stratum, "group": f"{source.name}-{number:04d}"}
        for letter, futures in zip("abcd" if len(group) > 1 else [""], group, strict=False):
            named = {"name": labels["group"] + letter, "checksums": checksums_of(futures, camera)}
            yield named | labels, without_others_input(futures)
        advance(len(group))


def _facts(request: Request, engine: IsoEngine, options: EngineOptions, art: bytes) -> dict[str, Any]:
    spec, game = engine.spec, request.game
    versions = {"rules_version": spec.rules_version, "picture_version": spec.picture_version}
    return {
        "isoloom": version("isoloom"),
        "edition": EDITION,
        "seed": request.seed,
        "size": request.size,
        "game": Store(game).uri if game and ("://" in game or os.path.exists(game)) else game,
        "game_details": {"rules": dict(options.rules), "art": hashlib.sha256(art).hexdigest()[:16], **versions},
        "vocabulary": spec.vocabulary,
    }


def _check(request: Request, store: Store) -> None:
    if not MIN_SIDE <= min(request.size) <= max(request.size) <= MAX_SIDE:
        raise InputError(
            f"--size is {request.size[0]}x{request.size[1]}; each side must be {MIN_SIDE} to {MAX_SIDE:,}."
        )
    if store.local_path and store.local_path.is_file():
        raise InputError(f"{store.uri} is a file, and a suite is a folder. Choose another --out.")
    present = {key.partition("/")[0] for key in store.list(recursive=False)}
    if INDEX in present:
        raise InputError(f"{store.uri} already holds a suite, and a suite never changes. Choose another --out.")
    if present - {ROWS, ART, IMPORTED, "_meta"}:
        raise InputError(f"{store.uri} holds other files. Choose a new or empty folder for --out.")


def _options(request: Request) -> EngineOptions:
    if request.game is None:
        return EngineOptions(seed=request.seed)
    engine, options = game_of(request.game)
    if engine != DEFAULT_ENGINE:
        raise InputError(f"Foils are drawn only for the built-in game, and {request.game} is of the engine {engine}.")
    return replace(options, learned={}, models=None)


def sources_of(request: Request) -> list[Source]:
    known = [*BUILT_IN, *dict.fromkeys(each.topic for each in BUILT_IN.values())]
    if unknown := [name for name in request.only if name not in known]:
        raise unknown_name("scenario or topic of the benchmark", unknown[0], known)
    wanted = {*(request.only or (known if request.built_in else ()))}
    sources = [
        Source(name, find_scenario(each.scenario or f"{SCENARIO_FILE}:{name}"), each.scenario, built_in=each)
        for name, each in BUILT_IN.items()
        if wanted & {name, each.topic}
    ]
    for reference in request.scenarios:
        scenario, file = find_scenario(reference), split_file_reference(reference)
        if scenario.engine != DEFAULT_ENGINE:
            raise InputError(f"Foils are drawn only for the built-in game, and {reference} is for {scenario.engine}.")
        place = f"{os.path.abspath(os.path.expanduser(file[0]))}:{scenario.name}" if file else scenario.name
        sources.append(Source(_file_name(scenario.name), scenario, place))
    for path in request.situations:
        situation = replace(read_situation(path), name=one_line(Path(path).name))
        sources.append(Source(_file_name(Path(path).stem), find_scenario(SEARCHED), SEARCHED, situation))
    if not sources:
        raise InputError("With --no-built-in, give at least one --scenario or --where.")
    for name, count in Counter(source.name.lower() for source in sources).items():
        if count > 1:
            raise InputError(f"The suite would have {count} scenarios named {name!r}. Rename yours.")
    return sources


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)[:100]


def _shares(sources: Sequence[Source], total: int | None) -> Counter[str]:
    """As even as whole groups allow. The user's own come first."""
    shares: Counter[str] = Counter()
    left, order = total or CASES_EACH * len(sources), sorted(sources, key=lambda source: bool(source.built_in))
    while fitting := [source for source in order if source.cases_at_once <= left]:
        source = min(fitting, key=lambda source: shares[source.name])
        shares[source.name] += source.cases_at_once
        left -= source.cases_at_once
    if not shares:
        raise InputError(f"The cases of {order[0].name} come {order[0].cases_at_once} at a time. Raise --cases.")
    return shares
