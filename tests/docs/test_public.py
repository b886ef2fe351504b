"""Pins the public surface. Run this file as a script to add what is new to public.txt and to docs/api.md."""

import importlib
import re
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))

from isoloom.capture.recipe import Recipe
from support import public_interfaces as interfaces
from support import public_names
from support.public_names import API_PAGE, documented_modules, python_lines

PINNED = Path(__file__).with_name("public.txt")
DOCS = API_PAGE.parent


def surface():
    others = (interfaces.command_lines(), interfaces.key_lines(), interfaces.name_lines(), interfaces.route_lines())
    return set(python_lines()).union(*others)


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def with_command_table(page):
    rows = ""
    for path, command in interfaces.commands().items():
        spellings = (
            word
            for one in interfaces.options_of(command)
            if not one.required
            for word in (*one.opts, *one.secondary_opts)
        )
        rows += f"| `{interfaces.usage_of(path, command)}` | {' '.join(f'`{word}`' for word in spellings)} |\n"
    return re.sub(r"(\| Command \| Options \|\n.*\n)(\|.*\n)*", lambda table: table[1] + rows, page)


@pytest.fixture(scope="module")
def today():
    return surface()


def test_nothing_public_was_removed_or_changed(today):
    assert sorted(pinned() - today) == []


def test_nothing_became_public_unnoticed(today):
    assert sorted(today - pinned()) == [], f"If it is to be supported for good, run: python {Path(__file__)}"


@pytest.mark.parametrize("module", documented_modules())
def test_a_public_module_exports_what_the_page_lists_and_no_more(module):
    assert sorted(importlib.import_module(module).__all__) == sorted(documented_modules()[module])


def test_the_page_has_every_command_option_variable_route_and_group():
    page = API_PAGE.read_text(encoding="utf-8")
    assert page == with_command_table(page)
    names = [line.split()[-1] for line in pinned() if line.startswith(("variable", "route", "entry point"))]
    assert len(names) >= 7 and [name for name in names if f"`{name}`" not in page] == []


def test_the_page_of_commands_has_every_command():
    spans = re.findall(r"`isoloom (\w+) ?([\w\\|-]*)", (DOCS / "commands.md").read_text(encoding="utf-8"))
    named = {f"isoloom {group} {word}".strip() for group, words in spans for word in ("", *words.split("\\|"))}
    missing = [path for path in interfaces.commands() if not {path, f"{path.rpartition(' ')[0]} MODEL"} & named]
    assert missing == []


def test_every_key_of_a_recipe_is_explained():
    pages = "".join((DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ("recipes", "maps", "audit"))
    words = {word for span in re.findall(r"`([^`\n]+)`", pages) for word in re.findall(r"\w+", span)}
    assert [key for key, _ in interfaces.keys_of(Recipe) if key.rpartition(".")[2] not in words] == []


@pytest.mark.parametrize(
    ("changed", "is_addition"),
    [
        (lambda a, b=1, c=2: None, True),
        (lambda a, b=1, *, c=2: None, True),
        (lambda a, b=2: None, False),
        (lambda a, c=2, b=1: None, False),
        (lambda a, *, b=1: None, False),
        (lambda a, b=1, *, c: None, False),
        (lambda renamed, b=1: None, False),
        (lambda a: None, False),
    ],
)
def test_only_a_new_optional_parameter_keeps_a_function_s_lines(changed, is_addition):
    before, after = (set(public_names.lines_of("f", function)) for function in (lambda a, b=1: None, changed))
    assert (before <= after) == is_addition


if __name__ == "__main__":
    PINNED.touch()
    if gone := sorted(pinned() - surface()):
        sys.exit("These are public for good, and are now missing or changed:\n  " + "\n  ".join(gone))
    PINNED.write_text("".join(f"{line}\n" for line in sorted(surface())), encoding="utf-8")
    API_PAGE.write_text(with_command_table(API_PAGE.read_text(encoding="utf-8")), encoding="utf-8")
