"""A recipe, a `--config` file and a `pack.toml` are read alike, and `10.000` is never taken for a count."""

import codecs
import tomllib
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from isoloom.capture.recipes.loading import load_recipe
from isoloom.datasets.audit.thresholds import Thresholds, overridden
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.art.pack_index import read_index
from isoloom.engine_bridge.user_toml import read_toml
from isoloom.pipeline.simulator.presets import PRESETS
from isoloom.pipeline.training.request import TrainingRequest
from support.painting_recipes import entry, painting_recipe, plan_of
from support.small_datasets import run_cli

AMBIGUOUS = "decimals or thousands"


def training_of(path):
    return TrainingRequest("", Path(), config=path).settings("simulator", PRESETS).training


FILES = {
    "recipe": (
        '# Стена, café\n[[mix]]\nscenario = "wall_push"\nsegments = 1000\n',
        lambda path: load_recipe(path).recipe.mix[0].segments,
    ),
    "config": ("# Стена, café\n[simulator.training]\nsteps = 1000\n", lambda path: training_of(path).steps),
    "pack": (
        '# Стена, café\nformat_version = 1\n[sheets.a]\nimage = "a.png"\nframe_size = [1000, 8]\n',
        lambda path: read_index(path.parent).sheets["a"].frame_size[0],
    ),
}


@pytest.fixture(params=FILES)
def count_after(request, tmp_path):
    """Saves the file as `save` would, and reads the one count in it."""
    text, read = FILES[request.param]

    def count(save):
        content = save(text)
        (tmp_path / "pack.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(tmp_path / "pack.toml")

    return count


def test_each_file_reads_the_same_however_it_was_saved_or_typed(count_after):
    assert count_after(lambda text: codecs.BOM_UTF8 + text.encode()) == 1000
    forms = [
        ("\n", "\r\n"),
        ("\n", "\r"),
        (" = ", "\u00a0=\u202f"),
        ("1000", '"1k"'),
        ("1000", "1e3"),
        ("= 1\n", '= "1"\n'),
    ]
    for clean, typed in forms:
        assert count_after(lambda text, clean=clean, typed=typed: text.replace(clean, typed)) == 1000


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251"])
def test_another_encoding_is_refused_with_the_fix(encoding, count_after):
    with pytest.raises(InputError, match=r"not UTF-8 text \(line 1\).* save it with the encoding UTF-8"):
        count_after(lambda text: text.encode(encoding, "ignore"))


def test_each_file_names_the_same_causes(count_after):
    causes = {"1.000": AMBIGUOUS, '"1.000"': AMBIGUOUS, "“1k”": "straight quotes", "1\u00a0000": "Separate thousands"}
    for typed, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            count_after(lambda text, typed=typed: text.replace("1000", typed))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("a \u00a0\u202f\"'#\\\n“", max_size=8), max_size=4), st.booleans())
def test_text_in_quotes_is_read_as_it_was_written(tmp_path_factory, texts, multiline):
    table = {f"key{place}": text for place, text in enumerate(texts)}
    written = tomli_w.dumps(table, multiline_strings=multiline) + "# it's\nlast = '''a\u00a0\"'''\n"
    path = tmp_path_factory.getbasetemp() / "texts.toml"
    path.write_text(written.replace(" = ", "\u00a0= "), encoding="utf-8")
    assert read_toml(path, "a test") == tomllib.loads(written)


def test_a_faulty_line_is_shown_without_secrets_or_escape_codes(tmp_path):
    (tmp_path / "a.toml").write_text("extends = s3://key:hush@bucket/\x1b[2J")
    with pytest.raises(InputError) as refusal:
        read_toml(tmp_path / "a.toml", "a recipe")
    assert "\n  extends = s3://bucket/\\x1b[2J" in str(refusal.value)


def test_a_true_float_may_have_three_decimals(tmp_path):
    (tmp_path / "config.toml").write_text("[simulator.training]\nlearning_rate = 1.000\nminutes = 2.500")
    training = training_of(tmp_path / "config.toml")
    assert (training.learning_rate, training.minutes) == (1, 2.5)
    recipe = painting_recipe(tmp_path, entry("grid.py", 15, "parameters.speed = 2.500"), top="audit.min_yield = 1.000")
    plan = plan_of(recipe)
    assert (plan.entries[0].parameters["speed"], plan.recipe.audit.min_yield) == (2.5, 1)


@pytest.mark.parametrize("typed", ["1.000", '"1.000"'])
@pytest.mark.parametrize("key", ["parameters.ticks", "rules.kinds.archer.hp", "audit.min_stratum_segments"])
def test_no_count_in_a_recipe_is_guessed(key, typed, tmp_path):
    line = f"{key} = {typed}"
    in_entry, on_top = (line, "") if key.startswith("parameters") else ("", line)
    with pytest.raises(InputError, match=rf"1\.000.*{AMBIGUOUS}"):
        plan_of(painting_recipe(tmp_path, entry("grid.py", 15, in_entry), top=on_top))


def test_no_count_on_the_command_line_is_guessed(tmp_path):
    painting_recipe(tmp_path, entry("grid.py"))
    for command in [
        ("scenario", "check", tmp_path / "grid.py", "--set", "ticks=1.000"),
        ("scenario", "check", "wall_push", "--rules", '{"kinds": {"archer": {"hp": 1.000}}}'),
        ("scenario", "check", "wall_push", "--seed", "1.000"),
        ("train", "simulator", tmp_path, "--out", tmp_path, "--steps", "10.000"),
    ]:
        assert AMBIGUOUS in run_cli(*command, status=2).stderr
    with pytest.raises(InputError, match=AMBIGUOUS):
        overridden(Thresholds(), ["min_stratum_segments=1.000"])
