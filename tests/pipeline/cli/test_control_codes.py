"""No command lets a name steer the terminal."""

import shlex

import click
import pytest

from isoloom.pipeline.cli.reporting import report
from isoloom.pipeline.console import note, warn
from isoloom.pipeline.formatting import table_text
from support.painting_engine import SPEC
from support.small_datasets import run_cli, write_recipe

NAME, SPELT = "a\x1b]0;title\x07\r\n\x9b2J\u202eforged", r"a\x1b]0;title\x07\r\n\x9b2J\u202eforged"
SCENARIO = f'''
from isoloom.scenarios import scenario

@scenario(engine={SPEC.name!r}, strata={{"word": [{NAME!r}, {NAME + "2"!r}]}})
def words(stage, word, fails=False):
    """Two players wander."""
    stage.run(ticks=40 // (not fails))
    return stage.moment(stage.tick - 4, subjects=[0])
'''


def test_control_codes_are_spelt_out_and_ordinary_text_is_left_alone(capsys):
    plain = "名\u3000é\u00a0👩\u200d🔬 C:\\new"
    with click.Context(click.Command("any")):
        report(False, {}, f"{table_text([(NAME, 1)])}\n\x1b[2J{plain}")
    note(NAME)
    warn(NAME, "first\n\x1bsecond")
    assert capsys.readouterr() == (f"{SPELT}  1\n\\x1b[2J{plain}\n", f"{SPELT}\nWarning: {SPELT}\nfirst\n\\x1bsecond\n")


@pytest.mark.parametrize(
    ("keys", "commands"),
    [
        ("", ["capture recipe.toml --out data --workers 0", "audit data", "scenario preview words.py --out a.png"]),
        ("parameters = { fails = true }", ["capture recipe.toml --out data --workers 0", "info data", "audit data"]),
        ('strata = { word = "other" }', ["capture recipe.toml --out data", "scenario check words.py --episode 1"]),
    ],
)
def test_a_stratum_is_spelt_out_in_results_warnings_and_errors(tmp_path, monkeypatch, keys, commands):
    monkeypatch.chdir(tmp_path)
    write_recipe(tmp_path, SCENARIO, "words.py")
    write_recipe(
        tmp_path, f'engine = "painting"\nframes = "none"\n[[mix]]\nscenario = "words.py"\nsegments = 1\n{keys}'
    )
    for command in commands:
        ran = run_cli(*shlex.split(command), status=None)
        printed = ran.stdout + ran.stderr
        assert printed.replace("\n", "").isprintable()
        assert printed.count("forged") == printed.count(SPELT) > 0, printed
