"""docs/recipes.md is true to the code."""

import re
from pathlib import Path

import pytest

from isoloom.capture.recipe import Entry, Recipe
from support.painting_recipes import plan_of
from support.small_datasets import write_recipe

PAGE = (Path(__file__).parents[3] / "docs" / "recipes.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text.split()[0])
def test_each_example_plans_the_quotas_that_it_states(example, tmp_path):
    quotas = {int(n.replace("k", "000")) for n in re.findall(r'^segments = "?(\w+)', example, re.MULTILINE)}
    assert quotas <= {entry.segments for entry in plan_of(write_recipe(tmp_path, example)).entries}


@pytest.mark.parametrize(("heading", "table"), [("Keys of the recipe", Recipe), ("Keys of an entry", Entry)])
def test_every_key_is_in_its_table(heading, table):
    section = PAGE.partition(f"## {heading}")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", section, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(table.model_fields)
