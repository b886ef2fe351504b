import ast
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ("engine_bridge", "scenarios", "datasets", "capture", "pipeline")
HOMES = {"ray": ("capture/pool",), "torch": ("datasets/loaders", "pipeline")}


def imports_of(path):
    """Dotted names, with relative ones resolved to `isoloom.…`."""
    package = ("isoloom", *path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            yield from (".".join(filter(None, (*base, node.module, alias.name))) for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_before_it(folder):
    allowed = FOLDERS[: FOLDERS.index(folder) + 1]
    for path in (ROOT / folder).rglob("*.py"):
        ours = {name.split(".")[1] for name in imports_of(path) if name.startswith("isoloom.")}
        assert ours <= set(allowed), path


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


def test_hugging_faces_datasets_wins_even_from_the_repository_root():
    found = PathFinder.find_spec("datasets", [str(ROOT), *sys.path])
    assert found.origin is not None
    assert not Path(found.origin).is_relative_to(ROOT / "datasets")


def test_tokens_are_read_without_naming_an_engine():
    folders = ("engine_bridge/tokens", "datasets/corpora", "datasets/loaders", "pipeline/simulator")
    for path in (path for folder in folders for path in (ROOT / folder).glob("*.py")):
        assert not [name for name in imports_of(path) if {"iso", "vizdoom"} & set(name.split("."))], path
