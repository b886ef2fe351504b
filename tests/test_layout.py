import ast
import re
import sys
from functools import cache
from graphlib import TopologicalSorter
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ("engine_bridge", "scenarios", "datasets", "capture", "pipeline")
HOMES = {"ray": ("capture/pool",), "torch": ("datasets/loaders", "pipeline")}
PIPELINE = (
    *("formatting", "console", "settings", "previews", "report_page", "training", "held_out", "benchmark"),
    *("simulator", "renderer", "policies", "world", "trained", "predicting", "train_all"),
    *("stages", "mining", "peers", "environments", "serving", "viewer", "demo", "cli"),
)
ENGINE_NAME = re.compile(r"(?i:vizdoom|isometric)|(?<![A-Za-z])[Ii]so(?![a-z])")


def name_of(path):
    return ".".join(("isoloom", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__")


MODULES = {name_of(path): path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}


@cache
def imports_of(path):
    """Dotted names, with relative ones resolved to `isoloom.…`. Those in functions or only for types count too."""
    package = ("isoloom", *path.relative_to(ROOT).parts[:-1])
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            names += (".".join(filter(None, (*base, node.module, alias.name))) for alias in node.names)
    return names


def our_modules_in(path):
    names = (name if name in MODULES else name.rpartition(".")[0] for name in imports_of(path))
    return MODULES.keys() & names


def naming_an_engine(folder):
    """Its code, pages and templates that do. TOML is data, and a built-in recipe says which engine it is for."""
    paths = (path for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix not in (".pyc", ".toml"))
    return {path.relative_to(ROOT).as_posix() for path in paths if ENGINE_NAME.search(path.read_text())}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_before_it(folder):
    allowed = FOLDERS[: FOLDERS.index(folder) + 1]
    for path in (ROOT / folder).rglob("*.py"):
        ours = {name.split(".")[1] for name in imports_of(path) if name.startswith("isoloom.")}
        assert ours <= set(allowed), path


def test_nothing_imports_the_command_line():
    inside = {name for name in MODULES if f"{name}.".startswith("isoloom.pipeline.cli.")}
    assert inside and [name for name in MODULES.keys() - inside if our_modules_in(MODULES[name]) & inside] == []


def test_a_part_of_the_pipeline_imports_only_from_those_before_it():
    parts = {name: name.split(".")[2] for name in MODULES if name.startswith("isoloom.pipeline.")}
    assert set(parts.values()) == set(PIPELINE)
    places = {name: PIPELINE.index(part) for name, part in parts.items()}
    pairs = ((name, used) for name in places for used in our_modules_in(MODULES[name]) & places.keys())
    assert [(name, used) for name, used in pairs if places[used] > places[name]] == []


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter({name: our_modules_in(path) for name, path in MODULES.items()}).prepare()  # Or it names one.


@pytest.mark.parametrize("folder", ["datasets", "capture", "pipeline/training"])
def test_a_folder_for_any_engine_names_none(folder):
    assert naming_an_engine(folder) == set()


@pytest.mark.parametrize("model", ["simulator", "renderer", "policies"])
def test_a_model_names_an_engine_only_in_files_and_folders_named_for_it(model):
    paths = naming_an_engine(f"pipeline/{model}")
    assert paths and [path for path in paths if not ENGINE_NAME.search(path)] == []


@pytest.mark.parametrize(("library", "homes"), HOMES.items())
def test_a_heavy_library_is_imported_only_in_its_homes(library, homes):
    users = [
        path
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
        if any(name.split(".")[0] == library for name in imports_of(path))
    ]
    assert [path for path in users if not any(path.is_relative_to(ROOT / home) for home in homes)] == []


def test_numbas_private_modules_are_imported_in_one_place():
    documented = ("numba.extending.", "numba.types", "numba.core.event")
    users = {
        path.relative_to(ROOT).as_posix()
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
        if any(name.startswith("numba.") and not name.startswith(documented) for name in imports_of(path))
    }
    assert users == {"engine_bridge/numba_internals.py"}


def test_rays_private_names_are_used_in_one_place():
    """They are also patched by name, so the text is searched as well as the imports."""
    private = re.compile(r"\bray(\.\w+)*\._[a-z]")
    users = [name for name, path in MODULES.items() if any(map(private.search, [path.read_text(), *imports_of(path)]))]
    assert len(users) == 1, users


def test_hugging_faces_datasets_wins_even_from_the_repository_root():
    found = PathFinder.find_spec("datasets", [str(ROOT), *sys.path])
    assert found.origin is not None
    assert not Path(found.origin).is_relative_to(ROOT / "datasets")


def test_tokens_are_read_without_naming_an_engine():
    folders = ("engine_bridge/tokens", "datasets/corpora", "datasets/loaders", "pipeline/simulator")
    for path in (path for folder in folders for path in (ROOT / folder).glob("*.py")):
        assert not [name for name in imports_of(path) if {"iso", "vizdoom"} & set(name.split("."))], path
