"""Pins the public surface. Run this file as a script to add what is new to public.txt."""

import re
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))

from isoloom.capture.recipe import Recipe
from support import public_interfaces as interfaces
from support import public_names
from support.public_names import python_lines

PINNED = Path(__file__).with_name("public.txt")
DOCS = Path(__file__).parents[2] / "docs"


def surface():
    others = (interfaces.command_lines(), interfaces.key_lines(), interfaces.name_lines(), interfaces.route_lines())
    return set(python_lines()).union(*others)


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


@pytest.fixture(scope="module")
def today():
    return surface()


def test_nothing_public_was_removed_or_changed(today):
    assert sorted(pinned() - today) == []


def test_nothing_became_public_unnoticed(today):
    assert sorted(today - pinned()) == [], f"If it is to be supported for good, run: python {Path(__file__)}"


def test_the_page_has_every_variable_route_and_group():
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    names = [line.split()[-1] for line in pinned() if line.startswith(("variable", "route", "entry point"))]
    assert len(names) >= 7 and [name for name in names if f"`{name}`" not in page] == []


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
