"""Recipes as people really save them give the plan of a clean one."""

import codecs
import shutil
import subprocess
import unicodedata

import pytest

from isoloom.engine_bridge.errors import InputError
from support.painting_recipes import GRID, entry, painting_recipe, plan_of
from support.small_datasets import write_recipe

CLEAN = """# Café
seed = 7
frames = "on-demand"
resolution = [320, 240]
segment_ticks = 16
corpora = ["simulator"]

[splits]
train = 0.8
val = 0.2

[[mix]]
scenario = "wall_push"
segments = 10000
strata = { direction = ["n", "e"] }
"""


@pytest.fixture(scope="module")
def clean_digest(tmp_path_factory):
    plan = plan_of(write_recipe(tmp_path_factory.mktemp("clean"), CLEAN))
    assert (plan.segments, plan.recipe.resolution, plan.entries[0].frames) == (10_000, (320, 240), "on-demand")
    return plan.digest


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" = ", "\u00a0=\t").encode(),
        CLEAN.rstrip().encode(),
    ],
    ids=["bom", "crlf", "cr", "odd spaces", "no last newline"],
)
def test_encodings_and_line_endings_give_the_same_plan(content, clean_digest, tmp_path):
    (tmp_path / "recipe.toml").write_bytes(content)
    assert plan_of(tmp_path / "recipe.toml").digest == clean_digest


@pytest.mark.skipif(not shutil.which("iconv"), reason="needs iconv")
@pytest.mark.parametrize("encoding", ["UTF-16", "WINDOWS-1252"])
def test_a_recipe_in_another_encoding_is_converted_as_the_docs_say(encoding, clean_digest, tmp_path):
    (tmp_path / "old.toml").write_bytes(CLEAN.replace("\n", "\r\n").encode(encoding))
    subprocess.run(f"iconv -f {encoding} -t UTF-8 old.toml > new.toml", shell=True, cwd=tmp_path, check=True)
    assert plan_of(tmp_path / "new.toml").digest == clean_digest


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *(
            ("10000", count)
            for count in ("10_000", "1e4", '"10k"', '"10K"', '"0.01M"', '"10,000"', '"10 000"', "10000.0")
        ),
        *(('"wall_push"', name) for name in ('"Wall-Push"', '" wall push "', '"wall\u00a0push"', "'WALL_PUSH'")),
        ('"on-demand"', '"On_Demand"'),
        ("[320, 240]", '"320x240"'),
        ("segment_ticks", "Segment-Ticks"),
        ('["simulator"]', '"Simulator"'),
        ("0.2", '"20%"'),
        ("train = 0.8\n", ""),
        ("[[mix]]", "[mix]"),
        ('direction = ["n", "e"]', 'Direction = ["E", "N"]'),
        ('["n", "e"]', "{ n = 0.5, e = 0.5, s = 0 }"),
    ],
)
def test_other_spellings_give_the_same_plan(clean, typed, clean_digest, tmp_path):
    assert plan_of(write_recipe(tmp_path, CLEAN.replace(clean, typed))).digest == clean_digest


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("10.000", "decimals or thousands"),
        ('"1.500"', "decimals or thousands"),
        ("10,000", "without commas"),
        ("10k", "in quotes"),
        ("“10k”", "straight quotes"),
        ("010", "leading zeros"),
        ('"1,5k"', "whole number"),
    ],
)
def test_an_ambiguous_or_broken_count_names_its_cause(typed, cause, tmp_path):
    with pytest.raises(InputError, match=cause) as refusal:
        plan_of(write_recipe(tmp_path, CLEAN.replace("10000", typed)))
    assert typed.strip('"') in str(refusal.value)


@pytest.mark.parametrize(
    "written", ["mes scènes/ma grille.py", "mes scènes\\\\ma grille.py", "./mes scènes/ma grille.py:Grid"]
)
def test_a_scenario_path_is_relative_to_the_recipe_and_may_have_spaces_and_accents(written, tmp_path, monkeypatch):
    expected = plan_of(painting_recipe(tmp_path / "clean", entry("grid.py"))).digest
    folder = tmp_path / "données d'été"
    saved_on_a_mac = folder / unicodedata.normalize("NFD", "mes scènes")
    saved_on_a_mac.mkdir(parents=True)
    (saved_on_a_mac / "ma grille.py").write_bytes(codecs.BOM_UTF8 + GRID.replace("\n", "\r\n").encode())
    painting_recipe(folder, entry(written))
    monkeypatch.chdir(tmp_path / "clean")
    assert plan_of("../données d'été/recipe.toml").digest == expected


def test_numbers_as_text_and_decomposed_accents_give_the_same_plan(tmp_path):
    clean = painting_recipe(
        tmp_path,
        entry("grid.py", 15, 'name = "é"\nparameters = { ticks = 1000, speed = 2.5 }'),
        top="rules.kinds.archer.hp = 90",
    )
    typed = clean.read_text().replace("1000", '"1k"').replace("2.5", '"2.5"').replace("90", '"90"')
    assert (
        plan_of(write_recipe(tmp_path, unicodedata.normalize("NFD", typed), "typed.toml")).digest
        == plan_of(clean).digest
    )
