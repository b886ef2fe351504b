"""Finds a recipe by name, file or dataset, lays it over the one that it extends, and finds all that it names."""

import math
import os
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...datasets.storage.faults import redact
from ...datasets.storage.manifest import read_manifest, refuse_copy
from ...datasets.storage.store import Store
from ...engine_bridge.added_rows import added_rows, continued_rules, with_added, without
from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.gym.names import files_named, is_game
from ...engine_bridge.learned import identify, rules_to_play
from ...engine_bridge.protocol import EngineOptions, Imported
from ...engine_bridge.registry import load_engine
from ...engine_bridge.tiled.settings import ImportsMaps, MapSettings
from ...engine_bridge.user_toml import read_toml
from ...scenarios.definition import Scenario, plain_name
from ...scenarios.finding import find_scenario, load_scenario, scenario_names, split_file_reference
from ...scenarios.sources import SourceBundle
from ..plans.for_copy import plan_to_extend
from ..recipe import Entry, LoadedRecipe, Recipe, validate_recipe
from ..trust import engine_code, require_trust

DEFAULT_RECIPE = "quickstart"
MAX_EXTENDS_DEPTH = 20
_BUILT_IN = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}


class _Stored(NamedTuple):
    """A scenario that a dataset keeps. Its code has not been run."""

    name: str
    source: SourceBundle


class _Layers(NamedTuple):
    recipe: Recipe
    scenarios: Mapping[str, Scenario | _Stored]
    dataset: str | None = None
    imported: Imported | None = None
    written: tuple[tuple[str, str, Mapping[str, Any]], ...] = ()
    """Each place that gives parameters, its entry, and those parameters with their numbers still as they were typed."""
    spare: frozenset[str] = frozenset()
    """The entries of a subset or a merge. Those that are asked for nothing are left out."""
    began: "_Layers | None" = None
    """The dataset's own layer."""


def load_recipe(
    reference: str | Path = DEFAULT_RECIPE,
    *,
    seed: int | None = None,
    scale: float = 1,
    frames: str | None = None,
    trust_code: bool = False,
) -> LoadedRecipe:
    """`reference` is a built-in name, a TOML file or a dataset. The rest are the command line's overrides."""
    if not (math.isfinite(scale) and scale > 0):
        raise InputError(f"--scale must be a number above 0, not {scale}.")
    loaded = _without_spares(_load(str(reference), Path.cwd(), ()))
    if not any(entry.segments or entry.extra for entry in loaded.recipe.mix):
        raise InputError(f"{redact(str(reference))} asks for no segments. Add an entry, such as:\n{_example()}")
    tables = _tables(loaded.recipe)
    tables.update({key: value for key, value in (("seed", seed), ("frames", frames)) if value is not None})
    for entry in tables["mix"]:
        for quota in (entry, *(item for item in entry.get("extra", ()) if "branch_of" not in item)):
            quota["segments"] = max(round(min(quota["segments"] * scale, 1e18)), min(quota["segments"], 1))
    recipe = validate_recipe(tables, "the recipe, with --seed, --scale and --frames applied")
    if loaded.dataset and not trust_code:
        stored = [one.source for one in loaded.scenarios.values() if isinstance(one, _Stored)]
        options = replace(recipe.engine_options, imported=loaded.imported)
        require_trust(loaded.dataset, [*stored, *engine_code(recipe.engine, options)])
    scenarios = {
        name: load_scenario(one.source, one.name) if isinstance(one, _Stored) else one
        for name, one in loaded.scenarios.items()
    }
    recipe = _with_declared_rows(recipe, scenarios, loaded.began)
    for place, name, parameters in loaded.written:
        try:
            scenarios[name].resolve_parameters(parameters)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return LoadedRecipe(recipe, scenarios, loaded.dataset, loaded.imported)


def game_of(reference: str | Path) -> tuple[str, EngineOptions]:
    """The engine's name and options, of a recipe, which needs no `mix` for this, or of any dataset."""
    if "://" in str(reference) or (plain_name(str(reference)) not in _BUILT_IN and Path(reference).is_dir()):
        manifest = read_manifest(Store(reference))
        return manifest.spec.name, manifest.engine_options
    loaded = _load(str(reference), Path.cwd(), ())
    recipe = _with_declared_rows(loaded.recipe, loaded.scenarios, loaded.began)
    return recipe.engine, replace(recipe.engine_options, imported=loaded.imported)


def _with_declared_rows(recipe: Recipe, scenarios: Mapping[str, Scenario | _Stored], began: _Layers | None) -> Recipe:
    """The rows of a stored scenario are in its dataset's recipe already. A newer file for its entry may change them."""
    declared = {f"of the entry {name}": one.rules for name, one in scenarios.items() if isinstance(one, Scenario)}
    rules = recipe.rules
    if began:
        stored, given = added_rows(began.recipe.rules), added_rows(rules)
        newer = (one for name, one in scenarios.items() if name in began.scenarios and isinstance(one, Scenario))
        yielding = {
            key for one in newer for key in added_rows(one.rules) if key in stored and stored[key] == given[key]
        }
        rules = continued_rules(rules, with_added(without(rules, yielding), declared))
    else:
        rules = with_added(rules, declared)
    return recipe if rules == recipe.rules else recipe.model_copy(update={"rules": rules})


def imports_of(reference: str | Path) -> Imported:
    """The maps and art of a recipe or of any dataset."""
    if (imported := game_of(reference)[1].imported) is None:
        raise InputError(f"{redact(str(reference))} has no `maps` or `art` of its own. Leave out --maps-from.")
    return imported


def _load(reference: str, folder: Path, extenders: tuple[Path, ...]) -> _Layers:
    if "://" in reference:
        return _from_dataset(Store(reference), bool(extenders))
    path = _BUILT_IN.get(plain_name(reference)) or locate(reference, folder)
    if path.suffix == ".py" or (not path.exists() and plain_name(reference) in scenario_names()):
        raise InputError(f"{reference} is a scenario, not a recipe. Name it in a TOML file:\n{_example(path.name)}")
    if not reference.strip() or not path.exists():
        raise _not_found(reference, path)
    if path.is_dir():
        return _from_dataset(Store(path), bool(extenders))
    if path in extenders or len(extenders) > MAX_EXTENDS_DEPTH:
        chain = " extends ".join(map(str, (*extenders, path)))
        raise InputError(f"Recipes may not extend each other in a circle, or over {MAX_EXTENDS_DEPTH} deep: {chain}.")
    layer = validate_recipe(read_recipe(path), str(path), lambda name: locate(name, path.parent))
    base = _load(layer.extends, path.parent, (*extenders, path)) if layer.extends else _Layers(Recipe(), {})
    return _extend(base, layer, path)


def _example(scenario: str = "wall_push") -> str:
    return f'  [[mix]]\n  scenario = "{scenario}"\n  segments = 400'


def _not_found(reference: str, path: Path) -> InputError:
    files = [file.name for file in path.parent.glob("*.toml")] if reference.strip() else []
    return InputError(f"There is no file {path}. {unknown_name('recipe', Path(reference).name, [*_BUILT_IN, *files])}")


def _from_dataset(store: Store, is_extended: bool) -> _Layers:
    manifest = read_manifest(store)
    if not is_extended:
        refuse_copy(store, manifest)
    plan = plan_to_extend(manifest)
    if plan is None:
        raise InputError(f"The dataset at {store.uri} was not recorded from a recipe, so it has none to use.")
    scenarios = {entry.asked_name: _Stored(entry.scenario, plan.sources[entry.name]) for entry in plan.entries}
    own = _Layers(plan.recipe, scenarios, store.uri, plan.imported, (), frozenset(scenarios if manifest.copy else ()))
    return own._replace(began=own)


def _without_spares(layers: _Layers) -> _Layers:
    mix = tuple(entry for entry in layers.recipe.mix if entry.segments or entry.extra or entry.name not in layers.spare)
    scenarios = {name: one for name, one in layers.scenarios.items() if any(entry.name == name for entry in mix)}
    written = tuple(each for each in layers.written if each[1] in scenarios)
    return layers._replace(recipe=layers.recipe.model_copy(update={"mix": mix}), scenarios=scenarios, written=written)


def _extend(base: _Layers, layer: Recipe, path: Path) -> _Layers:
    """A key replaces the base's, but `rules`, `audit` and entries of the same name are merged into it."""
    tables, given = _tables(base.recipe), _tables(layer)
    entries = {entry["name"]: entry for entry in tables.get("mix", ())}
    scenarios, seen, written = dict(base.scenarios), set(), base.written
    for number, entry in enumerate(layer.mix, start=1):
        place = f"In {path}: [[mix]] entry {number}"
        try:
            name, scenarios[name] = _identify(entry, base.scenarios, path.parent)
            if name in seen:
                raise InputError(f"Two entries are named {name!r}. Tell them apart with `name = ...`.")
            seen.add(name)
            entries[name] = _extend_entry(entries.get(name, {}), entry, name, scenarios[name].name)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        written += ((place, name, entry.parameters),)
    for key in ("rules", "audit"):
        given[key] = _merged(tables.get(key, {}), given.get(key, {}))
    if layer.models:
        given["models"] = str(locate(layer.models, path.parent))
    merged = tables | given | {"extends": None, "mix": list(entries.values())}
    if layer.models or layer.learned:
        models = given.get("models", base.recipe.models)
        merged["learned"] = learned = identify(models, layer.learned or base.recipe.learned)
        if base.dataset is None:
            merged["rules"] = rules_to_play(given["rules"], models, learned)
    recipe = validate_recipe(merged, str(path))
    imported = import_named(layer, recipe.engine, path, base.imported)
    return base._replace(recipe=recipe, scenarios=scenarios, imported=imported, written=written)


def _identify(
    entry: Entry, inherited: Mapping[str, Scenario | _Stored], folder: Path
) -> tuple[str, Scenario | _Stored]:
    """An entry's name and scenario. A name that the base recipe has means that entry of it."""
    if entry.scenario is None:
        if entry.name is None or not inherited:
            raise InputError('It names no scenario. Add one, as in scenario = "wall_push".')
        if (name := _inherited_name(entry.name, inherited)) is None:
            raise InputError(f"It has no scenario, and none to inherit. {unknown_name('entry', entry.name, inherited)}")
        return name, inherited[name]
    if (file := split_file_reference(entry.scenario.strip())) is not None:
        scenario: Scenario | _Stored = find_scenario(":".join([str(locate(file[0], folder)), *filter(None, file[1:])]))
    else:
        scenario = _named_scenario(entry.scenario, inherited, folder)
    name = entry.name or scenario.name
    return _inherited_name(name, inherited) or name, scenario


def _named_scenario(name: str, inherited: Mapping[str, Scenario | _Stored], folder: Path) -> Scenario | _Stored:
    alike = [scenario for scenario in inherited.values() if plain_name(scenario.name) == plain_name(name)]
    return next((scenario for scenario in alike if scenario.source.module is None), None) or find_scenario(name, folder)


def _inherited_name(name: str, inherited: Collection[str]) -> str | None:
    return name if name in inherited else next((old for old in inherited if plain_name(old) == plain_name(name)), None)


def _extend_entry(base: dict[str, Any], entry: Entry, name: str, scenario: str) -> dict[str, Any]:
    merged = base | entry.model_dump(exclude_unset=True) | {"name": name, "scenario": scenario}
    merged["parameters"] = base.get("parameters", {}) | entry.parameters
    if "segments" not in merged:
        raise InputError(f"{name} has no quota. Add one, as in segments = 400.")
    return merged


def _tables(recipe: Recipe) -> dict[str, Any]:
    return recipe.model_dump(mode="json", exclude_unset=True)


def _merged(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    both = [key for key in layer.keys() - {"where"} if isinstance(layer[key], dict) and isinstance(base.get(key), dict)]
    return {**base, **layer, **{key: _merged(base[key], layer[key]) for key in both}}


def import_named(layer: Recipe, engine: str, path: Path, base: Imported | None) -> Imported | None:
    """What the file at `path` leaves out stays as in the recipe that it extends, whose files need not exist."""
    has_maps = "maps" in layer.model_fields_set
    if is_game(layer.engine) and not (layer.maps or layer.art):
        files = files_named(layer.engine, path.parent)
        return files and replace(files, origin=str(path))
    if not (layer.maps or layer.art or (has_maps and base)):
        return base
    importer = load_engine(engine)
    if not isinstance(importer, ImportsMaps):
        raise InputError(f"In {path}: `maps` and `art` are for the built-in game, not the engine {engine}.")
    maps = [
        MapSettings(locate(name, path.parent), **table.model_dump(exclude={"path"}, exclude_none=True))
        for table in layer.maps
        for name in table.path
    ]
    imported = importer.import_content(
        maps if has_maps else None, locate(layer.art, path.parent) if layer.art else None, base
    )
    return imported and replace(imported, origin=str(path))


def read_recipe(path: Path) -> dict[str, Any]:
    return dict(_with_plain_spaces(read_toml(path, "a recipe")))


def _with_plain_spaces(value: Any) -> Any:
    """A recipe's text is names and paths, where a no-break space was meant as a space."""
    if isinstance(value, dict):
        return {_with_plain_spaces(key): _with_plain_spaces(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_plain_spaces(item) for item in value]
    return value.replace("\u00a0", " ") if isinstance(value, str) else value


def locate(name: str, folder: Path) -> Path:
    """The absolute path of `name` as seen from `folder`, whichever system it was typed on."""
    spellings = [name, *(unicodedata.normalize(form, name.strip().replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = [Path(os.path.realpath(folder / os.path.expanduser(spelling))) for spelling in spellings]
    return next((path for path in paths if os.path.exists(path)), paths[0])
