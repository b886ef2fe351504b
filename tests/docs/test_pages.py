"""What can be checked of each page without running it. test_examples.py runs the examples."""

import ast
import json
import re
import tomllib
from urllib.parse import unquote

import click
import pytest
import yaml

from isoloom.capture.recipe import validate_recipe
from isoloom.engine_bridge.errors import InputError
from support.doc_pages import PAGES, ROOT, Block, anchors_of, blocks_of, links_of, spans_of
from support.doc_reader import check_config, kind_of_toml
from support.doc_shell import check_command, commands_in, commands_quoted_in, find_command
from support.public_names import documented_modules

BLOCKS = [block for page in PAGES for block in blocks_of(page)]
SCRIPTS = [
    path for path in (ROOT / "docs").rglob("*.py") if "build" not in path.parts and not path.name.startswith("make_")
]
"""Those named `make_` draw the manual's pictures, and are no examples."""


def require_public_imports(source):
    public = documented_modules()
    allowed = {*public, *(f"{module}.{name}" for module, names in public.items() for name in names)}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (".".join(filter(None, (getattr(node, "module", None), alias.name))) for alias in node.names)
            assert [name for name in names if name.startswith("isoloom") and name not in allowed] == []


def check_toml(text):
    if (kind := kind_of_toml(text)) == "config":
        check_config(text)
    elif kind == "recipe":
        validate_recipe(tomllib.loads(re.sub(r"(?m)^where = \".*", 'where.sql = "…"', text)), "the example")
    elif kind == "project":
        assert set(tomllib.loads(text)["project"]["entry-points"]) <= {"isoloom.engines", "isoloom.scenarios"}


def check_json(text):
    """One value, or one on each line."""
    for value in text.splitlines() if re.match(r"\{.*\}\n", text) else [text]:
        json.loads(value)


def check_block(block):
    assert block.language in ("python", "sh", "toml", "sql", "json", "yaml", "text"), "Give it a language that is run."
    if block.excerpt_of:
        assert block.text.partition("\n")[2] in block.excerpt_of.read_text(encoding="utf-8")
        return
    parsers = {"python": require_public_imports, "toml": check_toml, "json": check_json, "yaml": yaml.safe_load}
    parsers.get(block.language, str)(block.text)
    for words in (commands_in if block.language == "sh" else commands_quoted_in)(block.text):
        check_command(words)


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.place)
def test_a_block_is_of_a_known_kind_and_names_only_what_exists_and_is_public(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_block(block)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("", "isoloom info data"),
        ("rust", "fn main() {}"),
        ("sh", "frobnicate data"),
        ("sh", "isoloom info data --jsno"),
        ("sh", "isoloom export data --format mp4"),
        ("sh", "sbatch --wrap 'isoloom capture agora2 --out x --part 9/8'"),
        ("sh", 'pip install ".[agnets]"'),
        ("yaml", "entrypoint: isoloom rnu"),
        ("toml", "frames = 'sometimes'"),
        ("toml", "[simulator.network]\nwidht = 3"),
        ("python", "from isoloom.pipeline.world.engine import learned_engine"),
        ("python", "from isoloom.datasets.reader import Store"),
        ("python", "# From docs/examples/tag/caught.py\nreturn None\n"),
    ],
)
def test_a_wrong_block_is_caught(language, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((AssertionError, InputError, click.UsageError)):
        check_block(Block("nowhere", language, text))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_an_example_file_imports_only_what_is_public(script):
    require_public_imports(script.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_running_text_exist_with_their_options(page):
    for span in spans_of(page):
        words = re.split(r"[\s\[\]]+", span.removeprefix(".venv/bin/"))
        if span.removeprefix(".venv/bin/").startswith("isoloom ") and words[1] != "COMMAND":
            _, command, _ = find_command([word.replace("MODEL", "simulator").split("|")[0] for word in words[1:3]])
            known = {"--help", *(word for one in command.params for word in (*one.opts, *one.secondary_opts))}
            assert [word for word in words if word.startswith("--") and word not in known] == [], span


@pytest.mark.parametrize("page", PAGES)
def test_links_and_images_resolve(page):
    broken = []
    for link in links_of(page):
        path, _, anchor = unquote(link).partition("#")
        target = ((ROOT / page).parent / path).resolve() if path else ROOT.resolve() / page
        if not re.match(r"https?://", link) and not (target.exists() and (not anchor or anchor in anchors_of(target))):
            broken.append(link)
    assert broken == []


def test_the_index_links_to_every_page():
    linked = {f"docs/{link}" for link in links_of("docs/README.md")}
    assert {page for page in PAGES if page.startswith("docs/")} - linked == {"docs/README.md"}
